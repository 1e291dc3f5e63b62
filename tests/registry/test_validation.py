import functools
import types

import pluggy
import pytest

from cline_hooks import (
    CapabilityError,
    Command,
    Manifest,
    ManifestError,
    McpServer,
    PluginContext,
    PluginError,
    PluginManager,
    Rule,
    SessionInfo,
    Skip,
    hookimpl,
)
from tests.hooks.firing import boom, fire
from tests.support import plugin, tool

HOOKED = Manifest(["hooks"])


async def refusal(given, cls=PluginError, **options):
    """The error for a bad plugin, which must be the same whether it is raised or tolerated."""
    with pytest.raises(cls) as caught:
        await PluginManager([given], **options).initialize()
    manager = PluginManager([given, plugin("good", ["tools"])], **options)
    await manager.initialize(tolerate_setup_errors=True)
    assert [failure.message for failure in manager.failures] == [str(caught.value)]
    assert [info.name for info in manager.plugins] == ["good"]
    return str(caught.value)


def a_class(**attributes):
    return type("Plugin", (), {"name": "p", "manifest": HOOKED, **attributes})


def a_module(**attributes):
    module = types.ModuleType("mod")
    vars(module).update(attributes)
    return module


def decorated(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def generator():
    return lambda *_: (yield)


def async_generator():
    async def hook(self):
        yield

    return hook


@pytest.mark.parametrize(
    ("manifest", "phrase"),
    [
        (None, "there is none. Add `manifest = "),
        (Manifest([]), "capabilities must be a non-empty array"),
        (Manifest("tools"), "capabilities must be a non-empty array"),
        ({}, "capabilities must be a non-empty array"),
        ({"capabilities": "tools"}, "capabilities must be a non-empty array"),
        ({"capabilities": ["tools"], "gaurd": False}, 'Did you mean "guard"?'),
        (Manifest(["message_builders"]), 'Did you mean "messageBuilders"?'),
        (Manifest(["magic"]), "Choose from: hooks, tools"),
        (Manifest(["tools"], before="other"), 'before must be a list of strings, such as ["other"]'),
        (Manifest(["tools"], model_ids=[1]), "model_ids must be a list of strings"),
        (Manifest(["tools"], guard=0), "guard must be True or False"),
        (Manifest(["tools"], on_error="log"), 'on_error must be "fail" or "ignore"'),
        *[(Manifest(["tools"], hook_timeout=bad), "above zero") for bad in (0, None, True, "5", float("nan"))],
    ],
)
async def test_a_bad_manifest(manifest, phrase):
    assert phrase in await refusal(a_class(manifest=manifest), ManifestError)


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        (a_class(name=" "), "it has no name"),
        (a_module(), 'start its name with "_"'),
        (a_module(Mine=a_class()), "Add `plugin = Mine`"),
        ("guard.py", "open_gate(...), or to a session as SessionConfig(plugin_paths="),
        (a_class(__init__=lambda self, needed: None), "called with no arguments"),
        (a_class(manifest=property(lambda self: boom()))(), "raised ValueError: boom"),
        (a_class(setup=property(lambda self: boom())), "raised ValueError: boom"),
        (plugin("p", ["tools"], setup=5), "setup must be a function"),
        (plugin("p", ["tools"], setup=generator()), "ctx.on_dispose"),
        (plugin("p", ["tools"], setup=async_generator()), "ctx.on_dispose"),
        (plugin("p", ["tools"], setup=lambda api: None), "setup(api, ctx) raised TypeError"),
    ],
)
async def test_a_bad_plugin(given, phrase):
    assert phrase in await refusal(given)


async def test_hookimpls_and_the_hooks_capability_need_each_other():
    assert "has no hook" in await refusal(plugin("p"), CapabilityError)
    undeclared = plugin("p", ["tools"], on_event=lambda: None)
    assert 'on_event requires the "hooks" capability' in await refusal(undeclared, CapabilityError)


@pytest.mark.parametrize(
    ("name", "value", "phrase"),
    [
        ("befor_tool", hookimpl(lambda self: None), 'Did you mean "before_tool"?'),
        ("beforeTool", hookimpl(lambda self: None), 'Did you mean "before_tool"?'),
        ("check", hookimpl(specname="pre_tool")(lambda self: None), 'no hook "pre_tool"'),
        ("beforeTool", hookimpl(optionalhook=True)(lambda self: None), 'Did you mean "before_tool"?'),
        ("before_tool", lambda self: None, "Decorate it with @hookimpl"),
        ("beforeTool", lambda self: None, 'Rename it "before_tool"'),
        ("before_tool", pluggy.HookimplMarker("other")(lambda self: None), "@hookimpl from cline_hooks"),
        ("before_tool", hookimpl(lambda self, toolCall: None), 'Did you mean "tool_call"?'),
        ("before_tool", hookimpl(lambda self, inputs=None: None), 'Did you mean "input"?'),
        ("before_tool", hookimpl(lambda self, *, result: None), 'unknown parameter "result"'),
        ("before_tool", hookimpl(lambda self, *args: None), "functools.wraps"),
        ("before_tool", hookimpl(lambda input: None), "must be `self`"),
        ("before_tool", hookimpl(functools.partial(print)), "not a partial"),
        ("before_tool", functools.cache(hookimpl(lambda self: None)), "a cached function"),
        ("before_tool", property(hookimpl(lambda self: None)), "a property"),
        ("check", type("Callable", (), {"__call__": hookimpl(lambda self: None)})(), "a callable object"),
        ("before_tool", hookimpl(hookwrapper=True)(generator()), "Use wrapper=True"),
        ("before_tool", hookimpl(generator()), "its body would never run"),
        ("before_tool", hookimpl(decorated(generator())), "its body would never run"),
        ("before_tool", hookimpl(wrapper=True)(lambda self: None), "a plain `def` with one `yield`"),
        ("before_tool", hookimpl(wrapper=True)(async_generator()), "a plain `def` with one `yield`"),
        ("before_tool", hookimpl(wrapper=True)(decorated(generator())), "a decorator hides its `yield`"),
    ],
)
async def test_a_hook_that_could_never_fire(name, value, phrase):
    message = await refusal(a_class(**{name: value}))
    assert message.startswith('Plugin "p"')
    assert f": {name} " in message
    assert phrase in message


async def test_a_refusal_points_at_the_hook():
    hook = hookimpl(lambda self: None)
    assert f"({__file__}:{hook.__code__.co_firstlineno})" in await refusal(a_class(typo=hook))


@pytest.mark.parametrize(
    "given",
    [
        a_class(before_tool=hookimpl(lambda self, input: Skip())),
        a_class(before_tool=hookimpl(staticmethod(lambda input: Skip()))),
        a_class(before_tool=staticmethod(hookimpl(lambda input: Skip()))),
        a_class(before_tool=hookimpl(classmethod(lambda cls, input: Skip()))),
        a_class(before_tool=classmethod(hookimpl(lambda cls, input: Skip()))),
        a_class(before_tool=hookimpl(decorated(lambda self, input: Skip()))),
        a_class(before_tool=hookimpl(lambda self, input, /: Skip()), costly=property(lambda self: boom())),
        a_class(check=hookimpl(specname="before_tool")(lambda self: Skip())),
        type("Child", (a_class(before_tool=hookimpl(lambda self: Skip())),), {"__slots__": ("unset",)}),
        a_module(name="p", manifest={"capabilities": ["hooks"]}, before_tool=hookimpl(lambda: Skip())),
        a_module(plugin=a_class(before_tool=hookimpl(lambda self: Skip()))),
    ],
)
async def test_a_hook_that_passes_validation_fires(given):
    assert (await fire("before_tool", given)).decided_by == "p"


@pytest.mark.parametrize(
    ("method", "item", "phrase"),
    [
        ("tool", print, "@create_tool"),
        ("tool", tool("two words"), "cannot be a tool's name"),
        ("tool", tool(execute=5), 'the "execute" of tool "echo" must be a function'),
        ("tool", tool(timeout=0), "above zero"),
        ("tool", tool(schema={"type": "array"}), '"type": "object"'),
        ("tool", tool(schema={"required": 5}), "not valid JSON Schema"),
        ("tool", tool("taken"), 'already registered by "the host"'),
        ("command", Command("/", "", str), "cannot be a command's name"),
        ("rule", Rule("r", 5), "a string or a function"),
        ("rule", Rule("r", "", when_tool_available=["a"]), "one tool's name"),
        ("mcp_server", McpServer("m", "stdio"), "must be a dict"),
    ],
)
async def test_a_bad_registration(method, item, phrase):
    def setup(api, ctx):
        getattr(api, f"register_{method}")(item)

    message = await refusal(plugin("p", ["tools", "commands", "rules", "mcp"], setup), tools=[tool("taken")])
    assert phrase in message
    assert f"{__file__}:{setup.__code__.co_firstlineno + 1}" in message


@pytest.mark.parametrize(
    ("guard", "phrase"),
    [
        (plugin("g", ["tools"], guard=True, on_error="ignore"), 'a guard cannot have on_error="ignore"'),
        (plugin("g", before_tool=hookimpl(wrapper=True)(lambda: (yield)), guard=True), "outside the chain"),
        (plugin("g", ["tools"], lambda api, ctx: boom(), guard=True), "boom"),
        (a_class(manifest={"guard": True}), "non-empty array"),
        (a_class(manifest=Manifest(["tools"], guard=True), __init__=lambda self: boom()), "boom"),
    ],
)
async def test_a_guards_failure_is_never_tolerated(guard, phrase):
    with pytest.raises(PluginError, match=phrase) as caught:
        await PluginManager([guard]).initialize(tolerate_setup_errors=True)
    assert "It is a guard" in caught.value.__notes__[0]


@pytest.mark.parametrize(("terms", "loads"), [({"provider_ids": ["a"]}, True), ({"model_ids": ["other"]}, False)])
async def test_a_plugin_for_another_model_is_left_out_with_a_warning(terms, loads):
    context = PluginContext(session=SessionInfo("s", "a", "m"))
    async with PluginManager([plugin("p", ["tools"], **terms)], context) as manager:
        assert bool(manager.plugins) is loads
        assert [warning.type for warning in manager.warnings] == ([] if loads else ["model_mismatch"])


async def test_a_hook_that_is_both_misspelt_and_unmarked():
    given = a_class(after_run=hookimpl(lambda self: None), befor_tool=lambda self: None, after_tools=lambda self: None)
    assert 'Rename it "before_tool"' in await refusal(given)


async def test_a_hook_left_outside_the_exported_plugin():
    exported = a_class(after_run=hookimpl(lambda self: None))
    assert "Move the hook into that" in await refusal(a_module(plugin=exported, before_tool=hookimpl(lambda: None)))
