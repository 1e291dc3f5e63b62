import contextlib

import attrs
import pytest

from cline_hooks import HookError, Skip, Stop, ToolPolicy
from tests.hooks.firing import OBSERVERS, answering, boom, fire, wrapping
from tests.support import plugin


def returning(change):
    def wrapper():
        return change((yield))

    return wrapper


async def test_a_wrapper_that_forgets_its_return_keeps_the_verdict():
    def forgetful():
        yield

    answer = await fire("before_tool", wrapping("w", forgetful), answering("p", Skip("no")))
    assert (answer.skip, answer.reason, answer.decided_by) == (True, "no", "p")


@pytest.mark.parametrize("instead", [None, {}, Skip("fine")])
@pytest.mark.parametrize("on_error", ["fail", "ignore"])
async def test_a_wrapper_cannot_swallow_a_failure(instead, on_error):
    def swallow():
        with contextlib.suppress(HookError):
            yield
        return instead

    with pytest.raises(HookError, match=r'"p".*boom'):
        await fire("before_tool", wrapping("w", swallow, on_error=on_error), plugin("p", before_tool=lambda: boom()))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda inner: inner, (True, False, "p", ("inner",))),
        (lambda inner: Stop("worse"), (False, True, "w", ("inner",))),
        (lambda inner: {"append_context": "outer"}, (False, False, None, ("inner", "outer"))),
        (lambda inner: attrs.evolve(inner, append_context="outer"), (True, False, "p", ("inner", "outer"))),
    ],
)
async def test_an_answer_replaces_the_verdict_and_adds_to_the_rest(change, expected):
    inner = answering("p", {"skip": True, "input": {"n": 1}, "append_context": "inner"})
    answer = await fire("before_tool", inner, wrapping("w", returning(change)))
    assert (answer.skip, answer.stop, answer.decided_by, answer.contexts) == expected
    assert answer.input == {"n": 1}


async def test_a_wrapper_cannot_lift_a_guards_verdict():
    lift = wrapping("w", returning(lambda inner: {}), "before_run")
    answer = await fire("before_run", lift, answering("g", Stop(), "before_run", guard=True))
    assert (answer.stop, answer.decided_by) == (True, "g")


async def test_a_copied_answer_does_not_carry_a_waiver_to_another_input():
    rewrite = wrapping("w", returning(lambda inner: attrs.evolve(inner, input={})))
    answer = await fire("before_tool", rewrite, answering("p", {"policy": ToolPolicy(auto_approve=True)}))
    assert (answer.input, answer.policy) == ({}, None)


def never_yields():
    yield from ()


def yields_twice():
    yield
    yield


@pytest.mark.parametrize(
    ("wrapper", "phrase"),
    [
        (never_yields, "returned before its `yield`"),
        (yields_twice, "yielded twice"),
        (returning(lambda inner: boom()), "boom"),
        (returning(lambda inner: False), "answered False"),
    ],
)
async def test_a_faulty_wrapper_fails_or_is_ignored(wrapper, phrase):
    denier = answering("p", Skip("no"))
    with pytest.raises(HookError, match=f'"w".*{phrase}'):
        await fire("before_tool", wrapping("w", wrapper), denier)
    assert (await fire("before_tool", wrapping("w", wrapper, on_error="ignore"), denier)).skip


@pytest.mark.parametrize("hook", OBSERVERS)
async def test_a_wrapper_around_observers_sees_no_failure(hook):
    log = []
    inner = plugin("p", **{hook: lambda: log.append("inner") or boom()})
    await fire(hook, inner, wrapping("w", returning(log.append), hook))
    assert log == ["inner", None]
