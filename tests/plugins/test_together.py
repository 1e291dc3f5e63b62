import functools
import pkgutil

from cline_hooks import plugins
from cline_hooks.testing import check_order
from tests.cli.shell import cli
from tests.support import calls, git, plugin, write

BUNDLED = [module.name.replace("_", "-") for module in pkgutil.iter_modules(plugins.__path__)]
KEY = "gh" + "p_" + "aB3dE6gH9" * 4
SCRIPT = [
    calls(("read_files", {"files": [{"path": ".env"}]}), ("start_background_command", {"command": "git push"})),
    {"toolCalls": [{"name": "run_commands", "input": {"commands": ["env"]}, "output": f"CI={KEY}"}]},
    calls(("editor", {"path": "app.py", "new_text": "pass\n"}), ("run_commands", {"commands": ["git push"]})),
]


def test_they_pass_the_strict_check(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    done = cli("plugin", "check", "--strict", *BUNDLED)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Plugins: {len(BUNDLED)}. Errors: 0. Warnings: 0." in done.stdout


def test_load_order_makes_no_difference(workspace):
    git(workspace, "init", "-b", "main")
    write(workspace / ".gitignore", ".env\n")
    # A seventh plugin with hooks takes the search from all 720 orders, which is slow, to a sample.
    noter = functools.partial(plugin, "noter", after_tool=lambda: {"append_context": f"Noted {KEY}"})
    trial = check_order([*BUNDLED, noter], SCRIPT, cwd=workspace, samples=20).first
    assert trial.status == "completed"
    assert [call.tool_name for call in trial.executed] == ["run_commands", "editor"]
    assert "CI=[redacted]" in trial.sent
    assert KEY not in trial.sent
