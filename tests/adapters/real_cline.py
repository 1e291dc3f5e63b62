"""Runs the real `@cline/core` against a loopback model. `make test-cline` says where it is installed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.providers.formats import ChatCompletions
from tests.providers.server import Server
from tests.support import write


def installed_cline():
    """The folder in which npm installed Cline."""
    if not (prefix := os.environ.get("EXPORT_TEST_CLINE")):
        pytest.skip("the real Cline runs only under `make test-cline`")
    version = shutil.which("node") and subprocess.check_output(["node", "-p", "process.versions.node"], text=True)
    if not version or int(version.partition(".")[0]) < 22:
        pytest.skip("Cline needs Node 22 or later on the PATH")
    if not Path(prefix, "node_modules", "@cline", "core").is_dir():
        pytest.skip(f"@cline/core is not installed in {prefix}")
    return prefix


def run_real_cline(prefix, workspace, turns):
    """Play a script's turns. Returns what the run printed last, and the bodies of its requests."""
    cline_dir = Path.home() / ".cline"
    write(cline_dir / "data/settings/global-settings.json", '{"telemetryOptOut": true, "autoUpdateEnabled": false}')
    env = {"PATH": os.environ["PATH"], "HOME": Path.home(), "CLINE_DIR": cline_dir, "CLINE_TELEMETRY_DISABLED": "1"}
    with Server(ChatCompletions).running() as server:
        for turn in turns:
            if calls := [(call["id"], call["name"], [json.dumps(call["input"])]) for call in turn.get("toolCalls", ())]:
                server.add_reply(calls=calls, finish="tools")
            else:
                server.add_reply([turn["text"]])
        command = ["node", Path(__file__).with_name("export_real_cline.mjs"), prefix, server.url]
        done = subprocess.run(command, cwd=workspace, env=env, capture_output=True, text=True, timeout=90)
        server.replies.clear()  # A run that was stopped leaves some.
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), [request.body for request in server.requests]
