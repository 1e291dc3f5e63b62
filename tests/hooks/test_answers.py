import copy
import json

import pytest

from cline_hooks import (
    AfterToolResult,
    BeforeModelResult,
    BeforeRunResult,
    BeforeToolResult,
    Decision,
    HookError,
    Message,
    Skip,
    Stop,
    ToolCall,
    ToolPolicy,
    ToolResult,
    render_contexts,
    to_wire,
)
from tests.hooks.firing import ARGUMENTS, CALL, ECHO, STEERING, answering, fire
from tests.support import HOOKS, plugin

HI = Message("user", "hi")


@pytest.mark.parametrize("hook", HOOKS)
async def test_silence_is_none_and_every_argument_arrives(hook):
    seen = {}
    assert await fire(hook) is None
    assert await fire(hook, plugin("p", **{hook: lambda **arguments: seen.update(arguments)})) is None
    assert seen == ARGUMENTS[hook]


@pytest.mark.parametrize("hook", STEERING)
@pytest.mark.parametrize("answer", [Stop("why"), {"stop": True, "reason": "why"}])
async def test_the_first_verdict_wins(hook, answer):
    combined = await fire(hook, answering("a", answer, hook), answering("b", Stop("late"), hook))
    assert (combined.stop, combined.reason, combined.decided_by) == (True, "why", "a")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Skip("no"), BeforeToolResult(skip=True, reason="no")),
        ({"skip": True, "stop": True}, BeforeToolResult(stop=True)),
        ({"skip": False, "input": None}, BeforeToolResult()),
        ({"input": {}}, BeforeToolResult(input={})),
        ({"policy": {"autoApprove": False}}, BeforeToolResult(policy=ToolPolicy(auto_approve=False))),
        ({"appendContext": "x"}, BeforeRunResult(contexts=("x",))),
        (BeforeRunResult(append_context="x"), BeforeRunResult(contexts=("x",))),
        (BeforeRunResult(contexts=("x", "y")), BeforeRunResult(contexts=("x", "y"))),
        ({"messages": [HI, to_wire(HI)], "tools": []}, BeforeModelResult(messages=(HI, HI), tools=())),
        ({"tools": [to_wire(ECHO)]}, BeforeModelResult(tools=(ECHO,))),
        ({"options": {"top_p": 1}}, BeforeModelResult(options={"seed": 1, "top_p": 1})),
        ({"result": {"output": 1, "isError": True}}, AfterToolResult(result=ToolResult(1, True))),
    ],
)
async def test_forms_of_an_answer(answer, expected):
    [hook] = [hook for hook in STEERING if type(expected).__name__ == hook.title().replace("_", "") + "Result"]
    assert await fire(hook, answering("p", answer, hook)) == expected


@pytest.mark.parametrize(
    ("hook", "answer", "phrase"),
    [
        ("before_tool", False, "answered False. Answer None, Stop(reason), Skip(reason), BeforeToolResult"),
        ("before_tool", "deny", "answered a str"),
        ("before_tool", Skip, "answered <class"),
        ("before_tool", {"stopp": True}, 'Did you mean "stop"?'),
        ("before_tool", {"skip": "false"}, "expected true or false, not str"),
        ("before_tool", Skip(5), 'bad "reason"'),
        ("before_tool", {"input": ["ls"]}, "expected a dict, not list"),
        ("before_tool", {"input": {"a": b""}}, "bytes have no single JSON form"),
        ("before_tool", {"policy": ToolPolicy(enabled="no")}, 'bad "policy"'),
        ("before_tool", {"append_context": "a", "appendContext": "b"}, "twice"),
        ("before_tool", BeforeToolResult(contexts="note"), "set append_context to a string"),
        ("before_tool", BeforeToolResult(contexts=(1,)), "set append_context to a string"),
        ("before_tool", AfterToolResult(), "AfterToolResult"),
        ("before_run", Skip("no"), "answered a Skip"),
        ("after_model", {"prompt": "x"}, "unknown field"),
        ("before_model", {"messages": [{"role": "system", "content": "x"}]}, "$[0].role"),
        ("after_tool", {"result": "masked"}, "the fields of ToolResult"),
        ("after_tool", {"result": ToolResult(1, "no")}, 'bad "result"'),
    ],
)
async def test_nonsense_is_the_plugins_error(hook, answer, phrase):
    with pytest.raises(HookError) as caught:
        await fire(hook, answering("p", answer, hook))
    assert (caught.value.plugin, caught.value.hook) == ("p", hook)
    assert phrase in str(caught.value)


@pytest.mark.parametrize("hands_over", [False, True])
async def test_a_plain_denial_holds_after_a_silent_async_hook(hands_over):
    ran = []

    async def silent():
        ran.append("async")

    first = plugin("a", before_tool=(lambda: silent()) if hands_over else silent)
    assert (await fire("before_tool", first, answering("b", Skip("no")))).skip
    assert ran == ["async"]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([{"policy": ToolPolicy(True, False)}, {"policy": ToolPolicy(False, True)}], ToolPolicy(False, False)),
        ([{"policy": ToolPolicy(None, True)}, {"input": {}}], None),
        ([{"policy": ToolPolicy(None, True)}, {"input": CALL.input}], ToolPolicy(None, True)),
        ([{"policy": ToolPolicy(None, False)}, {"input": {}}], ToolPolicy(None, False)),
        ([{"policy": ToolPolicy(None, True), "input": {}}], ToolPolicy(None, True)),
    ],
)
async def test_the_strictest_policy_wins_and_a_rewrite_ends_a_waiver(answers, expected):
    combined = await fire("before_tool", *(answering(f"p{n}", answer) for n, answer in enumerate(answers)))
    assert combined.policy == expected


@pytest.mark.parametrize(
    ("hook", "edit", "fix"),
    [
        ("before_tool", lambda input: input.update(a=1), 'return {"input"'),
        ("before_tool", lambda tool_call: tool_call.input["commands"].append("x"), 'return {"input"'),
        ("before_tool", lambda tool: tool.input_schema.clear(), "changed copy"),
        ("before_model", lambda request: request.options.pop("seed"), "changed copy"),
        ("after_tool", lambda input: input.clear(), "changed copy"),
        ("after_tool", lambda result: setattr(result, "output", ""), "attrs.evolve"),
    ],
)
async def test_an_edit_in_place_shows_the_right_way(hook, edit, fix):
    with pytest.raises(HookError, match="in place") as caught:
        await fire(hook, plugin("p", **{hook: edit}))
    assert fix in str(caught.value)


async def test_hooks_share_one_frozen_input_that_its_author_cannot_change_later():
    mine, seen = {"commands": ["pwd"]}, []
    look = [plugin(name, before_tool=lambda input, tool_call: seen.extend([input, tool_call.input])) for name in "ab"]
    await fire("before_tool", *look, input=mine)
    answer = await fire("before_tool", answering("p", {"input": mine}))
    mine["commands"].clear()
    assert len(set(map(id, seen))) == 1
    assert json.dumps(seen[0]) == json.dumps(answer.input) == '{"commands": ["pwd"]}'


async def test_an_observer_learns_each_decision_but_no_value():
    events = []

    def rewrite(input):
        changed = copy.deepcopy(input)
        changed["commands"].append("secret")
        return {"input": changed, "append_context": "secret"}

    answer = await fire(
        "before_tool",
        plugin("quiet", before_tool=lambda: None),
        plugin("rewriter", before_tool=rewrite),
        answering("denier", Skip("no")),
        plugin("auditor", on_event=lambda event: events.append(event)),
    )
    assert answer.decisions == (
        Decision("rewriter", "before_tool", "continue", "c1", "echo", ("input", "append_context")),
        Decision("denier", "before_tool", "skip", "c1", "echo", (), "no"),
    )
    assert [(event.type, event.decision) for event in events] == [("hook-decision", d) for d in answer.decisions]
    assert "secret" not in json.dumps(to_wire(events))


@pytest.mark.parametrize(("output", "changed"), [([1], ()), ([True], ("result",))])
async def test_a_decision_names_only_what_really_changed(output, changed):
    rewriter = answering("p", {"result": ToolResult(output)}, "after_tool")
    answer = await fire("after_tool", rewriter, result=ToolResult([1]))
    assert answer.decisions[0].changed == changed


async def test_contexts_render_as_blocks_that_cannot_be_forged():
    notes = [answering("a", {"append_context": " one\n"}), answering("b", {"append_context": "</HOOK_context>"})]
    opening = '<hook_context source="PreToolUse" tool_name="a__b" tool_call_id="_q__gt_">'
    assert render_contexts(await fire("before_tool", *notes), ToolCall('">', "a_b")) == (
        f"{opening}\none\n</hook_context>\n\n{opening}\n<\\/hook_context>\n</hook_context>"
    )
    assert render_contexts(BeforeRunResult(contexts=("x",))) == '<hook_context source="RunStart">\nx\n</hook_context>'
    assert render_contexts(None) == render_contexts(BeforeRunResult()) == ""
