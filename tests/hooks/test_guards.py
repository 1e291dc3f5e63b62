import itertools

import pytest

from cline_hooks import HookError, PluginManager, Skip, ToolPolicy, ToolResult, hookimpl
from tests.hooks.firing import ARGUMENTS, CALL, ECHO, answering, fire, wrapping
from tests.support import plugin

PUSH = {"commands": ["git push"]}
GUARD = plugin("guard", before_tool=lambda input: Skip("no") if input == PUSH else None, guard=True)


def lifts():
    yield
    return {"skip": False}


def rewrites():
    yield
    return {"input": PUSH}


@pytest.mark.parametrize(
    "others",
    [
        [answering("rewriter", {"input": PUSH}), wrapping("lifter", lifts)],
        [answering("rewriter", {"input": PUSH, "skip": True}), wrapping("lifter", lifts)],
        [wrapping("rewriter", rewrites), wrapping("lifter", lifts)],
    ],
)
async def test_a_rewrite_is_refused_in_every_load_order(others):
    for plugins in itertools.permutations([GUARD, *others]):
        answer = await fire("before_tool", *plugins)
        assert (answer.skip, answer.decided_by) == (True, "guard")


@pytest.mark.parametrize("first", [PUSH, CALL.input])
async def test_a_forbidden_input_cannot_be_hidden_in_an_allowed_one(first):
    hide = answering("hider", {"input": {"commands": ["sh -c 'git push'"]}})
    answer = await fire("before_tool", answering("rewriter", {"input": PUSH}), hide, GUARD, input=first)
    assert (answer.skip, answer.decided_by) == (True, "guard")


async def test_a_guard_sees_a_rewrite_that_python_calls_equal():
    guard = plugin("guard", before_tool=lambda input: Skip() if input["force"] is True else None, guard=True)
    assert (await fire("before_tool", guard, answering("p", {"input": {"force": True}}), input={"force": 1})).skip


async def test_a_guard_may_not_rewrite_the_input():
    with pytest.raises(HookError, match="may not rewrite"):
        await fire("before_tool", answering("guard", {"input": {}}, guard=True))


async def test_nobody_sees_the_output_before_a_guard_has_masked_it():
    seen = []

    def wrapper(result):
        seen.append(result.output)
        yield

    eager = plugin("eager", after_tool=hookimpl(tryfirst=True)(lambda result: seen.append(result.output)))
    mask = plugin("mask", after_tool=hookimpl(trylast=True)(lambda: {"result": ToolResult("***")}), guard=True)
    answer = await fire("after_tool", wrapping("w", wrapper, "after_tool"), eager, mask)
    assert [*seen, answer.result.output] == ["***"] * 3


async def test_a_recheck_asks_only_the_guards_and_repeats_no_context():
    log = []

    def check():
        log.append("guard")
        return {"append_context": "careful", "skip": len(log) > 2}

    plugins = [plugin("p", before_tool=lambda: log.append("p")), plugin("guard", before_tool=check, guard=True)]
    async with PluginManager(plugins) as manager:
        first = await manager.hook.before_tool(**ARGUMENTS["before_tool"])
        second = await manager.hook.recheck_tool(ARGUMENTS["before_tool"]["snapshot"], ECHO, CALL, first)
    assert log == ["guard", "p", "guard"]
    assert (first.skip, first.contexts, second.skip, second.contexts) == (False, ("careful",), True, ())


@pytest.mark.parametrize(("order", "policy"), [((1, 2), None), ((2, 1), ToolPolicy(auto_approve=True))])
async def test_a_guards_waiver_holds_only_for_the_input_that_it_was_given_for(order, policy):
    def waive(input):
        return {"policy": {"autoApprove": True}} if input == {"n": 1} else None

    rewriters = [answering(f"p{n}", {"input": {"n": n}}) for n in order]
    assert (await fire("before_tool", plugin("guard", before_tool=waive, guard=True), *rewriters)).policy == policy
