import sys
import threading

import anyio
import pytest

from tests.agent.helpers import DONE, ECHO, errors, open_session, outputs
from tests.support import both_loops, plugin, run_script, tool, virtual_clock


@virtual_clock
@pytest.mark.parametrize(
    ("options", "seconds", "error"),
    [
        ({}, 29, None),
        ({}, 31, 'Tool "echo" timed out after 30 s. It was cancelled.'),
        ({"timeout": 0.5}, 1, 'Tool "echo" timed out after 0.5 s. It was cancelled.'),
        ({"timeout": None}, 9999, None),
    ],
)
async def test_an_async_tool_is_cancelled_at_its_timeout(options, seconds, error):
    async def execute(input, context):
        await anyio.sleep(seconds)

    result, _ = await run_script([ECHO, DONE], tools=[tool(execute=execute, **options)])
    assert (result.status, errors(result)) == ("completed", [error])


@both_loops
@pytest.mark.parametrize(("timeout", "fate"), [(0.05, "may still be running"), (None, "may have partly run")])
async def test_a_thread_is_abandoned_and_told_so(timeout, fate):
    def execute(input, context):
        context.emit_update("early")
        release.wait(10)
        context.emit_update("late")
        cancelled.append(context.cancelled)
        finished.set()

    def on_event(event):
        updates.append(event.update)
        if event.update and timeout is None:
            session.abort()

    release, finished, cancelled, updates = threading.Event(), threading.Event(), [], []
    async with open_session([ECHO, DONE], tools=[tool(execute=execute, timeout=timeout)], on_event=on_event) as session:
        result = await session.run("go")
        release.set()
        await anyio.to_thread.run_sync(finished.wait, 10)
    assert fate in errors(result)[0]
    assert cancelled == [True] and "late" not in updates


def count_in_thread(input, context):
    for step in range(20):
        context.emit_update({"step": step})


async def count_async(input, context):
    for step in range(20):
        context.emit_update({"step": step})
        if step % 7 == 0:
            await anyio.sleep(0)


@both_loops
@pytest.mark.parametrize("execute", [count_in_thread, count_async])
async def test_updates_arrive_in_order_before_the_result(execute):
    async def on_event(event):
        await anyio.sleep(0)
        if event.tool_call:
            seen.append(event.update or event.type)

    seen = []
    await run_script([ECHO, DONE], tools=[tool(execute=execute)], extensions=[plugin("p", on_event=on_event)])
    assert seen == ["tool-started", *({"step": step} for step in range(20)), "tool-finished"]


@both_loops
async def test_an_update_arrives_while_the_tool_runs():
    async def execute(input, context):
        context.emit_update("halfway")
        await heard.wait()

    heard = anyio.Event()
    tools = [tool(execute=execute, timeout=5)]
    result, _ = await run_script([ECHO, DONE], tools=tools, on_event=lambda event: event.update and heard.set())
    assert errors(result) == [None]


@both_loops
@pytest.mark.parametrize(
    ("work", "text"),
    [
        (lambda: {}["path"], "KeyError: 'path'"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: next(iter([])), "StopIteration"),
        (lambda: 1 / 0, "division by zero"),
    ],
)
async def test_a_tools_exception_goes_to_the_model(work, text):
    result, _ = await run_script([ECHO, DONE], tools=[tool(execute=lambda input, context: work())])
    assert result.status == "completed" and text in errors(result)[0]


async def test_a_plain_tool_runs_in_a_thread_and_knows_its_call(tmp_path):
    def execute(input, context):
        assert threading.current_thread() is not threading.main_thread()
        assert (context.run_id, context.cancelled) == (context.snapshot.run_id, False)
        return [context.session_id, context.tool_call_id, context.workspace_root]

    async with open_session([ECHO, DONE], tools=[tool(execute=execute)], cwd=tmp_path) as session:
        assert outputs(await session.run("go")) == [[session.session_id, "call_1_1", str(tmp_path.resolve())]]
