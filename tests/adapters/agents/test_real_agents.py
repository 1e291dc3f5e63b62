"""What the scenarios leave out, in the real agents: their file tools, and failing closed."""

import json
import sys

import pytest

from tests.adapters.agents.fake_agent import SETTINGS, install
from tests.adapters.agents.real_agent import installed_agents, run_real_agent
from tests.support import write

KEY = "sk-demo-4f9a1c7e2b8d1234"
HEAD = """import os, time
from cline_hooks import *
name, manifest = "subject", Manifest(["hooks"])
@hookimpl
"""


@pytest.fixture
def work(tmp_path, runtime_dir):
    installed_agents()
    return write(tmp_path / "work/config.txt", f"API_KEY={KEY}\n").parent


def play(agent, work, tool, **input):
    turns = [{"toolCalls": [{"id": "c1", "name": tool, "input": input}]}, {"text": "Done."}]
    return json.dumps(run_real_agent(agent, work, turns)[0])


@pytest.mark.parametrize(("agent", "tool"), [("claude", "Read"), ("gemini", "read_file")])
def test_a_file_that_is_read_is_masked(agent, tool, work):
    install(agent, work, "redact-secrets", options=["--accept=redact-secrets"])
    sent = play(agent, work, tool, file_path=str(work / "config.txt"))
    assert ("API_KEY=[redacted]" in sent, KEY in sent) == (True, False)


@pytest.mark.parametrize("agent", SETTINGS)
@pytest.mark.parametrize("fault", ["os._exit(1)", "time.sleep(600)"])
@pytest.mark.parametrize("hook", ["before_tool", "after_tool"])
def test_a_dead_process_lets_nothing_through(agent, fault, hook, work):
    install(agent, work, write(work.parent / "p.py", f"{HEAD}def {hook}(): {fault}"), options=["--timeout=5"])
    sent = play(agent, work, "shell", command="touch ran; cat config.txt")
    assert ("go" in sent, (work / "ran").exists(), KEY in sent) == (True, hook == "after_tool", False)


@pytest.mark.parametrize("agent", SETTINGS)
def test_a_missing_python_lets_nothing_through(agent, work):
    install(agent, work)
    file = work / SETTINGS[agent]
    file.write_text(file.read_text().replace(sys.executable, "/absent/python"))
    assert play(agent, work, "shell", command="touch ran") == "[]"


@pytest.mark.parametrize("agent", SETTINGS)
def test_a_message_for_the_user_refuses_nothing(agent, work):
    plugin = write(
        work.parent / "p.py", f"{HEAD}def before_tool(): return Skip()\n@hookimpl\ndef after_tool(): return Stop()"
    )
    install(agent, work, plugin, options=["--observe=subject"])
    sent = play(agent, work, "shell", command="cat config.txt")
    assert (KEY in sent, "not enforced" in sent) == (True, False)
