"""The sandbox and file hooks, from the command line."""

import json
import os
from pathlib import Path

from tests.cli.shell import cli, commands, plugin_file, script
from tests.support import write

PUSH = "--tool", "run_commands", "--input", json.dumps({"commands": ["git push"]})


def test_a_sandboxed_plugin_reads_only_what_it_is_granted(monkeypatch):
    for name in "ABC":
        monkeypatch.setenv(f"KEY_{name}", name)
    body = "import os; return Skip(''.join(os.environ.get(f'KEY_{name}', '-') for name in 'ABC'))"
    args = "fire", "before_tool", *PUSH, "--plugin", plugin_file("p.py", body, name="reader"), "--sandbox"
    assert "reader: ---" in cli(*args).stdout
    assert "reader: AB-" in cli(*args, "--grant", "KEY_A", "--grant", "reader:KEY_B", "--grant", "other:KEY_C").stdout


def test_every_command_imports_a_sandboxed_plugin_in_its_worker_alone():
    for name in "ab":
        path = plugin_file(f"{name}.py")
        path.write_text(path.read_text() + f"import os; assert os.getppid() != {os.getpid()}\n")
    shared = "--plugin", ".", "--sandbox"
    assert "a (sandboxed)" in cli("plugin", "list", *shared).stdout
    assert "all 2 allowed orders" in cli("order", "--check", "--script", script(commands("ls")), *shared).stdout
    assert cli("bench", "--repeat", "3", *shared).returncode == 0


def test_file_hooks_are_shown_but_run_over_and_over_only_on_request(cline_dir):
    write(cline_dir / "hooks/PreToolUse.sh", "touch ran; echo Not now. >&2; exit 2")
    for command in ["plugin", "list"], ["order"]:
        assert "PreToolUse.sh" in cli(*command).stdout
    for command in ["order", "--check", "--script", script(commands("ls"))], ["bench", "--repeat", "2"]:
        assert not Path("ran").exists()
        assert cli(*command).returncode == 0
        assert not Path("ran").exists()
        assert cli(*command, "--file-hooks").returncode == 0
        Path("ran").unlink()
    done = cli("fire", "before_tool", *PUSH)
    assert (done.returncode, "Not now." in done.stdout) == (3, True)


def test_a_broken_file_hook_fails_closed_unless_relaxed(cline_dir):
    write(cline_dir / "hooks/PreToolUse.sh", "exit 1")
    args = "run", "--script", script(commands("touch ran"), {}), "--yes"
    assert (cli(*args).returncode, Path("ran").exists()) == (1, False)
    assert (cli(*args, "--relax-file-hooks").returncode, Path("ran").exists()) == (0, True)
