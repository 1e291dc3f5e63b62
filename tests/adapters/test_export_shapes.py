"""Cline's shapes of tool input and of messages, as ours."""

import attrs
import pytest

from cline_hooks import Message, TextPart, ToolResultPart
from cline_hooks.adapters.cline.inputs import normalize
from cline_hooks.adapters.cline.messages import BUILDERS
from cline_hooks.adapters.transcripts import Transcript
from cline_hooks.data.errors import WireError

SEALED = {"type": "redacted_thinking", "data": "opaque"}
CALL = {"type": "tool_use", "id": "c1", "name": "read_files", "input": {"path": "a"}, "signature": "seal"}
FILE = {"type": "file", "path": "a.txt", "content": "secret"}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "name": "read_files", "content": "secret", "novel": 1}
RAW = [
    {"role": "user", "content": "go"},
    {"role": "user", "content": [FILE], "ts": 1},
    {"role": "assistant", "content": [SEALED, {"type": "text", "text": "secret", "signature": "s"}, CALL], "id": "m"},
    {"role": "user", "content": [RESULT], "metadata": {"kept": True}},
]


@pytest.fixture
def transcript():
    return Transcript(BUILDERS, RAW)


@pytest.mark.parametrize(
    ("tool", "loose", "proper"),
    [
        ("run_commands", "ls", {"commands": ["ls"]}),
        ("run_commands", ["ls", {"command": "echo", "args": ["a b"]}], {"commands": ["ls", "echo 'a b'"]}),
        ("run_commands", {"commands": "ls", "cmd": "pwd"}, {"commands": ["ls"]}),
        ("read_files", {"filePath": "a", "start_line": 2}, {"files": [{"path": "a", "start_line": 2}]}),
        ("read_files", {"file_paths": ["a", "b"]}, {"files": [{"path": "a"}, {"path": "b"}]}),
        ("search_codebase", "x", {"queries": ["x"]}),
        ("apply_patch", "patch", {"input": "patch"}),
        ("other", {"cmd": "ls"}, {"cmd": "ls"}),
    ],
)
def test_loose_input_becomes_proper(tool, loose, proper):
    assert normalize(tool, loose) == proper == normalize(tool, proper)


@pytest.mark.parametrize(("tool", "input"), [("run_commands", {"commands": [1]}), ("read_files", {}), ("editor", "a")])
def test_input_with_no_reading_is_an_error(tool, input):
    with pytest.raises(WireError):
        normalize(tool, input)


def test_untouched_messages_go_back_as_they_came(transcript):
    assert [message.role for message in transcript.messages] == ["user", "user", "assistant", "tool"]
    assert transcript.write(transcript.messages[1:]) == RAW[1:]


@pytest.mark.parametrize(
    "edit",
    [lambda old, parts: attrs.evolve(old, content=parts), lambda old, parts: Message(old.role, parts)],
    ids=["evolved", "rebuilt"],
)
def test_edits_keep_what_we_do_not_model(transcript, edit):
    def mask(part):
        if isinstance(part, ToolResultPart):
            return attrs.evolve(part, output={"masked": 1})
        return TextPart("***") if part == TextPart("secret") else part

    assert transcript.write([edit(message, map(mask, message.content)) for message in transcript.messages]) == [
        RAW[0],
        RAW[1] | {"content": [FILE | {"content": "***"}]},
        RAW[2] | {"content": [SEALED, {"type": "text", "text": "***", "signature": "s"}, CALL]},
        RAW[3] | {"content": [RESULT | {"content": '{"masked": 1}', "is_error": False}]},
    ]


def test_a_new_message_is_written_in_clines_form(transcript):
    written = transcript.write([*transcript.messages, Message("user", "more")])
    assert written == [*RAW, {"role": "user", "content": [{"type": "text", "text": "more"}]}]
