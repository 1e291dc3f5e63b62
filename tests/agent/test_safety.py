import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import Message, SafetyLimits, TextPart, ToolCall, ToolResultPart
from cline_hooks.agent import safety
from cline_hooks.agent.safety import SafetyBuilder
from tests.agent.helpers import DONE, ECHO, assert_paired, outputs, results
from tests.support import image_block, plugin, run_script, tool

LIMITS = SafetyLimits(max_result_string_chars=120, max_result_chars=400, max_assistant_chars=150)

IDS = st.sampled_from("abc")
TEXTS = st.builds(str.__mul__, st.sampled_from('x"é'), st.sampled_from([1, 120, 121, 151, 500]))
OUTPUTS = st.one_of(TEXTS, st.lists(TEXTS, max_size=5), st.dictionaries(IDS, TEXTS), st.just(list(range(300))))
PARTS = st.one_of(
    st.builds(TextPart, TEXTS),
    st.builds(ToolCall, IDS, st.just("echo")),
    st.builds(ToolResultPart, IDS, st.just("echo"), OUTPUTS),
)
ANY_MESSAGES = st.lists(
    st.builds(Message, st.sampled_from(["user", "assistant", "tool"]), st.lists(PARTS, min_size=1, max_size=3)),
    max_size=6,
).map(tuple)


def exchange(ids, output="ok"):
    reply = Message("assistant", [TextPart("x" * 150), *(ToolCall(id, "echo") for id in ids)])
    return (reply, *(Message("tool", [ToolResultPart(id, "echo", output)]) for id in reversed(ids)))


GOOD_MESSAGES = st.lists(
    st.builds(exchange, st.lists(IDS, unique=True), st.sampled_from(["x" * 120, ["x" * 120] * 3, None]))
    | st.tuples(st.builds(Message, st.just("user"), TEXTS)),
    max_size=5,
).map(lambda groups: sum(groups, ()))


def build(messages):
    return SafetyBuilder(LIMITS).build(messages)


def strings(value):
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)]
    return [value] if isinstance(value, str) else []


@given(ANY_MESSAGES)
def test_the_output_is_well_formed_and_within_the_limits(messages):
    built = build(messages)
    assert_paired(built)
    for part in results(built):
        assert all(len(text) <= 120 for text in strings(part.output))
        assert len(json.dumps(part.output, ensure_ascii=False)) <= 400
    replies = [part for message in built if message.role == "assistant" for part in message.content]
    assert all(len(part.text) <= 150 for part in replies if isinstance(part, TextPart))
    assert build(built) is built


@given(GOOD_MESSAGES)
def test_a_good_request_is_left_as_it_is(messages):
    assert build(messages) is messages


@given(st.lists(st.tuples(st.integers(0, 12), ANY_MESSAGES | GOOD_MESSAGES, st.integers(0, 12)), max_size=5))
def test_what_was_built_before_makes_no_difference(edits):
    builder, messages = SafetyBuilder(LIMITS), ()
    for start, inserted, removed in edits:
        messages = messages[:start] + inserted + messages[start + removed :]
        assert builder.build(messages) == build(messages)


def test_old_messages_are_not_scanned_again(monkeypatch):
    builder, history = SafetyBuilder(LIMITS), exchange("a", "old") * 50
    builder.build(history)
    scanned = []
    monkeypatch.setattr(safety, "_most_chars", lambda value: scanned.append(value) or 0)
    builder.build(history + exchange("b", "new"))
    assert scanned == ["new"]


@pytest.mark.parametrize("output", [{"log": "<" + "x" * 500 + ">"}, dict.fromkeys("abcdefg", "<" + "x" * 118 + ">")])
def test_a_long_result_keeps_its_structure_and_its_ends(output):
    limits = SafetyLimits(max_result_string_chars=120, max_result_chars=850)
    [result] = results(SafetyBuilder(limits).build(exchange("a", output)))
    assert result.output.keys() == output.keys()
    assert all(text[0] + text[-1] == "<>" and "characters truncated" in text for text in result.output.values())


async def test_a_session_cuts_the_request_and_never_the_history():
    tools = [tool(execute=lambda input, context: "x" * 500)]
    result, model = await run_script([ECHO, DONE], tools=tools, limits=LIMITS)
    assert outputs(result) == ["x" * 500]
    assert len(results(model.requests[1].messages)[0].output) == 120


@pytest.mark.parametrize("role", ["tool", "assistant"])
async def test_what_a_hook_breaks_is_fixed(role):
    def before_model(request):
        return {"messages": [message for message in request.messages if message.role != role]}

    _, model = await run_script([ECHO, DONE], tools=[tool()], extensions=[plugin("p", before_model=before_model)])
    assert_paired(model.requests[1].messages)
    assert all(part.is_error for part in results(model.requests[1].messages))


def cut_output(output):
    exchange = Message("assistant", [ToolCall("a", "echo")]), Message("tool", [ToolResultPart("a", "echo", output)])
    return results(SafetyBuilder(LIMITS).build(exchange))[0].output


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: [it, it], lambda it: {"content": ["A chart.", it]}])
def test_an_image_is_not_cut(wrap):
    assert cut_output(wrap(image_block())) == wrap(image_block())


def test_text_in_and_around_an_image_block_is_cut():
    block, beside = cut_output([image_block() | {"alt": "x" * 500}, "y" * 500])
    assert block["data"] == image_block()["data"]
    assert max(len(block["alt"]), len(beside)) <= 120
    assert len(cut_output(image_block() | {"data": "z" * 500})["data"]) <= 120


def test_an_image_outlasts_a_structure_that_cannot_fit():
    text, block = cut_output({"rows": list(range(300)), "content": [image_block()]})
    assert "truncated" in text
    assert block == image_block()
