import pytest

from cline_hooks import (
    ImagePart,
    Message,
    ModelRequest,
    ReasoningDelta,
    ReasoningPart,
    TextPart,
    Tool,
    ToolCall,
    ToolResultPart,
)
from tests.support import image_block

from .asking import ask, ask_in_vain, body_sent
from .formats import Messages


@pytest.fixture
def wire():
    return Messages


async def test_a_bare_request(server, model):
    assert await body_sent(server, model) == {
        "model": "small",
        "max_tokens": 32_000,
        "cache_control": {"type": "ephemeral"},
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


STALE = (
    "messages.{}.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
)


def thinking_turns(*signatures):
    replies = [Message("assistant", [ReasoningPart("Hm", each), TextPart("So.")]) for each in signatures]
    return [Message("user", "Go"), *(message for reply in replies for message in (reply, Message("user", "And?")))]


def signatures_in(body):
    return [block["signature"] for message in body["messages"] for block in message["content"] if "signature" in block]


@pytest.mark.parametrize(("place", "kept"), [(1, []), (3, ["a"]), (5, ["a", "b"]), (99, [])])
async def test_stale_thinking_is_left_out_from_then_on_and_the_rest_is_kept(server, model, place, kept):
    server.add_refusal(STALE.format(place))
    assert signatures_in(await body_sent(server, model, *thinking_turns(*"abc"))) == kept
    assert signatures_in(await body_sent(server, model, *thinking_turns(*"abcd"))) == [*kept, "d"]
    assert len(server.requests) == 3


async def test_a_change_that_did_not_help_is_forgotten(server, model):
    server.add_refusal(STALE.format(1))
    server.add_refusal(STALE.format(1))
    await ask_in_vain(model, "HTTP 400.*Invalid `signature`", ModelRequest(messages=thinking_turns("a")))
    assert signatures_in(await body_sent(server, model, *thinking_turns("a"))) == ["a"]


async def test_what_another_api_has_sealed_is_not_sent(server, model):
    assert signatures_in(await body_sent(server, model, *thinking_turns('{"model": "small"}'))) == []


async def test_caching_can_be_changed_or_turned_off(server, connect):
    hour = {"type": "ephemeral", "ttl": "1h"}
    assert (await body_sent(server, connect(options={"cache_control": hour})))["cache_control"] == hour
    assert "cache_control" not in await body_sent(server, connect(options={"cache_control": None}))


async def test_our_own_defaults_give_way_to_a_server_that_refuses_them(server, model):
    server.add_refusal("cache_control: Extra inputs are not permitted")
    server.add_refusal("max_tokens: 32000 > 16384, which is the most for this model")
    for _ in range(2):
        body = await body_sent(server, model)
        assert (body["max_tokens"], "cache_control" in body) == (8192, False)
    assert len(server.requests) == 4


async def test_an_image_goes_in_its_result_unless_that_is_an_error(server, model):
    calls = Message("assistant", [ToolCall("a", "shoot"), ToolCall("b", "shoot")])
    shot = {"content": ["A chart.", image_block()]}
    answers = Message("tool", [ToolResultPart("a", "shoot", shot, is_error=True), ToolResultPart("b", "shoot", shot)])
    failed, fine, loose = (await body_sent(server, model, Message("user", "Go"), calls, answers))["messages"][2][
        "content"
    ]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": image_block()["data"]}}
    assert fine["content"] == [{"type": "text", "text": failed["content"]}, image]
    assert loose == image
    assert "A chart." in failed["content"]
    assert len(failed["content"]) < 200
