"""Reading a reply, whole or broken, in both formats."""

import json
import socket
import traceback

import pytest

from cline_hooks import Finish, Message, ModelRequest, TextDelta, ToolCall, ToolResultPart, Usage
from tests.support import image_block

from .asking import ask, ask_in_vain, body_sent
from .server import HANG_UP, Plain

KEY = "sk-not-a-real-key"
USAGE = Usage(input_tokens=10, output_tokens=7, cache_read_tokens=3, cache_write_tokens=2)


@pytest.mark.parametrize("anyio_backend", ["trio", "asyncio"], indirect=True)
async def test_text_comes_in_deltas_and_usage_once(server, model):
    server.add_reply(["Grüß ", "dich\u2028!"])
    assert await ask(model) == [TextDelta("Grüß "), TextDelta("dich\u2028!"), USAGE, Finish("stop")]


@pytest.mark.parametrize("finish", ["tools", "stop"])
async def test_several_calls_are_put_together_from_pieces(server, model, finish):
    calls = [("a", "read", ['{"pa', 'th": "x', '.txt"}']), ("b", "read", ['{"path": "y"}']), ("c", "now", [])]
    server.add_reply(["Looking."], calls, finish)
    assert await ask(model) == [
        TextDelta("Looking."),
        USAGE,
        ToolCall("a", "read", {"path": "x.txt"}),
        ToolCall("b", "read", {"path": "y"}),
        ToolCall("c", "now", {}),
        Finish("tool-calls"),
    ]


@pytest.mark.parametrize("arguments", ["{'path': 1}", '{"a": NaN}', '{"a": 1e999}', '{"a": 1, "a": 2}', "{}{}"])
async def test_arguments_that_are_not_json_stay_text(server, model, arguments):
    server.add_reply(calls=[("a", "read", [arguments])], finish="tools")
    assert await ask(model) == [USAGE, ToolCall("a", "read", arguments), Finish("tool-calls")]


async def test_calls_without_ids_get_distinct_ones(server, model):
    server.add_reply(calls=[(None, "now", ["{}"])] * 2, finish="tools")
    _, first, second, _ = await ask(model)
    assert first.tool_call_id
    assert first.tool_call_id != second.tool_call_id


@pytest.mark.parametrize(("finish", "reason"), [("length", "max-tokens"), ("filter", "content-filter")])
async def test_text_may_end_early(server, model, finish, reason):
    server.add_reply(["Once upon"], finish=finish)
    assert await ask(model) == [TextDelta("Once upon"), USAGE, Finish(reason)]


@pytest.mark.parametrize(("finish", "problem"), [("length", "ran out of tokens"), ("filter", "content filter")])
@pytest.mark.parametrize("arguments", ['{"path": "/tm', '{"path": "/"}'])
async def test_a_call_may_not_end_early(server, model, finish, problem, arguments):
    server.add_reply(calls=[("a", "now", ["{}"]), ("b", "delete", [arguments])], finish=finish)
    chunks, _ = await ask_in_vain(model, problem)
    assert chunks == [USAGE]


@pytest.mark.parametrize(("ending", "problem"), [([], "broke off"), ([HANG_UP], "hung up"), (['{"cho'], "not JSON")])
async def test_a_cut_off_reply_yields_no_call(wire, server, model, ending, problem):
    server.replies.append(wire.reply(["On it."], [("a", "delete", ['{"path": "/"}'])], finish=None) + ending)
    chunks, _ = await ask_in_vain(model, problem)
    assert chunks == [TextDelta("On it.")]


async def test_an_error_in_the_middle_of_a_reply(wire, server, connect):
    server.replies.append([*wire.reply(["So"], finish=None), wire.error(f"Overloaded for {KEY}."), server.gate])
    chunks, _ = await ask_in_vain(connect(api_key=KEY), r"middle of its reply: Overloaded for \[key\]\. Try again")
    assert chunks == [TextDelta("So")]


@pytest.mark.parametrize(
    ("status", "fix"),
    [(400, "Check the options"), (401, "_API_KEY"), (404, "model's id"), (429, "Wait"), (503, "Try again later")],
)
async def test_a_refusal_gives_cause_and_fix_but_not_the_key(wire, server, connect, status, fix):
    server.replies.append(Plain(status, wire.error(f"No, {KEY}")))
    _, error = await ask_in_vain(connect(api_key=KEY), rf"\(HTTP {status}\): No, \[key\]\. .*{fix}")
    assert KEY not in "".join(traceback.format_exception(error))


async def test_a_rate_limit_is_retried(wire, server, connect):
    server.replies += [Plain(429, wire.error("Slow down")), wire.reply(["Hi"])]
    assert TextDelta("Hi") in await ask(connect(max_retries=1))


async def test_an_answer_that_is_no_stream(server, model):
    server.replies.append(Plain(200, {"welcome": True}))
    await ask_in_vain(model, "did not answer with a stream.*Check the base URL")


async def test_a_server_that_is_not_running(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        model = connect(base_url=f"http://ada:hunter2@{address}")
        _, error = await ask_in_vain(model, f"at http://{address} could not be reached.*server is running")
    assert "hunter2" not in str(error)


async def test_a_server_that_falls_silent(server, connect):
    server.replies.append([server.gate])
    await ask_in_vain(connect(timeout=0.05), "did not answer in time")


async def test_an_unanswered_call_is_refused(model):
    messages = [Message("user", "Go"), Message("assistant", [ToolCall("a", "now")]), Message("user", "Well?")]
    await ask_in_vain(model, "HTTP 400.*a tool call has no result", ModelRequest(messages=messages))


@pytest.mark.parametrize("finish", ["eos", "eos_token", "end", "stop_sequence", "STOP"])
async def test_other_words_for_a_normal_end(server, model, finish):
    server.add_reply(["Hi"], finish=finish)
    assert (await ask(model))[-1] == Finish("stop")


@pytest.mark.parametrize("finish", ["network_error", "pause_turn", "never_seen_before"])
async def test_any_other_finish_reason_is_a_failure_whose_tokens_count(server, model, finish):
    server.add_reply(["So"], [("a", "now", ["{}"])], finish)
    chunks, _ = await ask_in_vain(model, f'broke off its reply: the finish reason is "{finish}". Try again')
    assert chunks == [TextDelta("So"), USAGE]


@pytest.mark.parametrize("wrap", [str, lambda said: {"message": said}, lambda said: json.dumps([{"error": said}])])
@pytest.mark.parametrize("deliver", [lambda error: Plain(400, error), lambda error: [error]], ids=["at-once", "midway"])
async def test_a_gateway_shows_the_cause_behind_its_own_message(server, connect, wrap, deliver):
    metadata = {"provider_name": "Upstream", "raw": wrap(f"No credit on {KEY}")}
    server.replies.append(deliver({"error": {"message": "It failed", "metadata": metadata}}))
    await ask_in_vain(connect(api_key=KEY), r": It failed: Upstream: No credit on \[key\]\. ")


@pytest.mark.parametrize(("status", "said"), [(400, "The image is too wide"), (413, "Too large"), (500, "No vision")])
async def test_a_refused_image_does_not_end_the_conversation(server, model, caplog, status, said):
    shot = Message("tool", [ToolResultPart("a", "shoot", ["A chart.", image_block()])])
    history = Message("user", "Go"), Message("assistant", [ToolCall("a", "shoot")]), shot
    server.add_refusal(said, status)
    for _ in range(2):
        sent = str(await body_sent(server, model, *history))
        assert "A chart." in sent
        assert "images are left out" in sent
        assert "iVBOR" not in sent
    assert len(server.requests) == 3
    assert "refused a tool's image" in caplog.text
