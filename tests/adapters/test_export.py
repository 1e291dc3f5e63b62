"""The command, and the package that it writes as driven by a fake Cline."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from cline_hooks.cli import main
from tests.support import write

HERE = Path(__file__).parent
EVERYTHING = HERE / "export_plugin.py"
SNAPSHOT = {"agentId": "a", "status": "running", "iteration": 1, "messages": [], "usage": {"totalCost": 0}}
MOMENT = "2026-01-01T00:00:00.000Z"


def export(*plugins, out):
    return CliRunner().invoke(main, ["plugin", "export", *map(str, plugins), "--out", str(out)])


def plugin_file(path, body, manifest='["hooks"]'):
    return write(path, f"from cline_hooks import *\nname = {path.stem!r}\nmanifest = Manifest({manifest})\n{body}\n")


def noting(path, note='"second note"', head=""):
    return plugin_file(path, f'{head}\n@hookimpl\ndef before_tool(): return {{"append_context": {note}}}')


def tool_call(input, name="run_commands", **rest):
    call = {"type": "tool-call", "toolCallId": "c1", "toolName": name, "input": input}
    return {"snapshot": SNAPSHOT, "tool": {"name": name}, "toolCall": call, "input": input, **rest}


def tool_result(output, name="run_commands"):
    return tool_call("ls", name, result={"output": output}, startedAt=MOMENT, endedAt=MOMENT, durationMs=0)


@pytest.fixture
def drive(tmp_path):
    """Exports plugins and takes `steps` in the fake Cline, once the child serves."""
    if shutil.which("node") is None:
        pytest.skip("node is not on the PATH")

    def drive(*steps, plugins=(EVERYTHING,)):
        out = tmp_path / """it's "a" ${package}"""
        result = export(*plugins, out=out)
        assert result.exit_code == 0, result.output
        script = json.dumps([("untilServed", tool_call("ls")), *steps])
        command = ["node", HERE / "export_fake_cline.mjs", out]
        done = subprocess.run(command, input=script, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        return seen | {"answers": seen["answers"][1:]}

    return drive


def test_guards_judge_the_shape_that_cline_is_given_and_their_answers_combine(drive, tmp_path):
    seen = drive(
        ("beforeTool", tool_call({"cmd": "ls"})),
        ("beforeTool", tool_call({"command": "touch", "args": ["forbidden"]})),
        ("beforeTool", tool_call({"script": "ls"})),
        plugins=(EVERYTHING, noting(tmp_path / "second.py")),
    )
    allowed, refused, unreadable = seen["answers"]
    assert allowed == {"input": {"commands": ["ls"]}, "appendContext": "first note\n\nsecond note"}
    assert (refused["skip"], refused["reason"]) == (True, "Not that file.")
    assert unreadable["skip"] and "Invalid input" in unreadable["reason"]
    assert "onEvent" not in seen["hooks"]


def test_a_rewrite_reaches_cline_only_in_the_documented_shape(drive, tmp_path):
    body = (
        '@hookimpl\ndef before_tool(input): return {"input": {"cmd" if "odd" in str(input) else "commands": ["pwd"]}}'
    )
    steps = [("beforeTool", tool_call(command)) for command in ("ls", "odd")]
    proper, loose = drive(*steps, plugins=[plugin_file(tmp_path / "rewriter.py", body)])["answers"]
    assert proper == {"input": {"commands": ["pwd"]}}
    assert loose["skip"] and "rewrote the input" in loose["reason"]


def test_contributions_work_and_the_child_is_disposed_of(drive, tmp_path):
    seen = drive(
        ("halve", {"number": 4}),
        ("halve", {"number": 3}),
        ("afterTool", tool_result({"error": "that is odd"}, "halve")),
        ("afterTool", tool_result("hunter2")),
        ("/later", "rest"),
        ("rules", None),
    )
    assert seen["answers"] == [
        2,
        {"error": "that is odd"},
        {"result": {"output": {"error": "that is odd"}, "isError": True}},
        {"result": {"output": "[masked]", "isError": False}},
        {"submitPrompt": "rest"},
        "Be brief.",
    ]
    assert seen["emitted"] == [["steer_message", {"sessionId": "s1", "prompt": "rest"}]]
    assert "printing is harmless" in seen["log"]
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "disposed").read_text()), 0)


@pytest.mark.parametrize(("fault", "why"), [("raise", "broken guard"), ("crash", "status 7"), ("hang", "no answer")])
def test_a_failed_guard_refuses_and_a_later_call_is_served(drive, fault, why):
    refused, later = drive(("beforeTool", tool_call(fault)), ("untilServed", tool_call("ls")))["answers"]
    assert refused["skip"] and why in refused["reason"]
    assert later["input"] == {"commands": ["ls"]}


def test_a_failed_redactor_or_builder_lets_nothing_through(drive):
    redacted, built, afterwards = drive(
        ("afterTool", tool_result("poison")),
        ("build", [{"role": "user", "content": "break"}]),
        ("afterModel", {"snapshot": SNAPSHOT}),
    )["answers"]
    assert redacted["result"]["isError"] and "poison" not in json.dumps(redacted)
    assert 'Plugin "export_plugin"' in redacted["result"]["output"]["error"]
    assert built == [{"role": "user", "content": "The conversation was withheld, because a plugin failed."}]
    assert afterwards["stop"] and "broken builder" in afterwards["reason"]


def test_without_python_everything_is_refused(drive, monkeypatch, tmp_path):
    monkeypatch.setenv("CLINE_HOOKS_PYTHON", str(tmp_path / "absent"))
    tool, run = drive(("beforeTool", tool_call("ls")), ("beforeRun", {"snapshot": SNAPSHOT}))["answers"]
    assert tool["skip"] and "CLINE_HOOKS_PYTHON" in tool["reason"]
    assert run["stop"]


def test_history_follows_growth_and_edits(drive, tmp_path):
    body = (
        '@hookimpl\ndef before_tool(snapshot): return {"append_context": "+".join(m.text for m in snapshot.messages)}'
    )
    histories = ["a", "abc", "axc", "a"]
    messages = [[{"role": "user", "content": [{"type": "text", "text": text}]} for text in each] for each in histories]
    steps = [("beforeTool", tool_call("ls", snapshot=SNAPSHOT | {"messages": each})) for each in messages]
    answers = drive(*steps, plugins=[plugin_file(tmp_path / "echo.py", body)])["answers"]
    assert [answer["appendContext"] for answer in answers] == ["+".join(each) for each in histories]


def test_a_tool_that_needs_approval_has_cline_ask(drive, tmp_path):
    body = 'def setup(api, ctx): api.register_tool(Tool("pay", "Pay.", {"type": "object"}, max, needs_approval=True))'
    plugins = [plugin_file(tmp_path / "bank.py", body, '["tools"]')]
    [answer] = drive(("beforeTool", tool_call({}, "pay")), plugins=plugins)["answers"]
    assert answer["policy"] == {"autoApprove": False}


def test_an_export_replaces_an_earlier_one_and_brings_only_imported_neighbours(tmp_path):
    out = tmp_path / "out"
    write(tmp_path / "_words.py", 'NOTE = "hello"')
    write(tmp_path / "_unrelated.py", "")
    assert export(noting(tmp_path / "old.py"), out=out).exit_code == 0
    assert export(noting(tmp_path / "new.py", "NOTE", "from ._words import NOTE"), out=out).exit_code == 0
    files = {path.name for path in out.rglob("*") if path.is_file()}
    assert files == {"package.json", "index.js", "new.py", "_words.py"}
    assert not list(tmp_path.glob(".out*"))


def test_a_failed_export_leaves_the_earlier_one(tmp_path):
    out = tmp_path / "out"
    export(noting(tmp_path / "old.py"), out=out)
    write(tmp_path / "words.txt", "hello")
    result = export(noting(tmp_path / "new.py", head='open(__file__.replace("new.py", "words.txt")).close()'), out=out)
    assert result.exit_code == 2 and "its copy does not" in result.output
    assert [path.name for path in out.rglob("*.py")] == ["old.py"]


def test_another_folder_is_never_replaced(tmp_path):
    theirs = write(tmp_path / "out" / "package.json", '{"name": "theirs"}')
    result = export(EVERYTHING, out=theirs.parent)
    assert result.exit_code == 2 and "not an earlier export" in result.output
    assert theirs.read_text() == '{"name": "theirs"}'


@pytest.mark.parametrize(
    ("manifest", "registration", "named"),
    [
        ('["providers"]', "api", '"providers"'),
        ('["rules"], model_ids=["small"]', "api", "model_ids"),
        ('["rules"]', 'api.register_rule(Rule("r", "Text.", when_tool_available="editor"))', 'rule "r"'),
        ('["tools"]', 'api.register_tool(Tool("editor", "Edit.", {"type": "object"}, max))', '"editor"'),
        ('["tools"]', 'api.register_tool(Tool("end", "End.", {"type": "object"}, max, True))', "completes_run"),
    ],
)
def test_what_cannot_work_in_cline_is_refused_by_name(tmp_path, manifest, registration, named):
    path = plugin_file(tmp_path / "odd.py", f"def setup(api, ctx): {registration}", manifest)
    result = export(path, out=tmp_path / "out")
    assert result.exit_code == 2 and 'Plugin "odd"' in result.output and named in result.output
    assert not (tmp_path / "out").exists()


def test_a_bundled_plugin_goes_by_name_and_so_follows_the_installed_version(drive, tmp_path):
    [answer] = drive(("afterTool", tool_result("ghp_" + "a1B2" * 9)), plugins=["redact-secrets", EVERYTHING])["answers"]
    assert answer["result"]["output"] == "[redacted]"
    assert [path.name for path in tmp_path.rglob("*.py")] == [EVERYTHING.name]
