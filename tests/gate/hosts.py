"""Each host plays `turns` under plugin files in the folder `work`, and gives the model's requests as JSON data."""

import json
import shutil
import subprocess
from pathlib import Path

import anyio
import pytest

from cline_hooks import ClineHooksError, ToolCall, to_wire
from tests.adapters.real_cline import installed_cline, run_real_cline
from tests.adapters.test_export import export
from tests.support import run_script
from tests.test_docs import BLOCK, ROOT


def manuals_agent():
    """The function `agent` from the manual's page on the gate."""
    names = {}
    exec(BLOCK.search((ROOT / "docs/gate.md").read_text(encoding="utf-8"))[1], names)
    return names["agent"]


def session(work, plugins, turns):
    async def main():
        _, model = await run_script(turns, cwd=work, plugin_paths=plugins, request_tool_approval=lambda request: False)
        return to_wire(model.requests)

    return anyio.run(main, backend="trio")


def manual(work, plugins, turns):
    requests = []

    async def model(request):
        turn = turns[len(requests)]
        requests.append(to_wire(request))
        return turn.get("text") or [ToolCall(call["id"], call["name"], call["input"]) for call in turn["toolCalls"]]

    async def main():
        try:
            await manuals_agent()(model, "go", *plugins, cwd=work, approve=lambda request: False)
        except ClineHooksError as error:
            assert error.plugin == "subject"

    anyio.run(main, backend="asyncio")
    return requests


def fake_cline(work, plugins, turns):
    if shutil.which("node") is None:
        pytest.skip("node is not on the PATH")
    assert export(*plugins, out=work / "package").exit_code == 0
    command = ["node", Path(__file__).with_name("cline_loop.mjs"), work / "package"]
    done = subprocess.run(command, input=json.dumps(turns), cwd=work, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def real_cline(work, plugins, turns):
    prefix = installed_cline()
    assert export(*plugins, out=work / ".cline/plugins/ours").exit_code == 0
    return run_real_cline(prefix, work, turns)[1]
