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
    ],
)
def test_the_answer_is_found(stdout, expected):
    assert read_reply(stdout) == expected


@pytest.mark.parametrize(
    "stdout",
    [
        '{"cancel": tru',
        '{"context": "a"}\n{cancel: true}',
        '{"cancel": true, "rules": [\n{"context": "inner"}',
        '{"cancel": "true"}',
        '{"overrideInput": "ls"}',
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
