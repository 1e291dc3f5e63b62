import json

import pytest

from cline_hooks.file_hooks.interpreters import command_for
from cline_hooks.file_hooks.replies import Reply, ReplyError, read_reply


@pytest.mark.parametrize(
    ("stdout", "expected"),
    [
        ("", None),
        ("[INFO] checking\n", None),
        ('{"level": "info"}', None),
        ('got {"input": {"context": "quoted"}}', None),
        ('log\n{\n  "cancel": true\n}\nbye', Reply(cancel=True)),
        ('checking...{"cancel": true}', Reply(cancel=True)),
        ('{"cancel": true}\n{"level": "info"}', Reply(cancel=True)),
        ("{'debug': 1}\n" + '{"review": true}', Reply(review=True)),
        ('HOOK_CONTROL\t{"cancel": true}\nHOOK_CONTROL\t{"context": "b"}\r\n{"cancel": true}', Reply(text="b")),
        ('{"cancel": true, "context": "c", "errorMessage": "e"}', Reply(cancel=True, text="e")),
        ('{"cancel": true, "context": "c"}', Reply(cancel=True, text="c")),
        ('{"contextModification": "m", "errorMessage": "e"}', Reply(text="m")),
        ('{"cancel": false, "contextModification": "", "errorMessage": "e"}', Reply(text="e")),
        ('{"overrideInput": {}}', Reply(input={})),
        ('{"skip": true}\n{"context": "later"}', Reply(skip=True)),
        ('{"skip": true}\n{"stop": true}', Reply(cancel=True)),
        ('{"stop": true}\n{"skip": true}', Reply(cancel=True)),
        ('{"skip": true, "updatedInput": "ls"}', Reply(skip=True)),
        ('checking...{"decision": "block", "reason": "r"}', Reply(skip=True, text="r")),
        ('got {"skip": true, "rows": 3}', None),
    ],
)
def test_the_answer_is_found(stdout, expected):
    assert read_reply(stdout) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"CANCEL": True, "error_message": "e"}, Reply(cancel=True, text="e")),
        ({"cacnel": True}, Reply(cancel=True)),
        ({"shouldStop": "yes"}, Reply(cancel=True)),
        ({"continue": False, "stopReason": "r", "decision": "block"}, Reply(cancel=True, text="r")),
        ({"cancel": False, "deny": True, "message": "m"}, Reply(skip=True, text="m")),
        ({"allow": False}, Reply(skip=True)),
        ({"Decision": "DENY", "level": "high"}, Reply(skip=True)),
        (
            {"hookSpecificOutput": {"permissionDecision": "deny", "additionalContext": "c"}, "reason": "r"},
            Reply(skip=True, text="r\nc"),
        ),
        (
            {"hookSpecificOutput": {"permissionDecision": "ask", "permissionDecisionReason": "r"}},
            Reply(review=True, text="r"),
        ),
        ({"hookSpecificOutput": {"additionalContext": "c", "updatedInput": {}}}, Reply(input={}, text="c")),
        ({"hookSpecificOutput": {"permissionDecision": "allow", "permissionDecisionReason": "r"}}, None),
        ({"continue": True, "block": False, "skip": 0}, None),
        ({"step": 1, "lock": True, "preview": True, "content": "c", "message": "blocked"}, None),
        ({"level": "INFO", "action": "skip"}, None),
        ({"level": "error", "error_message": "crashed"}, None),
    ],
)
def test_other_spellings_are_understood_and_log_records_are_not_answers(fields, expected):
    assert read_reply(json.dumps(fields)) == expected


@pytest.mark.parametrize(
    "stdout",
    [
        '{"cancel": tru',
        '{"context": "a"}\n{cancel: true}',
        '{"cancel": true, "rules": [\n{"context": "inner"}',
        '{"cancel": "true"}',
        '{"overrideInput": "ls"}',
        '{"updatedInput": ""}',
        '{"hookSpecificOutput": {"updatedInput": ["ls"]}}',
        "HOOK_CONTROL\t[]",
        "HOOK_CONTROL\tnope",
        pytest.param('{"a":' * 100_000, id="deep"),
        pytest.param("{\n" * 500_000, id="flood"),
    ],
)
def test_an_unusable_answer_is_refused(stdout):
    with pytest.raises(ReplyError):
        read_reply(stdout)


def test_long_context_is_cut_with_a_notice():
    kept, notice = read_reply('{"context": "%s"}' % ("x" * 60_000)).text.split("\n")
    assert kept == "x" * 50_000
    assert "Truncated" in notice


@pytest.mark.parametrize(
    ("name", "content", "interpreter"),
    [
        ("a", b"", "bash"),
        ("a.zsh", b"", "bash"),
        ("a.mjs", b"", "node"),
        ("a.ts", b"", "bun run"),
        ("a.PY", b"", "python3"),
        ("a.ps1", b"", "pwsh -File"),
        ("a.py", b"#!/opt/bin/bash -e\n", "bash -e"),
        ("a", b"#!/opt/bin/ruby\n", "/opt/bin/ruby"),
        ("a", b"#!/usr/bin/env node\n", "node"),
        ("a", b"#!/usr/bin/env -S uv run\n", "uv run"),
        ("a", b"#!/usr/bin/env -S A=1 node\n", "/usr/bin/env A=1 node"),
    ],
)
def test_the_interpreter_is_clines(tmp_path, name, content, interpreter):
    assert command_for(tmp_path / name, content) == [*interpreter.split(), str(tmp_path / name)]
