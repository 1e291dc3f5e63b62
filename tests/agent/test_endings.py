"""Aborts, cancellations, and what holds however a run ends."""

import asyncio
import functools
import itertools

import anyio
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import Finish, ReasoningDelta, ScriptedModel, Skip, Stop, TextDelta, ToolPolicy, from_wire, to_wire
from tests.agent.helpers import DONE, ECHO, assert_paired, errors, open_session, recording
from tests.support import both_loops, calls, plugin, run_script, tool, virtual_clock


async def by_scope(work, ready):
    async def cancel():
        await ready.wait()
        scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(cancel)
        with anyio.CancelScope() as scope:
            await work()
    assert scope.cancelled_caught


async def by_task_cancel(work, ready):
    task = asyncio.create_task(work())
    await ready.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def by_asyncio_timeout(work, ready):
    async def expire():
        await ready.wait()
        timeout.reschedule(0)

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            helper = asyncio.create_task(expire())
            await work()
    await helper


every_cancellation = pytest.mark.parametrize(
    ("anyio_backend", "cancel"),
    [("trio", by_scope), ("asyncio", by_scope), ("asyncio", by_task_cancel), ("asyncio", by_asyncio_timeout)],
    indirect=["anyio_backend"],
)


class Stuck:
    """Hangs the first time that it is called, and notes when that wait is over."""

    def __init__(self):
        self.ready, self.left = anyio.Event(), False

    async def __call__(self, *args):
        if not self.ready.is_set():
            self.ready.set()
            try:
                await anyio.sleep_forever()
            finally:
                self.left = True

    async def stream(self, request):
        yield TextDelta("Half")
        await self()
        yield Finish("stop")


def stuck_in(place, stuck):
    """Settings for a session that hangs at `place`."""
    config = {"model": [ECHO, DONE], "tools": [tool()], "extensions": []}
    changes = {
        "stream": {"model": stuck},
        "tool": {"tools": [tool(execute=stuck)]},
        "approval": {"tools": [tool(needs_approval=True)], "request_tool_approval": stuck},
        "before_tool": {"extensions": [plugin("slow", before_tool=lambda: stuck())]},
        "after_tool": {"extensions": [plugin("slow", after_tool=lambda: stuck())]},
    }
    return config | changes[place]


def slow_reporter(seen, seconds=0, name="reporter"):
    async def after_run(result):
        await anyio.sleep(seconds)
        seen.append(result.status)

    return plugin(name, after_run=after_run)


everywhere = pytest.mark.parametrize("place", ["stream", "tool", "approval", "before_tool", "after_tool"])


@every_cancellation
@everywhere
@pytest.mark.parametrize("whole_host", [False, True])
async def test_a_cancellation_is_reported_and_then_propagates(cancel, place, whole_host):
    stuck, seen = Stuck(), []
    config = stuck_in(place, stuck)
    config["extensions"].append(slow_reporter(seen))
    tasks = len(anyio.get_running_tasks())

    async def host_and_run():
        async with open_session(**config) as session:
            await session.run("go")

    if whole_host:
        await cancel(host_and_run, stuck.ready)
    else:
        async with open_session(**config) as session:
            await cancel(functools.partial(session.run, "go"), stuck.ready)
            assert_paired(session.messages)
            await session.run("again")
    assert seen == (["aborted"] if whole_host else ["aborted", "completed"])
    assert stuck.left
    assert len(anyio.get_running_tasks()) == tasks


@every_cancellation
async def test_a_cancellation_during_after_run_lets_it_finish(cancel):
    async def after_run():
        ready.set()
        for _ in range(20):
            await anyio.sleep(0)
        seen.append("first")

    ready, seen = anyio.Event(), []
    async with open_session([DONE], extensions=[plugin("a", after_run=after_run), slow_reporter(seen)]) as session:
        await cancel(functools.partial(session.run, "go"), ready)
        assert seen == ["first", "completed"]


@every_cancellation
async def test_a_stuck_after_run_cannot_hold_up_a_cancellation(cancel, monkeypatch, caplog):
    monkeypatch.setattr("cline_hooks.gate.run.GRACE_SECONDS", 0.01)
    stuck, seen = Stuck(), []
    async with open_session(stuck, extensions=[slow_reporter(seen, 3)]) as session:
        await cancel(functools.partial(session.run, "go"), stuck.ready)
    assert seen == []
    assert "after_run was cut off" in caplog.text


@every_cancellation
async def test_a_cancellation_drops_the_updates_that_are_still_waiting(cancel):
    async def execute(input, context):
        for step in range(500):
            context.emit_update(step)
        await stuck()

    async def on_event(event):
        if event.type == "tool-updated":
            updates.append(event.update)
            await anyio.sleep(0)

    stuck, updates = Stuck(), []
    async with open_session([ECHO], tools=[tool(execute=execute)], on_event=on_event) as session:
        await cancel(functools.partial(session.run, "go"), stuck.ready)
    assert len(updates) < 500


@both_loops
@everywhere
async def test_an_abort_returns_a_result(place):
    async def abort():
        await stuck.ready.wait()
        session.abort("Enough.")

    stuck = Stuck()
    async with open_session(**stuck_in(place, stuck)) as session, anyio.create_task_group() as group:
        session.abort("There is no run yet, so this is forgotten.")
        group.start_soon(abort)
        first, second = await session.run("go"), await session.run("again")
    assert (first.status, first.reason, first.stopped_by, stuck.left) == ("aborted", "Enough.", None, True)
    assert second.status == "completed"
    assert_paired(second.messages)


@both_loops
@pytest.mark.parametrize(("moment", "requests"), [("turn-started", 0), ("assistant-message", 1)])
async def test_an_abort_counts_though_nothing_suspends(moment, requests):
    model = ScriptedModel([DONE])
    async with open_session(model, on_event=lambda event: event.type == moment and session.abort()) as session:
        result = await session.run("go")
    assert (result.status, len(model.requests)) == ("aborted", requests)


@both_loops
async def test_whoever_aborts_at_one_approval_is_not_asked_again():
    def approve(request):
        asked.append(request.input)
        session.abort()
        return True

    asked, ran = [], []
    turn = calls(("echo", {"n": 1}), ("echo", {"n": 2}))
    tools = [recording(ran, needs_approval=True)]
    async with open_session([turn], tools=tools, request_tool_approval=approve) as session:
        result = await session.run("go")
    assert (asked, ran) == ([{"n": 1}], [])
    assert errors(result) == ["The call did not run. The run was aborted."] * 2


@virtual_clock
@pytest.mark.parametrize(("abort_at", "finished"), [(None, 3), ("turn-started", 2), ("after_run", 2)])
async def test_after_an_abort_after_run_has_five_seconds_for_all(abort_at, finished):
    async def listen(event):
        if event.type == abort_at:
            session.abort()
        elif event.type == "run-finished":
            await anyio.sleep(0)
            last.append(event.result)

    seen, last = [], []
    aborter = plugin("aborter", after_run=lambda: session.abort() if abort_at == "after_run" else None)
    plugins = [aborter, *(slow_reporter(seen, 2, name) for name in "abc")]
    async with open_session([DONE], extensions=plugins, on_event=listen) as session:
        result = await session.run("go")
    assert (len(seen), last) == (finished, [result])


@virtual_clock
async def test_a_stuck_listener_does_not_cost_after_run_its_turn():
    async def listen(event):
        if event.type == "tool-started":
            session.abort()
        if event.snapshot.status != "running":
            await anyio.sleep_forever()

    seen = []
    async with open_session([ECHO], tools=[tool()], extensions=[slow_reporter(seen, 4)], on_event=listen) as session:
        await session.run("go")
    assert seen == ["aborted"]


@both_loops
@pytest.mark.parametrize("hook", ["before_tool", "after_run"])
async def test_an_interrupt_in_a_hook_leaves_as_itself(hook):
    class Interrupt(BaseException):
        pass

    def interrupt():
        raise Interrupt

    with pytest.raises(Interrupt):
        await run_script([ECHO, DONE], tools=[tool()], extensions=[plugin("p", **{hook: interrupt})])


TURNS = st.lists(
    st.fixed_dictionaries(
        {
            "toolCalls": st.lists(
                st.fixed_dictionaries(
                    {
                        "name": st.sampled_from(["echo", "echo", "gated", "finish", "unknown"]),
                        "id": st.sampled_from([None, "same"]),
                        "input": st.sampled_from([{}, {}, {}, "not an object"]),
                    }
                ),
                min_size=1,
                max_size=3,
            ),
            "error": st.sampled_from([None] * 7 + ["lost"]),
        }
    ),
    min_size=1,
    max_size=2,
)
MISHAPS = ["stop", "skip", "raise", "nonsense", "abort", "cancel", "task.cancel"]


async def run_with_mishaps(turns, mishaps, suspend):
    """Run two prompts. Each hook, event, approval and tool is a step, and `mishaps` says what goes wrong at which."""
    steps, endings, ran, scope = itertools.count(), [], [], anyio.CancelScope()

    async def step():
        mishap = mishaps.get(next(steps))
        if mishap == "raise":
            raise RuntimeError("broken")
        if mishap == "abort":
            session.abort()
        elif mishap == "task.cancel" and task is not None:
            task.cancel()
        elif mishap in ("cancel", "task.cancel"):
            scope.cancel()
        if suspend:
            await anyio.sleep(0)
        return {"stop": Stop(), "skip": Skip(), "nonsense": object()}.get(mishap)

    async def execute(input, context):
        ran.append(context.tool_call_id)
        context.emit_update("working")
        return await step()

    async def approve(request):
        return await step() is None

    async def first_run():
        with scope:
            await session.run("go")

    hooks = ["before_run", "before_model", "after_model", "before_tool", "after_tool"]
    plugins = [
        plugin("chaos", **{name: lambda: step() for name in hooks}),
        plugin("guard", guard=True, before_tool=lambda: step()),
        plugin("reporter", after_run=lambda result: endings.append(result)),
    ]
    config = {
        "tools": [tool("echo", execute), tool("gated", execute), tool("finish", execute, completes_run=True)],
        "tool_policies": {"gated": ToolPolicy(auto_approve=False)},
        "request_tool_approval": approve,
        "on_event": lambda event: step(),
    }
    model = ScriptedModel([*turns, DONE, DONE])
    async with open_session(model, extensions=plugins, **config) as session:
        task = None if trio.lowlevel.in_trio_task() else asyncio.create_task(first_run())
        await (first_run() if task is None else asyncio.wait([task]))
        assert task is None or task.cancelled() or task.exception() is None
        assert [ending.messages for ending in endings] == [session.messages]
        assert_paired(session.messages)

        mishaps = {}
        model.stream = ScriptedModel([DONE]).stream
        result = await session.run("again")
    assert (result.status, result.output_text, len(endings)) == ("completed", "Done.", 2)
    assert_paired(result.messages)
    assert len(ran) <= sum(len(message.tool_calls) for message in result.messages)


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
@given(TURNS, st.dictionaries(st.integers(0, 45), st.sampled_from(MISHAPS), max_size=4), st.booleans())
def test_however_a_run_ends_each_call_has_one_result_and_the_next_prompt_works(loop, turns, mishaps, suspend):
    anyio.run(run_with_mishaps, turns, mishaps, suspend, backend=loop)


@both_loops
@pytest.mark.parametrize("mishap", ["stop", "raise", "abort", "cancel", "task.cancel"])
async def test_that_holds_at_every_step_of_one_run(mishap):
    for step in range(36):
        await run_with_mishaps([calls(("echo", {}), ("gated", {}))], {step: mishap}, suspend=step % 2)


async def test_only_a_scripted_reply_may_be_empty_even_when_another_model_relays_it():
    class Silent:
        async def stream(self, request):
            yield ReasoningDelta("Hm")
            yield Finish("stop")

    class Relay:
        async def stream(self, request):
            async for chunk in ScriptedModel([{}]).stream(request):
                yield from_wire(to_wire(chunk), type(chunk))

    for model, status in (Silent(), "failed"), (Relay(), "completed"):
        async with open_session(model) as session:
            assert (await session.run("go")).status == status
