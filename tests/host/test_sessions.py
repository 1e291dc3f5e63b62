import gc
import sys
import weakref

import anyio
import pytest

from cline_hooks import (
    ClineCore,
    ClineHooksError,
    ConfigError,
    Manifest,
    Message,
    PluginError,
    ScriptedModel,
    SessionConfig,
    ToolPolicy,
    hookimpl,
)
from tests.agent.helpers import DONE, ECHO, assert_paired, open_session, outputs
from tests.support import both_loops, plugin, tool, virtual_clock, write


class Counter:
    name = "counter"
    manifest = Manifest(capabilities=["hooks"])
    count = 0

    @hookimpl
    def after_tool(self):
        self.count += 1
        return {"result": {"output": self.count}}


COUNTER_FILE = """
    from cline_hooks import Manifest, hookimpl

    name = "counter"
    manifest = Manifest(capabilities=["hooks"])
    seen = []

    @hookimpl
    def after_tool():
        seen.append(1)
        return {"result": {"output": len(seen)}}
"""


def tidy(log, name="tidy"):
    """A plugin that logs the end of its runs, of its background task and of itself."""

    async def work():
        try:
            await anyio.sleep_forever()
        finally:
            log.append("task")

    async def dispose():
        await anyio.sleep(0)
        log.append("disposed")

    async def setup(api, ctx):
        ctx.start_task(work)
        ctx.on_dispose(dispose)
        await anyio.sleep(0)

    return plugin(name, setup=setup, after_run=lambda result: log.append(result.status))


@both_loops
@pytest.mark.parametrize(("kind", "expected"), [("class", [3, 5]), ("file", [3, 5]), ("instance", [3, 8])])
async def test_only_an_instance_is_shared_between_sessions(kind, expected, tmp_path):
    config = {
        "class": {"extensions": [Counter]},
        "instance": {"extensions": [Counter()]},
        "file": {"plugin_paths": [write(tmp_path / "counter.py", COUNTER_FILE)]},
    }[kind]
    async with ClineCore() as host:
        models = [ScriptedModel([ECHO] * count + [DONE]) for count in (3, 5)]
        sessions = [await host.start(SessionConfig(model=model, tools=[tool()], **config)) for model in models]
        assert [outputs(await session.run("go"))[-1] for session in sessions] == expected


@both_loops
async def test_many_sessions_run_at_once():
    async def meet(input, context):
        arrived.add(context.session_id)
        if len(arrived) == 50:
            everyone.set()
        await everyone.wait()

    async def converse(number):
        model = ScriptedModel([ECHO, ECHO, {"text": str(number)}])
        config = SessionConfig(model=model, tools=[tool(execute=meet, timeout=10)], extensions=[Counter])
        async with await host.start(config) as session:
            result = await session.run("go")
        seen[number] = result.output_text, outputs(result)

    arrived, everyone, seen = set(), anyio.Event(), {}
    async with ClineCore() as host, anyio.create_task_group() as group:
        for number in range(50):
            group.start_soon(converse, number)
    assert everyone.is_set()
    assert seen == {number: (str(number), [1, 2]) for number in range(50)}


@both_loops
async def test_nothing_is_left_after_close(tmp_path):
    log, path = [], write(tmp_path / "counter.py", COUNTER_FILE)
    async with ClineCore() as host:
        tasks, model = len(anyio.get_running_tasks()), ScriptedModel([DONE])
        session = await host.start(SessionConfig(model=model, extensions=[tidy(log)], plugin_paths=[path]))
        await session.run("go")
        await session.close()
        await session.close()
        await anyio.wait_all_tasks_blocked()
        assert log == ["completed", "task", "disposed"]
        assert len(anyio.get_running_tasks()) == tasks
        assert str(path) not in [vars(module).get("__file__") for module in list(sys.modules.values())]
        references = weakref.ref(session), weakref.ref(model)
        del session, model
        gc.collect()
        assert [reference() for reference in references] == [None, None]


@both_loops
async def test_a_users_exception_leaves_as_itself():
    log, error = [], KeyError("mine")
    with pytest.raises(KeyError) as caught:
        async with open_session([], extensions=[tidy(log)]):
            raise error
    assert (caught.value, log) == (error, ["task", "disposed"])


@both_loops
async def test_a_failed_start_cleans_up_and_spares_the_host():
    log, broken = [], plugin("broken", ["tools"], lambda api, ctx: 1 / 0)
    async with ClineCore() as host:
        with pytest.raises(PluginError, match=r"broken.*ZeroDivisionError"):
            await host.start(SessionConfig(model=ScriptedModel([]), extensions=[tidy(log), broken]))
        assert log == ["task", "disposed"]
        session = await host.start(
            SessionConfig(model=ScriptedModel([]), extensions=[broken], tolerate_setup_errors=True)
        )
        assert [(failure.name, failure.phase) for failure in session.failures] == [("broken", "setup")]


@both_loops
async def test_leaving_the_host_aborts_a_run_before_disposing_of_its_plugins():
    async def hang(input, context):
        started.set()
        await anyio.sleep_forever()

    log, started = [], anyio.Event()
    config = {"tools": [tool(execute=hang)], "extensions": [tidy(log)]}
    async with anyio.create_task_group() as group, open_session([ECHO], **config) as session:
        group.start_soon(session.run, "go")
        await started.wait()
        with pytest.raises(ClineHooksError, match="already running"):
            await session.run("meanwhile")
    assert log == ["aborted", "task", "disposed"]
    assert_paired(session.messages)
    with pytest.raises(ClineHooksError, match="is closed"):
        await session.run("afterwards")


@virtual_clock
@pytest.mark.parametrize(("moment", "status"), [("tool-started", "aborted"), ("run-finished", "completed")])
async def test_a_session_can_be_closed_from_within_its_run(moment, status):
    async def on_event(event):
        if event.type == moment:
            await session.close()
            log.append("asked")

    log = []
    async with open_session([ECHO, DONE], tools=[tool()], extensions=[tidy(log)], on_event=on_event) as session:
        assert (await session.run("go")).status == status
        assert (sorted(log[:2]), log[2:]) == (sorted(["asked", status]), ["task", "disposed"])


async def test_a_host_must_be_open():
    with pytest.raises(ClineHooksError, match="async with ClineCore"):
        await ClineCore().start(SessionConfig(model=ScriptedModel([])))


@pytest.mark.parametrize("prompt", [None, ["go"], Message("assistant", "go")])
async def test_a_prompt_is_text_or_a_users_message(prompt):
    async with open_session([]) as session:
        with pytest.raises(ConfigError, match="A prompt must be"):
            await session.run(prompt)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"model": "gpt-5.6-terra"}, "provider:model-id"),
        ({"model": object()}, r"stream\(request\)"),
        ({"model": "opnai:gpt-5.6-terra"}, 'Did you mean "openai"'),
        ({"plugin_paths": "guard.py"}, "plugin_paths must be a list"),
        ({"max_iterations": 0}, "from 1 up"),
        ({"initial_messages": [{"role": "robot", "content": "Hi."}]}, "initial_messages"),
        ({"tool_policies": {"echo": {"autoAprove": True}}}, r'tool_policies\["echo"\].*autoApprove'),
        ({"tool_policies": {"echo": ToolPolicy(auto_approve="no")}}, "True, False or None"),
        ({"request_tool_approval": True}, "must be a function"),
        ({"limits": {"max_result_chars": 500}}, "SafetyLimits"),
        ({"cwd": "no/such/folder"}, "is not a folder"),
    ],
)
async def test_a_bad_setting_is_refused_with_the_fix(settings, problem):
    with pytest.raises(ConfigError, match=problem):
        async with open_session(**{"model": [], **settings}):
            pass


async def test_a_setting_for_a_misspelt_name_gives_a_warning():
    settings = {"tool_policies": {"run_command": ToolPolicy(enabled=False)}, "plugin_config": {"countr": {}}}
    async with open_session([], tools=[tool("run_commands")], extensions=[Counter], **settings) as session:
        fixes = [warning.message.rpartition("Did you mean ")[2] for warning in session.warnings]
    assert fixes == ['"run_commands"?', '"counter"?']
