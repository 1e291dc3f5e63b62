import pytest

from cline_hooks import ImagePart, Message, ReasoningDelta, ReasoningPart, TextPart, Tool, ToolCall, ToolResultPart

from .asking import ask, body_sent
from .formats import Messages


@pytest.fixture
def wire():
    return Messages


async def test_a_bare_request(server, model):
    assert await body_sent(server, model) == {
        "model": "small",
        "max_tokens": 8192,
        "stream": True,
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}],
    }


async def test_system_prompt_and_tools(server, model):
    body = await body_sent(server, model, system_prompt="Be brief.", tools=[Tool("now", "The time.", {}, print)])
    assert body["system"] == "Be brief."
    assert body["tools"] == [{"name": "now", "description": "The time.", "input_schema": {"type": "object"}}]


async def test_results_context_and_the_next_prompt_make_one_turn(server, model):
    body = await body_sent(
        server,
        model,
        Message("user", "Go"),
        Message("assistant", [TextPart("\n"), ToolCall("a", "read", {"n": 1}), ToolCall("b", "read", "{oops")]),
        Message("tool", [ToolResultPart("a", "read", ""), TextPart("A note")]),
        Message("tool", [ToolResultPart("b", "read", {"error": "No"}, is_error=True)]),
        Message("user", "Context"),
        Message("assistant", []),
        Message("assistant", [ReasoningPart("Hm", "seal"), TextPart("")]),
        Message("user", "Next"),
    )
    _, calls, results = body["messages"]
    assert calls["content"] == [
        {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1}},
        {"type": "tool_use", "id": "b", "name": "read", "input": {"invalid_input": "{oops"}},
    ]
    assert results["role"] == "user"
    assert results["content"] == [
        {"type": "tool_result", "tool_use_id": "a", "content": "(no output)", "is_error": False},
        {"type": "tool_result", "tool_use_id": "b", "content": '{"error": "No"}', "is_error": True},
        *({"type": "text", "text": text} for text in ["A note", "Context", "Next"]),
    ]


@pytest.mark.parametrize(
    ("image", "source"),
    [
        (ImagePart("AAAA", "image/gif"), {"type": "base64", "media_type": "image/gif", "data": "AAAA"}),
        (ImagePart("/9j/AAAA"), {"type": "base64", "media_type": "image/jpeg", "data": "/9j/AAAA"}),
        (ImagePart("data:image/webp;base64,AAAA"), {"type": "base64", "media_type": "image/webp", "data": "AAAA"}),
        (ImagePart("https://example.com/a.png"), {"type": "url", "url": "https://example.com/a.png"}),
    ],
)
async def test_images(server, model, image, source):
    body = await body_sent(server, model, Message("user", [image]))
    assert body["messages"][0]["content"] == [{"type": "image", "source": source}]


async def test_signed_and_redacted_reasoning_go_back_as_they_came(server, model):
    start, *rest = Messages.reply(["So."])
    thinking = Messages.block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hm"},
        {"type": "signature_delta", "signature": "seal"},
    )
    server.replies.append([start, *thinking, *Messages.block(1, {"type": "redacted_thinking", "data": "xyz"}), *rest])
    thought, seal, redacted, *_ = await ask(model)
    assert (thought, seal) == (ReasoningDelta("Hm"), ReasoningDelta("", "seal"))

    parts = [ReasoningPart("Hm", "seal"), ReasoningPart("", redacted.signature), ReasoningPart("Unsigned")]
    body = await body_sent(server, model, Message("user", "Go"), Message("assistant", [*parts, TextPart("So.")]))
    assert body["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "Hm", "signature": "seal"},
        {"type": "redacted_thinking", "data": "xyz"},
        {"type": "text", "text": "So."},
    ]


async def test_a_call_that_comes_whole_and_one_that_the_server_runs_itself(server, model):
    start, *rest = Messages.reply(finish="tools")
    whole = Messages.block(1, {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1}})
    search = {"type": "server_tool_use", "id": "b", "name": "web_search", "input": {}}
    theirs = Messages.block(2, search, {"type": "input_json_delta", "partial_json": '{"query": "x"}'})
    server.replies.append([start, *whole, *theirs, *rest])
    _, *calls, _ = await ask(model)
    assert calls == [ToolCall("a", "read", {"n": 1})]
