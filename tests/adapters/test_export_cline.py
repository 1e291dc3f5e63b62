"""An export inside the real `@cline/core`, with a loopback model. `make test-cline` runs this."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.providers.formats import ChatCompletions
from tests.providers.server import Server
from tests.support import write

from .test_export import EVERYTHING, HERE, export, plugin_file

OBSERVER = """
@hookimpl
def on_event(event):
    with open("events", "a") as file:
        print(event.type, file=file)
"""


@pytest.fixture
def installed():
    """The folder in which npm installed Cline."""
    if not (prefix := os.environ.get("EXPORT_TEST_CLINE")):
        pytest.skip("the real Cline runs only under `make test-cline`")
    version = shutil.which("node") and subprocess.check_output(["node", "-p", "process.versions.node"], text=True)
    if not version or int(version.partition(".")[0]) < 22:
        pytest.skip("Cline needs Node 22 or later on the PATH")
    if not Path(prefix, "node_modules", "@cline", "core").is_dir():
        pytest.skip(f"@cline/core is not installed in {prefix}")
    return prefix


def test_python_plugins_run_inside_cline(installed, tmp_path, cline_dir):
    workspace = tmp_path / "workspace"
    write(workspace / "password.txt", "hunter2")
    write(cline_dir / "data/settings/global-settings.json", '{"telemetryOptOut": true, "autoUpdateEnabled": false}')
    observer = plugin_file(tmp_path / "observer.py", OBSERVER)
    assert export(EVERYTHING, observer, out=workspace / ".cline/plugins/ours").exit_code == 0
    calls = {
        "own": ("halve", {"number": 84}),
        "odd": ("halve", {"number": 3}),
        "loose": ("run_commands", {"cmd": "touch forbidden"}),
        "masked": ("read_files", {"path": str(workspace / "password.txt")}),
        "hung": ("run_commands", {"commands": ["hang"]}),
        "restarted": ("run_commands", {"command": "touch", "args": ["allowed"]}),
    }

    with Server(ChatCompletions).running() as server:
        for call_id, (name, input) in calls.items():
            server.add_reply(calls=[(call_id, name, [json.dumps(input)])], finish="tools")
        server.add_reply(["Done."])
        env = {"PATH": os.environ["PATH"], "HOME": cline_dir.parent, "CLINE_DIR": cline_dir}
        command = ["node", HERE / "export_real_cline.mjs", installed, server.url]
        done = subprocess.run(
            command,
            cwd=workspace,
            env=env | {"CLINE_TELEMETRY_DISABLED": "1"},
            capture_output=True,
            text=True,
            timeout=90,
        )

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {"text": "Done."}
    request = server.requests[-1].body
    results = {
        message["tool_call_id"]: message["content"] for message in request["messages"] if message["role"] == "tool"
    }
    assert results["own"] == "42"
    assert "that is odd" in results["odd"]
    assert "Not that file." in results["loose"] and not (workspace / "forbidden").exists()
    assert results["masked"] == "[masked]"
    assert "no answer" in results["hung"]
    assert (workspace / "allowed").exists()

    system, prompt, *rest = (json.dumps(message) for message in request["messages"])
    assert "Be brief." in system
    assert "GO" in prompt
    assert "first note" in "".join(rest)
    assert "editor" not in {tool["function"]["name"] for tool in request["tools"]}
    assert {"run-started", "assistant-text-delta", "tool-finished", "run-finished"} <= set(
        (workspace / "events").read_text().split()
    )

    pid, *heard = (workspace / "disposed").read_text().split()
    assert heard == ["after_model", "after_run:completed", "before_model"]  # The first child heard before_run.
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
