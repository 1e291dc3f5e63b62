import json

import pytest

from cline_hooks import (
    ConfigError,
    Finish,
    ModelError,
    ModelRequest,
    ReasoningDelta,
    ScriptedModel,
    TextDelta,
    ToolCall,
    Usage,
    WireError,
)

TURNS = [{"toolCalls": [{"name": "echo", "input": {"file_path": "é"}}]}, {"text": "你好"}]
REPLIES = [
    [ToolCall("call_1_1", "echo", {"file_path": "é"}), Finish("tool-calls")],
    [TextDelta("你好"), Finish("stop")],
]


async def reply(model):
    return [chunk async for chunk in model.stream(ModelRequest())]


@pytest.mark.parametrize(
    ("turn", "chunks"),
    [
        ({}, [Finish("stop")]),
        ({"text": None, "error": None}, [Finish("stop")]),
        ({"text": ["a", "b"], "reasoning": "r"}, [ReasoningDelta("r"), TextDelta("a"), TextDelta("b"), Finish("stop")]),
        ({"tool_calls": [{"id": "c", "name": "echo"}]}, [ToolCall("c", "echo", {}), Finish("tool-calls")]),
        ({"usage": {"inputTokens": 2}, "finishReason": "max-tokens"}, [Usage(2), Finish("max-tokens")]),
    ],
)
async def test_a_turn_becomes_chunks(turn, chunks):
    assert await reply(ScriptedModel([turn])) == chunks


async def test_an_error_follows_the_text_and_the_end_of_the_script_is_an_error():
    model = ScriptedModel([{"text": "Half", "error": "Overloaded."}])
    stream = model.stream(ModelRequest("first"))
    assert await anext(stream) == TextDelta("Half")
    with pytest.raises(ModelError, match="Overloaded"):
        await anext(stream)
    with pytest.raises(ModelError, match="ran out of turns: it has 1, and this is request 2"):
        await reply(model)
    assert model.requests == [ModelRequest("first"), ModelRequest()]


@pytest.mark.parametrize(
    "text",
    [json.dumps(TURNS, indent=2), "\n" + "\n\n".join(json.dumps(turn, ensure_ascii=False) for turn in TURNS) + "\n"],
    ids=["array", "lines"],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
async def test_a_script_file_reads_however_it_was_saved(tmp_path, text, encoding, newline):
    path = tmp_path / "scénario 一.json"
    path.write_text(text, encoding=encoding, newline=newline)
    model = ScriptedModel(path)
    assert [await reply(model), await reply(model)] == REPLIES


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "has no turns"),
        (b"[]", "has no turns"),
        (b'{}\n\n{"text": }', ":3:10: invalid JSON"),
        (b'{}\n{"txet": "a"}', ':2: unknown field "txet". Did you mean "text"?'),
        (b'[{}, "hello"]', ": turn 2: expected an object"),
        (b'[{"toolCalls": [{"input": {}}]}]', "[0].name"),
        (b'[{"toolCalls": {"name": "echo"}}]', "expected a list"),
        (b'{"text": "\xe9"}', "Save the file as UTF-8"),
        pytest.param(b"[" * 100_000, "nested deeper than 200", id="deep"),
    ],
)
def test_a_bad_script_names_the_file_and_the_fix(tmp_path, data, problem):
    path = tmp_path / "script.json"
    path.write_bytes(data)
    with pytest.raises(WireError) as caught:
        ScriptedModel(path)
    assert str(path) in str(caught.value) and problem in str(caught.value)


def test_an_oversized_or_missing_script_is_refused(tmp_path):
    path = tmp_path / "script.json"
    with pytest.raises(ConfigError, match="Cannot read"):
        ScriptedModel(str(path))
    with path.open("wb") as file:
        file.truncate(64 * 1024 * 1024 + 1)
    with pytest.raises(WireError, match="larger than 64 MiB"):
        ScriptedModel(path)


def test_a_bad_turn_is_refused_before_any_request():
    with pytest.raises(WireError, match="Turn 2 of the script"):
        ScriptedModel([{}, {"text": 5}])
