import json
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import (
    Decision,
    Event,
    ImagePart,
    Message,
    ModelRequest,
    ReasoningPart,
    RunResult,
    Snapshot,
    TextPart,
    Tool,
    ToolCall,
    ToolPolicy,
    ToolResult,
    ToolResultPart,
    Usage,
    WireError,
    from_wire,
    to_wire,
)


def maybe(strategy):
    return st.none() | strategy


def few(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


TEXT = st.text(max_size=4)
COUNT = st.integers(0, 9)
KEYS = st.sampled_from(["file_path", "userName", "type", "tool_call_id", ""])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=4)
OBJECTS = st.dictionaries(KEYS, JSON, max_size=2)
CALLS = st.builds(ToolCall, TEXT, TEXT, JSON)
PARTS = st.one_of(
    st.builds(TextPart, TEXT),
    st.builds(ReasoningPart, TEXT, maybe(TEXT)),
    st.builds(ImagePart, TEXT, maybe(TEXT)),
    st.builds(ToolResultPart, TEXT, TEXT, JSON, st.booleans()),
    CALLS,
)
MESSAGES = st.builds(Message, st.sampled_from(["user", "assistant", "tool"]), few(PARTS), maybe(TEXT), maybe(COUNT))
USAGE = st.builds(Usage, COUNT, COUNT, COUNT, COUNT)
TOOLS = st.builds(Tool, TEXT, TEXT, OBJECTS, st.just(print), st.booleans(), st.sampled_from([None, 30, 0.5]))
SNAPSHOTS = st.builds(Snapshot, TEXT, TEXT, maybe(TEXT), messages=few(MESSAGES), pending_tool_calls=few(TEXT))
DECISIONS = st.builds(Decision, TEXT, TEXT, st.just("skip"), maybe(TEXT), maybe(TEXT), few(TEXT), maybe(TEXT))
RESULTS = st.builds(
    RunResult, messages=few(MESSAGES), usage=USAGE, error=maybe(st.builds(ValueError, TEXT)), decisions=few(DECISIONS)
)
EVENTS = st.builds(
    Event,
    st.sampled_from(typing.get_args(typing.get_type_hints(Event)["type"])),
    SNAPSHOTS,
    maybe(TEXT),
    maybe(MESSAGES),
    maybe(CALLS),
    JSON,
    result=maybe(RESULTS),
    decision=maybe(DECISIONS),
)
OTHERS = st.one_of(
    st.builds(ModelRequest, TEXT, few(MESSAGES), few(TOOLS), OBJECTS),
    st.builds(ToolResult, JSON, st.booleans()),
    st.builds(ToolPolicy, maybe(st.booleans()), maybe(st.booleans())),
)


@pytest.mark.parametrize("objects", [MESSAGES, EVENTS, OTHERS], ids=["messages", "events", "others"])
@given(data=st.data())
def test_round_trip(objects, data):
    original = data.draw(objects)
    text = json.dumps(to_wire(original))
    back = from_wire(json.loads(text), type(original))
    assert back == original
    assert json.dumps(to_wire(back)) == text


@given(st.sampled_from([Message, Event, ModelRequest, RunResult, list[Message]]), st.data())
def test_any_json_is_read_or_raises_a_wire_error(cls, data):
    keys = st.sampled_from(["role", "content", "type", "messages", "tools", "snapshot", "error", "usage", "text"])
    leaves = SCALARS | st.sampled_from(["user", "text", "run-started"])
    value = data.draw(st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=5))
    try:
        read = from_wire(value, cls)
    except WireError as error:
        assert str(error)
    else:
        assert from_wire(to_wire(read), cls) == read


def test_our_keys_are_camel_case_and_a_tools_are_left_alone():
    mine = {"file_path": [{"userName": 1}]}
    parts = [ImagePart("x", "image/png"), ToolCall("c", "t", mine), ToolResultPart("c", "t", mine)]
    wire = to_wire(Message("tool", parts))
    assert wire == {
        "role": "tool",
        "content": [
            {"type": "image", "image": "x", "mediaType": "image/png"},
            {"type": "tool-call", "toolCallId": "c", "toolName": "t", "input": mine},
            {"type": "tool-result", "toolCallId": "c", "toolName": "t", "output": mine, "isError": False},
        ],
    }
    assert from_wire(wire, Message).tool_calls[0].input == mine
    assert type(wire["content"][1]["input"]["file_path"]) is list


def test_the_keys_of_a_request_and_a_snapshot():
    assert " ".join(to_wire(ModelRequest())) == "systemPrompt messages tools options"
    assert " ".join(to_wire(Snapshot())) == (
        "sessionId agentId parentAgentId runId status iteration messages pendingToolCalls usage"
    )


@pytest.mark.parametrize(
    ("data", "cls", "phrase"),
    [
        ({"role": "user"}, Message, "missing @ $.content"),
        ({"role": "usr", "content": "x"}, Message, 'Did you mean "user"? @ $.role'),
        ({"role": "user", "content": [{"type": "tool_call"}]}, Message, 'Did you mean "tool-call"? @ $.content[0]'),
        ({"output": 1, "iserror": True}, ToolResult, 'Did you mean "isError"?'),
        ({"output": 1, "isError": True, "is_error": True}, ToolResult, "twice"),
        ({"output": 1, "isError": "false"}, ToolResult, "expected true or false, not str"),
        ({"inputTokens": True, "outputTokens": "1"}, Usage, "$.inputTokens; expected a whole number, not str"),
        ({"pendingToolCalls": "abc"}, Snapshot, "expected a list, not str"),
        ({}, list[Message], "expected a list, not dict"),
        (None, Message, "not null"),
    ],
)
def test_bad_data_is_reported_with_its_path(data, cls, phrase):
    with pytest.raises(WireError) as caught:
        from_wire(data, cls)
    assert phrase in str(caught.value)


def test_a_message_holds_only_parts():
    with pytest.raises(TypeError, match="from_wire"):
        Message("user", [{"type": "text", "text": "x"}])
