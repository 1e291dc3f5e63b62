"""An export inside the real `@cline/core`, with a loopback model. `make test-cline` runs this."""

import json
import os

import pytest

from tests.support import write

from .real_cline import installed_cline, run_real_cline
from .test_export import EVERYTHING, export, plugin_file

OBSERVER = """
@hookimpl
def on_event(event):
    with open("events", "a") as file:
        print(event.type, file=file)
"""


def test_python_plugins_run_inside_cline(tmp_path):
    prefix = installed_cline()
    workspace = tmp_path / "workspace"
    write(workspace / "password.txt", "hunter2")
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

    turns = [{"toolCalls": [{"id": id, "name": name, "input": input}]} for id, (name, input) in calls.items()]

    printed, (*_, request) = run_real_cline(prefix, workspace, [*turns, {"text": "Done."}])

    assert printed["text"] == "Done."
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
