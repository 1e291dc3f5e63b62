import pytest

from cline_hooks import (
    Finish,
    ImagePart,
    Message,
    ReasoningDelta,
    ReasoningPart,
    TextDelta,
    TextPart,
    Tool,
    ToolCall,
    ToolResultPart,
    Usage,
)
from tests.support import image_block, plugin

from .asking import ask, ask_in_vain, body_sent, converse
from .formats import ChatCompletions

chunk = ChatCompletions.chunk


@pytest.fixture
def wire():
    return ChatCompletions


async def test_a_bare_request(server, model):
    assert await body_sent(server, model) == {
        "model": "small",
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "user", "content": "Hello"}],
    }


async def test_system_prompt_and_tools(server, model):
    body = await body_sent(server, model, system_prompt="Be brief.", tools=[Tool("now", "The time.", {}, print)])
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    function = {"name": "now", "description": "The time.", "parameters": {"type": "object", "properties": {}}}
    assert body["tools"] == [{"type": "function", "function": function}]


async def test_results_follow_their_calls_and_the_rest_is_one_message(server, model):
    body = await body_sent(
        server,
        model,
        Message("user", "Go"),
        Message("assistant", [ToolCall("a", "read", {"n": 1}), ToolCall("b", "read", "{oops"), ToolCall("c", "now")]),
        Message("tool", [ToolResultPart("a", "read", "Text"), TextPart("A note")]),
        Message("tool", [ToolResultPart("b", "read", {"error": "No"}, is_error=True)]),
        Message("tool", [ToolResultPart("c", "now", "Broken", is_error=True)]),
        Message("user", "Context"),
        Message("assistant", []),
        Message("user", "Next"),
    )
    _, assistant, *rest = body["messages"]
    assert assistant["tool_calls"][:2] == [
        {"type": "function", "id": "a", "function": {"name": "read", "arguments": '{"n": 1}'}},
        {"type": "function", "id": "b", "function": {"name": "read", "arguments": '{"invalid_input": "{oops"}'}},
    ]
    assert rest == [
        {"role": "tool", "tool_call_id": "a", "content": "Text"},
        {"role": "tool", "tool_call_id": "b", "content": '{"error": "No"}'},
        {"role": "tool", "tool_call_id": "c", "content": '{"error": "Broken"}'},
        {"role": "user", "content": "A note\n\nContext\n\nNext"},
    ]


async def test_images(server, model):
    parts = [TextPart("Compare"), ImagePart("AAAA"), ImagePart("https://example.com/a.png")]
    body = await body_sent(server, model, Message("user", parts))
    assert body["messages"][0]["content"] == [
        {"type": "text", "text": "Compare"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    ]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_goes_back_only_under_the_name_that_the_server_uses(server, model, field):
    history = Message("user", "Go"), Message("assistant", [ReasoningPart("Hm"), TextPart("So."), ImagePart("AAAA")])
    before = await body_sent(server, model, *history)
    server.replies.append([chunk(**{field: "Hm"}), chunk("stop")])
    assert ReasoningDelta("Hm") in await ask(model)
    after = await body_sent(server, model, *history)
    assert before["messages"][1] == {"role": "assistant", "content": "So."}
    assert after["messages"][1] == {"role": "assistant", "content": "So.", field: "Hm"}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([(0, "a", '{"n"'), (1, "b", '{"n"'), (0, None, ": 1}"), (1, None, ": 2}")], id="interleaved"),
        pytest.param([(0, "a", '{"n"'), (0, "a", ": 1}"), (0, "b", '{"n": 2}')], id="one-index"),
        pytest.param([(None, "a", {"n": 1}), (None, "b", {"n": 2})], id="no-index-and-parsed"),
    ],
)
async def test_the_ways_in_which_servers_stream_two_calls(server, model, pieces):
    calls = [{"index": i, "id": id, "function": {"name": "read", "arguments": text}} for i, id, text in pieces]
    server.replies.append([*(chunk(tool_calls=[call]) for call in calls), chunk("tool_calls")])
    _, *calls, _ = await ask(model)
    assert calls == [ToolCall("a", "read", {"n": 1}), ToolCall("b", "read", {"n": 2})]


async def test_a_refusal_is_text_and_usage_is_optional(server, model):
    server.replies.append([chunk(refusal="I cannot."), chunk("stop")])
    assert await ask(model) == [TextDelta("I cannot."), Usage(), Finish("stop")]


@pytest.mark.parametrize("reason", ["error", "abort"])
async def test_a_finish_reason_that_reports_a_failure(server, model, reason):
    server.replies.append([*ChatCompletions.reply(calls=[("a", "now", ["{}"])], finish=None), chunk(reason)])
    chunks, _ = await ask_in_vain(model, "broke off")
    assert chunks == []


SIGNED = {"google": {"thought_signature": "c2ln"}}
UNSIGNED = [Message("user", "Go"), Message("assistant", [ToolCall("a", "echo")])]
UNSIGNED.append(Message("tool", [ToolResultPart("a", "echo", "ok")]))


def add_a_turn_with_extras(server):
    thought = {"type": "reasoning.text", "index": 0}
    call = {"function": {"name": "echo", "arguments": "{}"}}
    server.replies.append(
        [
            chunk(reasoning_content="H", reasoning_details=[thought | {"text": "H", "signature": None}]),
            chunk(reasoning_content="m", reasoning_details=[thought | {"text": "m"}]),
            chunk(reasoning_details=[thought | {"signature": "s"}, {"type": "reasoning.encrypted", "data": "x"}]),
            chunk(content="Looking.", reasoning_details=[{"type": "reasoning.encrypted", "data": "y"}]),
            chunk(tool_calls=[call | {"index": 0, "extra_content": SIGNED}, call | {"index": 1, "id": "b"}]),
            chunk("tool_calls"),
        ]
    )
    server.add_reply(["Done."])


def reword(assistant_message):
    return {"message": "Reworded."}


def rebuild_calls(assistant_message):
    parts = [
        ToolCall(p.tool_call_id, "echo", {"n": 1}) if p.type == "tool-call" else p for p in assistant_message.content
    ]
    return {"message": Message("assistant", parts)}


@pytest.mark.parametrize("after_model", [lambda: None, reword, rebuild_calls])
async def test_what_a_server_adds_to_a_reply_goes_back_even_when_resumed(server, connect, after_model):
    add_a_turn_with_extras(server)
    rewriter = plugin("rewriter", after_model=after_model, before_tool=lambda: {"input": {"n": 2}})
    history = await converse(connect(), extensions=[rewriter])
    turn = server.requests[-1].body["messages"][1]
    assert turn["reasoning_content"] == "Hm"
    assert turn["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "Hm", "signature": "s"},
        {"type": "reasoning.encrypted", "data": "x"},
        {"type": "reasoning.encrypted", "data": "y"},
    ]
    assert [call.get("extra_content") for call in turn["tool_calls"]] == [SIGNED, None]
    assert (await body_sent(server, connect(), *history))["messages"][1] == turn


async def test_it_goes_neither_to_another_model_nor_to_a_server_that_refuses_it(server, connect):
    add_a_turn_with_extras(server)
    history = await converse(connect())
    server.add_refusal("The property 'reasoning_content' is unsupported")
    for model in connect(), connect(id="other"):
        turn = (await body_sent(server, model, *history))["messages"][1]
        assert turn.keys() == {"role", "content", "tool_calls"}
        assert "extra_content" not in turn["tool_calls"][0]


async def test_a_history_from_elsewhere_gets_the_fields_that_the_server_demands(server, model):
    server.add_refusal("Missing `reasoning_content` field in the assistant message")
    server.add_refusal("Function call is missing a thought_signature")
    turn = (await body_sent(server, model, *UNSIGNED))["messages"][1]
    assert turn["reasoning_content"] == ""
    assert turn["tool_calls"][0]["extra_content"]["google"] == {"thought_signature": "skip_thought_signature_validator"}


async def test_images_follow_all_the_results_in_a_user_message(server, model):
    calls = Message("assistant", [ToolCall("a", "shoot"), ToolCall("b", "now")])
    answers = Message("tool", [ToolResultPart("a", "shoot", image_block()), ToolResultPart("b", "now", "Noon")])
    body = await body_sent(server, model, Message("user", "Go"), calls, answers, Message("user", "Context"))
    shot, _, user = body["messages"][2:]
    assert len(shot["content"]) < 100
    assert user["content"] == [
        {"type": "text", "text": "The images in the result of the tool call a:"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image_block()['data']}"}},
        {"type": "text", "text": "Context"},
    ]
