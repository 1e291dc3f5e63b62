"""Policies and approval."""

import pytest

from cline_hooks import ToolPolicy
from tests.agent.helpers import DONE, ECHO, errors, recording
from tests.support import calls, plugin, run_script, tool

ASK, WAIVE, OFF, ON = (
    ToolPolicy(auto_approve=False),
    ToolPolicy(auto_approve=True),
    ToolPolicy(enabled=False),
    ToolPolicy(enabled=True),
)


def answering(*answers):
    return [plugin(f"p{index}", before_tool=(lambda a: lambda: a)(answer)) for index, answer in enumerate(answers)]


@pytest.mark.parametrize(
    ("policies", "answers", "steps"),
    [
        ({}, [], ["ran"]),
        ({"*": ASK}, [], ["asked", "ran"]),
        ({"*": {"autoApprove": False}}, [], ["asked", "ran"]),
        ({"*": ASK, "echo": WAIVE}, [], ["ran"]),
        ({"*": ASK, "echo": ON}, [], ["asked", "ran"]),
        ({"*": OFF, "echo": ON}, [], ["ran"]),
        ({"*": OFF}, [{"policy": ON}], []),
        ({}, [{"policy": OFF}, {"policy": ON}], []),
        ({}, [{"policy": ASK}, {"policy": WAIVE}], ["asked", "ran"]),
        ({"*": ASK}, [{"policy": WAIVE}], ["ran"]),
        ({"*": ASK}, [{"policy": WAIVE}, {"input": {"new": 1}}], ["asked", "ran"]),
        ({"*": ASK}, [{"skip": True}], []),
    ],
)
async def test_policies_combine(policies, answers, steps):
    seen = []
    await run_script(
        [ECHO, DONE],
        tools=[tool(execute=lambda input, context: seen.append("ran"))],
        extensions=answering(*answers),
        tool_policies=policies,
        request_tool_approval=lambda request: seen.append("asked") or True,
    )
    assert seen == steps


@pytest.mark.parametrize(
    ("approve", "problem"),
    [
        (None, "nobody to ask"),
        (lambda request: False, "not approved"),
        (lambda request: "no", "not approved"),
        (lambda request: 1 / 0, "The run failed: ZeroDivisionError"),
    ],
)
async def test_only_true_approves(approve, problem):
    ran = []
    result, _ = await run_script(
        [ECHO, DONE], tools=[recording(ran, needs_approval=True)], request_tool_approval=approve
    )
    assert not ran and problem in errors(result)[0]


async def test_guards_approval_and_after_tool_see_the_input_that_the_tool_gets():
    async def approve(request):
        seen.append(request.input)
        return True

    def execute(input, context):
        seen.append({"items": list(input["items"])})
        input["items"].append("The tool's copy is its own.")

    def note(input):
        seen.append(input)

    seen, final = [], {"items": [1]}
    plugins = [plugin("guard", guard=True, before_tool=note, after_tool=note), *answering({"input": final})]
    tools = [tool(execute=execute, needs_approval=True)]
    result, _ = await run_script([ECHO, DONE], tools=tools, extensions=plugins, request_tool_approval=approve)
    assert seen == [{}, final, final, final, final]
    assert (errors(result), result.messages[1].tool_calls[0].input) == ([None], {})


@pytest.mark.parametrize(("policies", "asked_about"), [({}, [2]), ({"*": ASK}, [1, 2])])
async def test_a_guard_may_demand_approval_on_its_second_look_but_nobody_is_asked_twice(policies, asked_about):
    ran, asked = [], []
    await run_script(
        [calls(("echo", {"n": 1}), ("echo", {"n": 2})), DONE],
        tools=[recording(ran)],
        extensions=[plugin("guard", guard=True, before_tool=lambda: {"policy": ASK} if ran else None)],
        tool_policies=policies,
        request_tool_approval=lambda request: asked.append(request.input["n"]) or True,
    )
    assert (asked, len(ran)) == (asked_about, 2)


async def test_a_rewrite_that_breaks_the_schema_is_blamed_on_its_plugin():
    ran, schema = [], {"type": "object", "additionalProperties": False}
    plugins = answering(None, {"input": {"extra": 1}})
    result, _ = await run_script([ECHO, DONE], tools=[recording(ran, schema=schema)], extensions=plugins)
    assert not ran and errors(result)[0].startswith('Plugin "p1" made the input of "echo" invalid')


@pytest.mark.parametrize(
    "config",
    [
        {"enable_tools": False},
        {"tool_policies": {"echo": OFF}},
        {"extensions": [plugin("hider", before_model=lambda: {"tools": []})]},
    ],
)
async def test_a_hidden_tool_is_neither_offered_nor_run(config):
    ran = []
    result, model = await run_script([ECHO, DONE], tools=[recording(ran)], **config)
    assert (ran, model.requests[0].tools) == ([], ())
    assert errors(result) != [None]


@pytest.mark.parametrize(("name", "fix"), [("ecoh", 'Did you mean "echo"?'), ("extra", "register_tool")])
async def test_a_call_of_an_unknown_tool_gets_the_fix(name, fix):
    adder = plugin("adder", before_model=lambda request: {"tools": [*request.tools, tool("extra")]})
    result, _ = await run_script([calls((name, {})), DONE], tools=[tool()], extensions=[adder])
    assert fix in errors(result)[0]
