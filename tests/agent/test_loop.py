import json

import pytest

from cline_hooks import (
    Event,
    Finish,
    HookError,
    ImagePart,
    Message,
    MessageBuilder,
    ModelError,
    ReasoningDelta,
    ReasoningPart,
    Rule,
    TextDelta,
    TextPart,
    ToolCall,
    ToolPolicy,
    Usage,
    from_wire,
    to_wire,
)
from tests.agent.helpers import DONE, ECHO, assert_paired, open_session, recording
from tests.support import plugin, run_script, tool


class Chunks:
    def __init__(self, *chunks):
        self.chunks = chunks

    async def stream(self, request):
        for chunk in self.chunks:
            yield chunk


async def test_events_come_in_order_with_their_subjects():
    events = []
    turns = [{"reasoning": "Hm.", "text": ["A", "B"], "usage": {"inputTokens": 1}, **ECHO}, DONE]
    result, _ = await run_script(turns, tools=[tool()], on_event=events.append)
    subjects = [(event.type, *sorted(to_wire(event).keys() - {"type", "snapshot"})) for event in events]
    assert subjects == [
        ("run-started",),
        ("message-added", "message"),
        ("turn-started",),
        ("assistant-reasoning-delta", "text"),
        ("assistant-text-delta", "text"),
        ("assistant-text-delta", "text"),
        ("usage-updated", "usage"),
        ("message-added", "message"),
        ("assistant-message", "finishReason", "message"),
        ("tool-started", "toolCall"),
        ("tool-finished", "message", "toolCall"),
        ("message-added", "message"),
        ("turn-finished",),
        ("turn-started",),
        ("assistant-text-delta", "text"),
        ("message-added", "message"),
        ("assistant-message", "finishReason", "message"),
        ("turn-finished",),
        ("run-finished", "result"),
    ]
    assert tuple(event.message for event in events if event.type == "message-added") == result.messages
    assert [from_wire(json.loads(json.dumps(to_wire(event))), Event) for event in events] == events
    pending = {event.type: event.snapshot.pending_tool_calls for event in events}
    assert (pending["tool-started"], pending["turn-finished"]) == (("call_1_1",), ())
    assert [event.snapshot.status for event in events[-2:]] == ["running", "completed"]


async def test_usage_adds_up_within_a_run():
    usage, events = {"usage": {"inputTokens": 10, "outputTokens": 1}}, []
    async with open_session([ECHO | usage, DONE | usage, DONE | usage], on_event=events.append) as session:
        first, second = await session.run("go"), await session.run("again")
    assert (first.usage, second.usage) == (Usage(20, 2), Usage(10, 1))
    assert [event.usage.input_tokens for event in events if event.type == "usage-updated"] == [10, 20, 10]


async def test_before_run_sees_the_conversation_and_the_prompt():
    seen, prompt = [], Message("user", [TextPart("Look."), ImagePart("AAAA", "image/png")])
    spy = plugin("spy", before_run=lambda snapshot: seen.extend(snapshot.messages))
    earlier = [{"role": "user", "content": "Hi."}, Message("assistant", "Hello.")]
    async with open_session([DONE], extensions=[spy], initial_messages=earlier) as session:
        result = await session.run(prompt)
    assert seen == [Message("user", "Hi."), earlier[1], prompt]
    assert result.messages == (*seen, Message("assistant", "Done."))


async def test_deltas_become_parts_and_calls_get_ids_of_their_own():
    call = ToolCall("same", "echo")
    thinking = [ReasoningDelta("a"), ReasoningDelta("b", "seal"), ReasoningDelta("c")]
    model = Chunks(*thinking, TextDelta("d"), TextDelta("e"), call, call, ToolCall("", "echo"), Finish("tool-calls"))
    async with open_session(model, tools=[tool(completes_run=True)]) as session:
        result = await session.run("go")
    assert result.messages[1].content[:4] == (ReasoningPart("ab", "seal"), ReasoningPart("c"), TextPart("de"), call)
    assert (len(result.messages), result.output_text) == (5, "{}")
    assert_paired(result.messages)


@pytest.mark.parametrize(
    ("ending", "problem"), [([], "cut off"), ([Finish("error")], "gave up"), (["text"], "yielded a str")]
)
async def test_a_broken_reply_fails_the_run_and_runs_no_tool(ending, problem):
    ran, events = [], []
    model = Chunks(ToolCall("1", "echo"), *ending)
    async with open_session(model, tools=[recording(ran)], on_event=events.append) as session:
        result = await session.run("go")
    assert (ran, result.status, events[-1].type, len(result.messages)) == ([], "failed", "run-failed", 1)
    assert isinstance(result.error, ModelError) and problem in str(result.error)


async def test_a_model_may_be_a_plain_generator():
    class Plain:
        def stream(self, request):
            yield from (TextDelta("Hi."), Finish("stop"))

    async with open_session(Plain()) as session:
        assert (await session.run("go")).output_text == "Hi."


async def test_a_model_that_does_not_yield_is_told_so():
    class Mute:
        async def stream(self, request):
            pass

    async with open_session(Mute()) as session:
        assert "must yield its chunks" in str((await session.run("go")).error)


async def test_a_reply_that_was_cut_short_gives_a_notice():
    events = []
    result, _ = await run_script([{"text": "Once", "finishReason": "max-tokens"}], on_event=events.append)
    assert result.output_text == "Once"
    assert ["max-tokens" in event.text for event in events if event.type == "status-notice"] == [True]


@pytest.mark.parametrize(("limit", "status"), [(1, "failed"), (2, "completed")])
async def test_max_iterations_counts_requests(limit, status):
    result, model = await run_script([ECHO, DONE], tools=[tool()], max_iterations=limit)
    assert (result.status, result.iterations, len(model.requests)) == (status, limit, limit)


async def test_rules_follow_the_system_prompt_and_are_rendered_once_a_run():
    async def count():
        return f"Run {next(runs)}."

    def setup(api, ctx):
        api.register_rule(Rule("count", count))
        api.register_rule(Rule("echo", "Echo.", when_tool_available="echo"))
        api.register_rule(Rule("off", "Off.", when_tool_available="off"))

    runs, prompts = iter([1, 2]), []
    rules = plugin(
        "rules", ["rules", "hooks"], setup, before_model=lambda request: prompts.append(request.system_prompt)
    )
    config = {"tools": [tool(), tool("off")], "tool_policies": {"off": ToolPolicy(enabled=False)}}
    async with open_session([ECHO, DONE, DONE], system_prompt="Be brief.", extensions=[rules], **config) as session:
        await session.run("go")
        await session.run("again")
    assert prompts == [f"Be brief.\n\nRun {number}.\n\nEcho." for number in (1, 1, 2)]


def builder(name, build, **manifest):
    def setup(api, ctx):
        api.register_message_builder(MessageBuilder(name, build))

    return plugin(name, ["messageBuilders"], setup, **manifest)


async def test_hooks_then_builders_change_the_request_and_never_the_history():
    def add(text):
        return lambda messages: [*messages, Message("user", text)]

    hook = plugin("hook", before_model=lambda request: {"messages": add("hook")(request.messages)})
    result, model = await run_script(
        [DONE], extensions=[builder("b", add("b"), after=["a"]), builder("a", add("a")), hook]
    )
    assert [message.text for message in model.requests[0].messages] == ["go", "hook", "a", "b"]
    assert [message.text for message in result.messages] == ["go", "Done."]


@pytest.mark.parametrize(
    "broken",
    [
        builder("broken", lambda messages: None),
        builder("broken", lambda messages: 1 / 0),
        plugin("broken", ["rules"], lambda api, ctx: api.register_rule(Rule("rule", lambda: 1 / 0))),
    ],
)
async def test_a_failing_rule_or_builder_fails_the_run(broken):
    result, model = await run_script([DONE], extensions=[broken])
    assert isinstance(result.error, HookError) and not model.requests
    assert [(decision.plugin, decision.verdict) for decision in result.decisions] == [("broken", "error")]
