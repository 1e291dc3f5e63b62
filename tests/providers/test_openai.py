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

from .asking import ask, ask_in_vain, body_sent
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
