"""OpenAI's Responses API, which a model moves to when Chat Completions refuses its tools."""

import pytest

from cline_hooks import Finish, Message, TextDelta, ToolCall, ToolResultPart, Usage
from tests.support import image_block, tool

from .asking import ask, ask_in_vain, body_sent, converse
from .formats import ChatCompletions

ADVICE = "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
CALL = {"type": "function_call", "call_id": "a", "name": "echo", "arguments": '{"n": 1}'}
COUNTS = {"input_tokens": 10, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 3, "cache_write_tokens": 2}}


@pytest.fixture
def wire():
    return ChatCompletions


@pytest.fixture(autouse=True)
def advised(server):
    server.add_refusal(ADVICE)


def text(delta):
    return {"type": "response.output_text.delta", "delta": delta}


def done(item):
    return {"type": "response.output_item.done", "item": item | {"status": "completed"}}


def end(status="completed", **fields):
    return {"type": f"response.{status}", "response": {"usage": COUNTS, "error": None, **fields}}


async def test_a_tool_round_trip_keeps_reasoning_and_phase(server, connect):
    aside = done({"type": "message", "id": "msg_1", "phase": "commentary"})
    server.replies += [[done(THOUGHT), text("Looking."), aside, done(CALL), end()], [text("Done."), end()]]
    history = await converse(connect(), system_prompt="Be brief.")
    _, first, second = (request.body for request in server.requests)
    assert (first["instructions"], first["store"]) == ("Be brief.", False)
    parameters = {"type": "object", "properties": {}}
    assert first["tools"] == [
        {"type": "function", "name": "echo", "description": "The echo tool.", "parameters": parameters, "strict": False}
    ]
    assert second["input"] == [
        {"role": "user", "content": [{"type": "input_text", "text": "Go"}]},
        THOUGHT,
        {"role": "assistant", "content": "Looking.", "phase": "commentary"},
        CALL,
        {"type": "function_call_output", "call_id": "a", "output": '{"n": 1}'},
    ]

    server.add_refusal(ADVICE)
    server.add_refusal("The encrypted content for item rs_1 could not be verified.")
    server.replies.append([text("Done."), end()])
    await converse(connect(), initial_messages=history)
    resumed, retried = (request.body["input"] for request in server.requests[-2:])
    assert resumed[:5] == second["input"]
    assert THOUGHT not in retried


async def test_the_options_of_chat_completions_are_translated(server, connect):
    server.replies.append([text("Hi"), end()])
    options = {
        "max_tokens": 9,
        "reasoning_effort": "high",
        "reasoning": {"summary": "auto"},
        "verbosity": None,
        "tool_choice": {"type": "function", "function": {"name": "echo"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer"}},
    }
    assert await ask(connect(options=options)) == [TextDelta("Hi"), Usage(10, 7, 3, 2), Finish("stop")]
    body = server.requests[-1].body
    assert {key: body[key] for key in body.keys() - {"model", "input", "store", "include", "stream"}} == {
        "max_output_tokens": 9,
        "reasoning": {"effort": "high", "summary": "auto"},
        "tool_choice": {"type": "function", "name": "echo"},
        "text": {"format": {"type": "json_schema", "name": "answer"}},
    }


async def test_an_image_follows_the_results(server, model):
    server.replies.append([text("A dot."), end()])
    shot = [
        Message("assistant", [ToolCall("z", "echo")]),
        Message("tool", [ToolResultPart("z", "echo", image_block())]),
    ]
    await converse(model, initial_messages=[Message("user", "Shoot"), *shot])
    _, image, _ = server.requests[-1].body["input"][-1]["content"]
    assert (image["type"], image["image_url"]) == ("input_image", f"data:image/png;base64,{image_block()['data']}")


@pytest.mark.parametrize(
    ("ending", "problem"),
    [
        ([], "broke off"),
        ([end("failed", error={"message": "It broke"})], "broke off its reply: It broke"),
        ([{"type": "error", "message": "It broke"}], "middle of its reply: It broke"),
        ([end("incomplete", incomplete_details={"reason": "max_output_tokens"})], "ran out of tokens"),
        ([end("incomplete", incomplete_details=None)], 'finish reason is "incomplete"'),
    ],
)
async def test_an_unfinished_reply_yields_no_call(server, model, ending, problem):
    server.replies.append([done(CALL), *ending])
    chunks, _ = await ask_in_vain(model, problem)
    assert not any(isinstance(chunk, ToolCall) for chunk in chunks)


async def test_a_gateway_without_the_api_gets_tools_with_no_reasoning(server, model):
    server.add_refusal("No such route", 404)
    assert (await body_sent(server, model, tools=[tool()]))["reasoning_effort"] == "none"
    assert "reasoning_effort" not in await body_sent(server, model)


async def test_the_two_apis_do_not_pass_a_request_back_and_forth(server, model):
    server.add_refusal("No such route", 404)
    server.add_refusal(ADVICE)
    await ask_in_vain(model, "HTTP 400.*use /v1/responses")
