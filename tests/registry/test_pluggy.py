"""What someone who knows pluggy expects to work."""

import pluggy
import pytest

from cline_hooks import CapabilityError, Manifest, PluginError, PluginManager, Skip, Stop, hookimpl, hookspecs
from cline_hooks.testing import AsyncHarness
from tests.support import plugin, write

ROOMY = """
    from cline_hooks import Manifest, Skip, hookimpl
    name, manifest = "roomy", Manifest(["hooks"])
    @hookimpl
    def before_tool(input, limit=3, tool=None, *, tools=()):
        return Skip(f"{input['n']} {limit} {tool.name} {tools}")
    @hookimpl(optionalhook=True)
    def before_compaction(summary):
        raise NotImplementedError
"""


@pytest.mark.parametrize("sandbox", [False, True])
async def test_extra_parameters_keep_their_defaults_and_an_optional_hook_may_be_unknown(tmp_path, sandbox):
    async with AsyncHarness(write(tmp_path / "roomy.py", ROOMY), sandbox=sandbox) as harness:
        answer = await harness.fire("before_tool", tool="count", input={"n": 1})
        assert (answer.reason, harness.session.warnings) == ("1 3 count ()", ())


@pytest.mark.parametrize("hook", [lambda inptu=None: None, lambda toolCall=None: None, lambda snap_shot=None: None])
async def test_a_near_miss_of_a_parameter_is_refused_despite_its_default(hook):
    with pytest.raises(PluginError, match=r"unknown parameter.*Did you mean"):
        await PluginManager([plugin("p", before_tool=hook)]).initialize()


async def test_a_guard_needs_a_hook_that_exists():
    class Future:
        name, manifest = "future", Manifest(["hooks"], guard=True)
        before_compaction = hookimpl(optionalhook=True)(lambda self: Stop())

    with pytest.raises(CapabilityError, match="has no hook"):
        await PluginManager([Future]).initialize()


def test_the_specs_serve_a_stock_manager_in_which_a_note_hides_a_refusal():
    manager = pluggy.PluginManager("cline_hooks")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin("guard", before_tool=lambda input: Skip()), "guard")
    manager.register(plugin("noter", before_tool=lambda: {"append_context": "A note."}), "noter")
    manager.check_pending()
    assert manager.hook.before_tool(snapshot=None, tool=None, tool_call=None, input={}) == {"append_context": "A note."}


async def test_paths_in_a_manifest_say_that_they_have_no_effect():
    async with PluginManager([plugin("p", ["tools"], paths=["p.py"])]) as manager:
        assert [(each.type, "no effect" in each.message) for each in manager.warnings] == [
            ("ignored_manifest_field", True)
        ]
