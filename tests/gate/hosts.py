"""Each host plays `turns` under plugin files in the folder `work`, with a tool `shell` that runs a command there.

It gives the model's requests as JSON data, and any errors that its user was shown.
"""

import json
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio
import pytest

from cline_hooks import ClineHooksError, HostLimits, ToolCall, to_wire
from cline_hooks.adapters.agents.known import AGENTS
from cline_hooks.adapters.cline.limits import LIMITS as CLINE
from tests.adapters.agents.fake_agent import FakeAgent, install
from tests.adapters.agents.real_agent import installed_agents, run_real_agent
from tests.adapters.frameworks.drivers import NAMES, driver
from tests.adapters.real_cline import installed_cline, run_real_cline
from tests.adapters.test_export import export
from tests.support import run_script, write
from tests.test_docs import BLOCK, ROOT

SHELL = """
import subprocess
from cline_hooks import Manifest, create_tool

def shell_in(work):
    def shell(command: str) -> str:
        "Run a command."
        done = subprocess.run(command, shell=True, cwd=work, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(done.stdout)
        return done.stdout
    return shell

name, manifest = "shell", Manifest(["tools"])
def setup(api, ctx):
    api.register_tool(create_tool(shell_in(ctx.workspace_info.root_path)))
"""


def _defined_in(code, name):
    exec(code, names := {})
    return names[name]


def manuals_agent():
    """The function `agent` from the manual's page on the gate."""
    return _defined_in(BLOCK.search((ROOT / "docs/gate.md").read_text(encoding="utf-8"))[1], "agent")


def _with_shell(work, plugins):
    return [*plugins, write(work.parent / "shell.py", SHELL)]


def session(work, plugins, turns, accept):
    async def main():
        settings = {"plugin_paths": _with_shell(work, plugins), "request_tool_approval": lambda request: False}
        result, model = await run_script(turns, cwd=work, **settings)
        return to_wire(model.requests), str(result.error)

    return anyio.run(main, backend="trio")


def manual(work, plugins, turns, accept):
    requests = []

    async def model(request):
        turn = turns[len(requests)]
        requests.append(to_wire(request))
        return turn.get("text") or [ToolCall(call["id"], call["name"], call["input"]) for call in turn["toolCalls"]]

    try:
        anyio.run(
            partial(manuals_agent(), cwd=work, approve=lambda request: False), model, "go", *_with_shell(work, plugins)
        )
    except ClineHooksError as error:
        return requests, str(error)
    return requests, ""


def fake_cline(work, plugins, turns, accept):
    if shutil.which("node") is None:
        pytest.skip("node is not on the PATH")
    assert export(*_with_shell(work, plugins), out=work / "package").exit_code == 0
    command = ["node", Path(__file__).with_name("cline_loop.mjs"), work / "package"]
    done = subprocess.run(command, input=json.dumps(turns), cwd=work, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def real_cline(work, plugins, turns, accept):
    prefix = installed_cline()
    assert export(*_with_shell(work, plugins), out=work / ".cline/plugins/ours").exit_code == 0
    result, requests = run_real_cline(prefix, work, turns)
    return requests, json.dumps(result)


def framework(name, work, plugins, turns, accept):
    with driver(name).Plugins(*plugins, cwd=work, approve=lambda request: False) as loaded:
        agent = driver(name).Agent(loaded, turns, [_defined_in(SHELL, "shell_in")(work)], serial=True)
        told = " ".join(warning.message for warning in loaded.gate.warnings)
        try:
            agent.run("go")
        except ClineHooksError as error:
            told += str(error)
    return agent.requests, told


def _install(name, work, plugins, accept):
    done = install(name, work, *plugins, options=[f"--accept={each}" for each in accept])
    assert done.exit_code == 0, done.output
    return done.stderr


def fake_agent(name, work, plugins, turns, accept):
    warnings, agent = _install(name, work, plugins, accept), FakeAgent(name, work)
    return agent.play(turns), warnings + agent.told


def real_agent(name, work, plugins, turns, accept):
    installed_agents()
    warnings = _install(name, work, plugins, accept)
    requests, printed = run_real_agent(name, work, turns)
    return requests, warnings + printed


class Host(NamedTuple):
    limits: HostLimits
    play: Callable
    is_parallel: bool = False


OURS = HostLimits("Ours")
HOSTS = {
    "session": Host(OURS, session),
    "manual": Host(OURS, manual),
    "fake_cline": Host(CLINE, fake_cline),
    "real_cline": Host(CLINE, real_cline),
    **{name: Host(driver(name).Plugins.limits, partial(framework, name)) for name in NAMES},
    **{f"fake_{name}": Host(agent.limits, partial(fake_agent, name)) for name, agent in AGENTS.items()},
    **{
        f"real_agent_{name}": Host(agent.limits, partial(real_agent, name), is_parallel=True)
        for name, agent in AGENTS.items()
    },
}
