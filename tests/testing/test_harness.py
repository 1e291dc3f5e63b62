import subprocess
import sys

import anyio
import pytest

from cline_hooks import (
    ClineHooksError,
    Command,
    CommandResult,
    ConfigError,
    HookError,
    Manifest,
    PluginContext,
    PluginError,
    Skip,
    ToolResult,
    WorkspaceInfo,
    create_tool,
    hookimpl,
)
from cline_hooks.testing import AsyncHarness, Harness
from tests.support import HOOKS, both_loops, calls, plugin, write


class Greeter:
    name = "greeter"
    manifest = Manifest(["tools", "commands", "hooks"], provider_ids=["anthropic"])
    disposed = False

    def setup(self, api, ctx):
        self.ctx, self.greeted = ctx, []
        api.register_tool(create_tool(self.greet))
        api.register_command(Command("count", "", lambda text: {"reply": f"{len(self.greeted)}{text}"}))
        ctx.on_dispose(lambda: setattr(self, "disposed", True))

    def greet(self, person: str, context):
        self.greeted.append(person)
        context.emit_update("waving")
        return f"Hello, {person}!"

    @hookimpl
    def before_tool(self, input):
        return Skip("No.") if "push" in str(input) else None


def test_setup_sees_the_chosen_context(plugin_harness):
    context = PluginContext(user="ada", workspace_info=WorkspaceInfo("/w", latest_git_branch_name="main"))
    harness = plugin_harness(Greeter, context=context, config={"loud": True})
    ctx = harness.plugins["greeter"].ctx
    assert (ctx.user, ctx.workspace_info.latest_git_branch_name, ctx.config) == ("ada", "main", {"loud": True})
    assert [tool.name for tool in harness.contributions.tools] == ["greet"]
    assert harness.contributions.providers == ()


def test_tools_and_commands_share_one_instance(plugin_harness):
    harness = plugin_harness(Greeter)
    assert harness.call_tool("greet", person="Ada") == ToolResult("Hello, Ada!")
    assert harness.updates == ["waving"]
    assert harness.run_command("/Count", " so far ") == CommandResult("1so far")


async def test_the_plain_harness_works_in_an_async_test(plugin_harness):
    assert plugin_harness(Greeter).fire("before_tool", tool="run_commands", input={"commands": ["git push"]}).skip


@both_loops
async def test_the_async_harness_runs_on_the_tests_loop():
    fired = anyio.Event()
    async with AsyncHarness(Greeter, plugin("p", before_run=lambda: fired.set())) as harness:
        assert await harness.fire("before_run") is None
        await fired.wait()
    assert harness.plugins["greeter"].disposed


@pytest.mark.parametrize("hook", HOOKS)
def test_every_hook_fires_with_nothing_given(plugin_harness, hook):
    seen = {}
    assert plugin_harness(plugin("p", **{hook: lambda **arguments: seen.update(arguments)})).fire(hook) is None
    assert seen
    assert None not in seen.values()


def test_defaults_follow_what_is_given(plugin_harness):
    seen = {}
    harness = plugin_harness(plugin("p", after_tool=lambda **arguments: seen.update(arguments)))
    harness.fire("after_tool", tool="read_files", output="key", prompt="Look.")
    assert seen["input"] == seen["tool_call"].input == {"files": [{"path": "example"}]}
    assert (seen["result"].output, seen["snapshot"].messages[-1].text) == ("key", "Look.")


def test_a_script_runs_real_tools_but_no_stand_ins(plugin_harness, tmp_path):
    harness = plugin_harness(Greeter, cwd=tmp_path)
    canned = {"toolCalls": [{"name": "greet", "input": {"person": "Bob"}, "output": "canned"}]}
    trial = harness.run([calls(("greet", {"person": "Ada"}), ("greet", {"person": "push"})), canned])
    assert trial.status == "completed"
    assert [call.input["person"] for call in trial.executed] == ["Ada", "Bob"]
    assert trial.plugins["greeter"].greeted == ["Ada"]
    assert "canned" in trial.sent

    assert len(harness.run([calls(("run_commands", {"commands": ["touch ran"]}))]).executed) == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda h: h.fire("beforeTool"), 'Did you mean "before_tool"'),
        (lambda h: h.fire("before_tool", inptu={}), 'Did you mean "input"'),
        (lambda h: h.fire("before_tool", tool="run_commands", input={"cmd": "ls"}), "No hook would see"),
        (lambda h: h.call_tool("great"), 'Did you mean "greet"'),
        (lambda h: h.call_tool("greet", person=1), "does not fit the schema"),
        (lambda h: h.run_command("cont"), 'Did you mean "/count"'),
    ],
)
def test_mistakes_in_a_test_are_named(plugin_harness, use, message):
    with pytest.raises(ConfigError, match=message):
        use(plugin_harness(Greeter))


def test_a_plugins_failures_reach_the_test():
    with pytest.raises(PluginError, match="non-empty array"):
        Harness(plugin("p", []))
    with Harness(plugin("p", before_run=lambda: 1 / 0, after_model=lambda: pytest.fail("mine"))) as harness:
        with pytest.raises(HookError, match="ZeroDivisionError"):
            harness.fire("before_run")
        with pytest.raises(pytest.fail.Exception, match="mine"):
            harness.fire("after_model")
    with pytest.raises(ClineHooksError, match="closed"):
        harness.fire("before_run")


def test_the_kit_needs_neither_pytest_nor_hypothesis_and_an_open_harness_lets_python_exit(tmp_path):
    program = write(
        tmp_path / "use.py",
        """
        import sys
        sys.modules.update(pytest=None, hypothesis=None, hypothesis_jsonschema=None)
        from cline_hooks.testing import Harness, check_invariant, check_order
        harness = Harness("workspace-tools")
        print(len(harness.contributions.tools), check_order([], [{}]).exhaustive)
        try:
            check_invariant([], bool)
        except ImportError as error:
            print(error)
        """,
    )
    done = subprocess.run([sys.executable, program], capture_output=True, text=True, timeout=60)
    assert (done.stdout.splitlines()[0], done.stderr) == ("4 True", "")
    assert "testing" in done.stdout


def test_the_pytest_plugin_imports_nothing_heavy():
    code = "import sys, cline_hooks.testing.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"hypothesis", "trio", "cattrs", "jsonschema_rs", "click", "rich"} & set(loaded)


@pytest.mark.parametrize(
    ("event", "subject"),
    [("assistant-text-delta", "text"), ("tool-finished", "tool_call"), ("run-failed", "result")],
)
def test_an_event_given_by_type_has_its_subject(event, subject):
    with Harness() as harness:
        assert getattr(harness.arguments("on_event", event=event)["event"], subject)


def test_a_list_of_plugins_is_refused_with_the_fix():
    with pytest.raises(ConfigError, match=r"Harness\(\*plugins\)"):
        Harness(["a.py", "b.py"])
