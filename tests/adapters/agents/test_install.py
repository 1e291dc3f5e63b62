"""`hook install` and `hook uninstall`."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from cline_hooks.cli import main
from tests.adapters.agents.fake_agent import SETTINGS, install
from tests.support import write

every_agent = pytest.mark.parametrize("agent", SETTINGS)
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint.sh"}]}
OWN = {"model": "é", "hooks": {"SessionStart": [THEIRS], "Notification": [], "enabled": True}, "z": [1.5, None]}


def uninstall(agent, *options):
    return CliRunner().invoke(main, ["hook", "uninstall", agent, *map(str, options)])


@every_agent
def test_all_else_is_kept_through_an_install_its_repeat_and_an_uninstall(agent, tmp_path):
    file = write(tmp_path / SETTINGS[agent], json.dumps(OWN))
    first = install(agent, tmp_path, "protect-branch")
    text = file.read_text()
    assert list(json.loads(text)) == list(OWN)
    assert json.loads(text)["hooks"]["SessionStart"][0] == THEIRS
    assert all(
        heading in first.stdout for heading in ("Enforced in", "Not enforced", "Do not commit", "protect-branch")
    )
    assert ("Already installed" in install(agent, tmp_path, "protect-branch").stdout, file.read_text()) == (True, text)
    assert "Removed" in uninstall(agent, "--cwd", tmp_path).stdout
    assert json.loads(file.read_text()) == OWN
    assert "nothing to remove" in uninstall(agent, "--cwd", tmp_path).stdout


def test_a_new_install_takes_the_old_ones_place(tmp_path):
    install("codex", tmp_path, "protect-branch")
    settings = json.loads((file := tmp_path / SETTINGS["codex"]).read_text())
    settings["hooks"]["PreToolUse"].append(THEIRS)
    file.write_text(json.dumps(settings))
    install("codex", tmp_path, "notify")
    ours, theirs = json.loads(file.read_text())["hooks"]["PreToolUse"]
    assert ("notify" in str(ours), "protect-branch" in file.read_text(), theirs) == (True, False, THEIRS)


@every_agent
def test_only_events_that_can_be_refused_fail_closed(agent, tmp_path):
    install(agent, tmp_path, options=["--timeout", "20"])
    hooks = {
        event: it[0]["hooks"][0] for event, it in json.loads((tmp_path / SETTINGS[agent]).read_text())["hooks"].items()
    }
    lenient = {event for event, hook in hooks.items() if "exit 2" not in hook["command"] and "onFailure" not in hook}
    assert lenient == {"SessionStart", "SessionEnd", "AfterAgent" if agent == "gemini" else "Stop"}
    assert hooks["SessionStart"]["timeout"] == (30_000 if agent == "gemini" else 30)


def test_a_path_is_made_absolute_and_stays_one_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = 'from cline_hooks import Manifest\nname, manifest = "odd", Manifest(["rules"])\ndef setup(api, ctx): pass'
    plugin = write(tmp_path / "it's $(odd)/p.py", code)
    assert install("claude", tmp_path, "it's $(odd)/p.py").exit_code == 0
    [group] = json.loads((tmp_path / SETTINGS["claude"]).read_text())["hooks"]["PreToolUse"]
    assert f"--plugin={plugin}" in shlex.split(group["hooks"][0]["command"])


@pytest.mark.parametrize(
    "text",
    ["{", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}', '{"a": 1, "a": 2}', '// mine\n{"a": 1}', '{"a": 1e400}'],
)
def test_a_file_that_cannot_be_read_is_left_alone(text, tmp_path):
    file = write(tmp_path / SETTINGS["claude"], text)
    done = install("claude", tmp_path)
    assert (done.exit_code, str(file) in done.stderr, file.read_text()) == (2, True, text)


@pytest.mark.parametrize("data", [b"", b'\xef\xbb\xbf{"a":\r\n1}', '{"a": 1}'.encode("utf-16"), b'{"a": "\\ud83d"}'])
def test_a_linked_file_as_editors_save_it(data, tmp_path):
    (real := tmp_path / "dotfiles.json").write_bytes(data)
    (link := tmp_path / SETTINGS["claude"]).parent.mkdir()
    link.symlink_to(real)
    assert install("claude", tmp_path).exit_code == 0
    assert (link.is_symlink(), list(json.loads(real.read_text()))) == (True, ["a", "hooks"] if data else ["hooks"])


@every_agent
def test_the_users_own_settings(agent, tmp_path):
    install(agent, tmp_path, options=["--user"])
    assert ((Path.home() / SETTINGS[agent]).exists(), list(tmp_path.iterdir())) == (True, [])
    uninstall(agent, "--user")
    assert json.loads((Path.home() / SETTINGS[agent]).read_text()) == {}


@every_agent
def test_a_weakened_guard_must_be_accepted(agent, tmp_path):
    refused = install(agent, tmp_path, "redact-secrets")
    assert (refused.exit_code, "--accept redact-secrets" in refused.stderr, list(tmp_path.iterdir())) == (2, True, [])
    accepted = install(agent, tmp_path, "redact-secrets", options=["--accept", "redact-secrets"])
    assert (accepted.exit_code, accepted.stderr) == (0, "")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--plugin", "absent.py"], "no plugin at"),
        (["--trust"], "cline-hooks trust"),
        (["--plugin", "verify"], "nothing to run"),
    ],
)
def test_what_would_fail_at_every_call_fails_the_install(options, problem, tmp_path):
    done = install("claude", tmp_path, options=options)
    assert (done.exit_code, problem in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("agent", "setting"), [("claude", {"disableAllHooks": True}), ("gemini", {"hooksConfig": {"enabled": False}})]
)
def test_a_setting_that_turns_hooks_off_is_named(agent, setting, tmp_path):
    write(tmp_path / SETTINGS[agent], json.dumps(setting))
    assert f"Remove {next(iter(setting))}" in install(agent, tmp_path).stdout


@every_agent
def test_a_guard_written_for_clines_tools_is_named(agent, tmp_path):
    code = """from cline_hooks import *
name, manifest = "clines", Manifest(["hooks"], guard=True)
@hookimpl
def before_tool(tool, input):
    if tool.name == "run_commands":
        return Skip()
"""
    assert "dead_tool_name" in install(agent, tmp_path, write(tmp_path / "clines.py", code)).stderr


def test_hooks_that_are_turned_off_in_another_file_are_named(tmp_path):
    write(tmp_path / ".claude/settings.local.json", '{"disableAllHooks": true}')
    assert "Remove disableAllHooks" in install("claude", tmp_path).stdout


def test_a_rule_that_waits_for_a_foreign_tool_is_named(tmp_path):
    code = """from cline_hooks import *
name, manifest = "ruler", Manifest(["rules"])
def setup(api, ctx): api.register_rule(Rule("care", "Take care.", when_tool_available="run_commands"))
"""
    assert 'rule "care": It waits for' in install("claude", tmp_path, write(tmp_path / "ruler.py", code)).stderr
