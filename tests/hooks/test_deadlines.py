import asyncio
import contextlib

import anyio
import anyio.lowlevel
import pytest

from cline_hooks import HookError, PluginManager, Skip
from tests.hooks.firing import ARGUMENTS, OBSERVERS, STEERING, answering, fire, wrapping
from tests.support import both_loops, plugin, virtual_clock

BRIEF = 0.01


async def instant():
    pass


async def hangs():
    await anyio.sleep_forever()


async def hangs_in_a_task_group():
    async with anyio.create_task_group() as group:
        group.start_soon(hangs)


async def hangs_in_its_own_scope():
    with anyio.move_on_after(1000):
        await hangs()


async def swallows_its_cancellation():
    with contextlib.suppress(anyio.get_cancelled_exc_class()):
        await hangs()


@virtual_clock
@pytest.mark.parametrize("hook", STEERING)
async def test_a_hook_gets_thirty_seconds(hook):
    with pytest.raises(HookError, match=f'"p".*{hook} timed out: no answer within 30 s.*hook_timeout'):
        await fire(hook, plugin("p", **{hook: hangs}))


@virtual_clock
@pytest.mark.parametrize("hook", OBSERVERS)
async def test_a_hanging_observer_is_logged_and_the_next_one_runs(hook, caplog):
    ran = []
    await fire(hook, plugin("a", **{hook: hangs}), plugin("b", **{hook: lambda: ran.append("b")}))
    assert ran == ["b"]
    assert "timed out" in caplog.text


@both_loops
@pytest.mark.parametrize(
    "late", [hangs, hangs_in_a_task_group, hangs_in_its_own_scope, swallows_its_cancellation, lambda: hangs()]
)
async def test_a_deadline_ends_only_the_late_hook(late):
    async def denies():
        await anyio.lowlevel.checkpoint()
        return Skip()

    answer = await fire(
        "before_tool",
        plugin("a", before_tool=instant),
        plugin("late", before_tool=late, hook_timeout=BRIEF, on_error="ignore"),
        plugin("b", before_tool=denies),
    )
    assert [(decision.plugin, decision.verdict) for decision in answer.decisions] == [
        ("late", "error-ignored"),
        ("b", "skip"),
    ]
    assert "timed out" in answer.decisions[0].reason


@both_loops
async def test_a_hook_may_have_scopes_and_task_groups_of_its_own():
    async def busy():
        with anyio.move_on_after(0):
            await hangs()
        async with anyio.create_task_group() as group:
            group.start_soon(hangs)
            group.cancel_scope.cancel()
        return {"append_context": "done"}

    plugins = [plugin(name, before_tool=hook) for name, hook in {"a": instant, "b": busy, "c": busy}.items()]
    assert (await fire("before_tool", *plugins)).contexts == ("done", "done")


@both_loops
async def test_a_hooks_own_timeout_is_an_ordinary_error():
    async def impatient():
        with anyio.fail_after(0):
            await hangs()

    with pytest.raises(HookError, match="raised TimeoutError"):
        await fire("before_tool", plugin("p", before_tool=impatient))


@virtual_clock
async def test_calls_at_the_same_time_keep_their_own_deadlines_and_answers():
    outcomes = {}

    async def slow(input):
        await anyio.sleep(input["seconds"])
        return Skip(str(input["seconds"]))

    async def call(seconds):
        try:
            answer = await manager.hook.before_tool(**ARGUMENTS["before_tool"] | {"input": {"seconds": seconds}})
            outcomes[seconds] = answer.reason
        except HookError:
            outcomes[seconds] = "late"

    async with PluginManager([plugin("p", before_tool=slow)]) as manager, anyio.create_task_group() as group:
        for seconds in (31, 29, 1):
            group.start_soon(call, seconds)
    assert outcomes == {31: "late", 29: "29", 1: "1"}


def clinging(name, log):
    def wrapper():
        try:
            yield
        except BaseException as error:
            log.append((name, "failure" if isinstance(error, HookError) else "cancelled"))
        return {}

    return wrapping(name, wrapper)


@both_loops
async def test_a_cancellation_passes_through_wrappers_and_is_no_failure():
    log, decisions = [], []

    async def cancels():
        scope.cancel()
        await hangs()

    with anyio.CancelScope() as scope:
        inner = plugin("p", before_tool=cancels, on_error="ignore")
        await fire("before_tool", clinging("outer", log), clinging("inner", log), inner, decisions=decisions)
    assert scope.cancelled_caught
    assert (log, decisions) == ([("inner", "cancelled"), ("outer", "cancelled")], [])


def test_asyncios_own_cancellation_passes_through_wrappers():
    log = []

    async def cancels():
        asyncio.current_task().cancel()
        await asyncio.sleep(1000)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(fire("before_tool", clinging("w", log), plugin("p", before_tool=cancels)))
    assert log == [("w", "cancelled")]


@both_loops
@pytest.mark.parametrize("limit", [anyio.move_on_after, anyio.fail_after])
@pytest.mark.parametrize("on_error", ["fail", "ignore"])
async def test_a_wrapper_that_cancels_its_inner_hooks_fails_the_call(limit, on_error):
    log = []

    def hurries():
        with limit(0):
            yield

    plugins = [clinging("outer", log), wrapping("w", hurries, on_error=on_error), clinging("inner", log)]
    with pytest.raises(HookError, match=r'"w".*cancelled the hooks that it wraps'):
        await fire("before_tool", *plugins, plugin("p", before_tool=hangs))
    assert log == [("inner", "cancelled"), ("outer", "failure")]


@both_loops
async def test_a_wrapper_may_hold_a_scope_across_its_yield():
    def patient():
        with anyio.fail_after(1000):
            return (yield)

    plugins = [plugin("g", before_tool=instant, guard=True), wrapping("w", patient), plugin("a", before_tool=instant)]
    assert (await fire("before_tool", *plugins, answering("b", {"input": {}}))).input == {}
