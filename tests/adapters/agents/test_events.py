"""The installed command and its warm process, as real processes, on events that the agents wrote."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from click.testing import CliRunner

from cline_hooks.adapters.agents import server
from cline_hooks.adapters.agents.known import AGENTS
from cline_hooks.cli import main
from cline_hooks.host.config import GateConfig
from tests.adapters.agents.fake_agent import SAVED, SETTINGS, FakeAgent, install
from tests.support import git, virtual_clock, write

pytestmark = pytest.mark.usefixtures("runtime_dir")
every_agent = pytest.mark.parametrize("name", SETTINGS)
KEY = "sk-demo-4f9a1c7e2b8d1234"
GUARD = """
import itertools, os, time
import anyio
from cline_hooks import *
name, manifest = "guard", Manifest(["hooks"], guard=True, hook_timeout=600)
count = itertools.count(1)
print("a stray print")
@hookimpl
async def before_tool(tool, input):
    os.write(1, b"{} and a stray write")
    match tool.effects(input).commands:
        case ["who"]: return Skip(f"{os.getpid()} {next(count)}")
        case ["where"]: return Skip(str(tool.effects(input).cwd))
        case ["stop"]: return Stop("Enough.")
        case ["ask"]: return {"policy": {"autoApprove": False}, "reason": "It is risky."}
        case ["waive"]: return {"policy": {"autoApprove": True}}
        case ["crash"]: os._exit(1)
        case ["block"]: time.sleep(600)
        case ["slow"]:
            open("busy", "w").close()
            await anyio.sleep(1)
        case ["wait"]: await anyio.sleep(600)
        case [line] if "push" in line: return Skip(f"No {line}")
"""


@pytest.fixture
def start(tmp_path):
    def start(name="claude", *plugins, options=()):
        plugins = plugins or [write(tmp_path / "guard.py", GUARD)]
        (work := tmp_path / "work").mkdir(exist_ok=True)
        done = install(name, work, *plugins, options=options)
        assert done.exit_code == 0, done.output
        return FakeAgent(name, work)

    return start


@every_agent
def test_no_opinion_is_an_empty_answer_whatever_a_plugin_prints(name, start):
    agent = start(name)
    for command in "ls", "waive":
        done = agent.pipe(agent.event("PreToolUse", tool_input={"command": command}))
        assert (done.returncode, done.stdout, done.stderr) == (0, "{}\n", "")
    assert agent.attempt("git push") == "No git push"


def test_fifty_concurrent_events_get_their_own_answers_from_one_process(start):
    agent = start()
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(agent.attempt, [["who", f"push {n}", "ls"][n % 3] for n in range(50)]))
    assert (answers[1::3], set(answers[2::3])) == ([f"No push {n}" for n in range(1, 50, 3)], {None})
    processes, counts = zip(*map(str.split, answers[::3]), strict=True)
    assert (len(set(processes)), sorted(map(int, counts))) == (1, list(range(1, 18)))


def test_each_session_has_a_private_process_that_ends_with_it(start, runtime_dir):
    agent = start()
    other = FakeAgent("claude", agent.work, "two")
    assert agent.attempt("who").split()[0] != other.attempt("who").split()[0]
    [folder] = runtime_dir.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for each in agent, other, other:
        assert each.send("SessionEnd")["status"] == 0
    assert [path for path in folder.iterdir() if path.is_socket()] == []
    assert agent.attempt("who").endswith(" 1")
    folder.chmod(0o755)
    assert "yours alone" in agent.attempt("ls")


@virtual_clock
async def test_an_idle_process_ends(runtime_dir):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(runtime_dir / "idle"))
    listener.listen()
    started = anyio.current_time()
    await server.serve(listener, AGENTS["claude"], GateConfig(), (), 30)
    assert (anyio.current_time() - started, list(runtime_dir.iterdir())) == (30 * 60, [])


@every_agent
def test_bad_input_is_refused(name, start):
    agent = start(name)
    event = agent.event("PreToolUse")
    other = FakeAgent("claude" if name == "gemini" else "gemini", agent.work).event("PreToolUse")
    for data, problem in [
        ("", "not an agent's event"),
        ('{"hook_event_name": ', "not an agent's event"),
        ("[" * 100_000, "not an agent's event"),
        ("{}", "lacks"),
        (" " * (32 * 1024 * 1024 + 1), "32 MiB"),
        (json.dumps(event | {"tool_input": "ls"}), "not an object"),
        (json.dumps(event | {"tool_name": None}), "tool_name"),
        (json.dumps(other), "Use `cline-hooks hook"),
    ]:
        done = agent.pipe(event, data)
        assert (done.returncode, done.stdout, problem in done.stderr) == (2, "", True), done.stderr
    assert agent.attempt("ls") is None


@every_agent
def test_a_killed_process_refuses_one_call(name, start):
    agent = start(name)
    os.kill(int(agent.attempt("who").split()[0]), signal.SIGKILL)
    assert "has died" in agent.attempt("ls")
    assert agent.attempt("ls") is None


@pytest.mark.parametrize(
    ("command", "problem"), [("crash", "has died"), ("block", "too long"), ("wait", "more than 3 s")]
)
def test_a_crash_or_a_hang_refuses_the_call(command, problem, start):
    assert problem in start(options=["--timeout", "3"]).attempt(command)


@pytest.mark.parametrize("event", ["PostToolUse", "PostToolUseFailure"])
def test_claude_is_stopped_if_the_process_dies_before_an_output(event, start):
    agent = start()
    os.kill(int(agent.attempt("who").split()[0]), signal.SIGKILL)
    answer = agent.send(event)
    assert answer.get("continue") is False or "refusal" in agent.send("PostToolBatch")


@every_agent
def test_a_missing_python_refuses_the_call(name, start):
    agent = start(name)
    file = agent.work / SETTINGS[name]
    file.write_text(file.read_text().replace(sys.executable, "/absent/python"))
    assert ("did not let this through" in agent.attempt("ls"), agent.send("Stop")["status"]) == (True, 1)


@every_agent
def test_a_broken_plugin_refuses_all_until_it_is_fixed(name, start, tmp_path):
    agent = start(name)
    write(tmp_path / "guard.py", GUARD + "\ndef (")
    assert "SyntaxError" in agent.attempt("ls")
    assert "SyntaxError" in agent.send("UserPromptSubmit")["refusal"]
    assert agent.send("Stop")["status"] == 1, "a refusal here would keep the agent working for ever"
    write(tmp_path / "guard.py", GUARD)
    assert agent.attempt("ls") is None


def test_an_output_is_withheld_when_the_plugins_cannot_load(start, tmp_path):
    agent = start()
    write(tmp_path / "guard.py", "def (")
    answer = agent.send("PostToolUse")
    assert (answer["continue"], "withheld" in answer["updatedToolOutput"]["stdout"]) == (False, True)


def test_a_changed_plugin_is_loaded_afresh_and_the_user_is_told(start, tmp_path):
    agent = start()
    assert agent.attempt("push") == "No push"
    write(tmp_path / "guard.py", GUARD.replace("No {", "Never {"))
    assert agent.attempt("push") == "Never push"
    assert "have changed" in agent.send("Stop")["systemMessage"]


def test_trust_applies_and_a_guard_cannot_vanish_in_mid_run(start):
    agent = start("claude", "protect-branch")
    assert agent.attempt("push") is None
    guard = write(agent.work / ".cline/plugins/guard.py", GUARD)
    assert "cline-hooks trust" in agent.attempt("ls")
    CliRunner().invoke(main, ["trust", "--cwd", str(agent.work)])
    assert agent.attempt("push") == "No push"
    guard.unlink()
    assert "has gone" in agent.attempt("push")
    assert "No longer guarding this session: guard" in agent.send("UserPromptSubmit")["systemMessage"]
    assert agent.attempt("push") is None


@every_agent
def test_a_stop_lasts_until_the_users_next_prompt(name, start, tmp_path):
    agent = start(name)
    assert "Enough." in agent.attempt("stop")
    write(tmp_path / "guard.py", GUARD + "# changed")
    agent.send("UserPromptSubmit", agent_id="a sub-agent's")
    assert "Enough." in agent.attempt("ls")
    agent.send("UserPromptSubmit")
    assert agent.attempt("ls") is None


@every_agent
def test_a_question_is_asked_or_else_refused(name, start):
    answer = start(name).send("PreToolUse", tool_input={"command": "ask"})
    if name == "codex":
        assert "lets no hook ask you" in answer["refusal"]
    else:
        assert (answer["asks"], "It is risky." in answer.values()) == (True, True)


def test_a_guard_knows_the_folder_that_the_shell_has_moved_to(start):
    agent = start()
    assert [agent.attempt("where"), agent.attempt("where", cwd="/usr")] == ["None", "/usr"]


def test_a_projects_files_are_never_imported(start):
    agent = start()
    for module in "json", "click", "cline_hooks":
        write(agent.work / f"{module}.py", "raise SystemExit(0)")
    assert agent.attempt("push") == "No push"


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("claude", "PreToolUse.Read"),
        ("claude", "PreToolUse.Write"),
        ("codex", "PreToolUse.apply_patch"),
        ("gemini", "BeforeTool.read_file"),
    ],
)
def test_a_bundled_guard_knows_each_agents_file_tools(name, event, start):
    agent = start(name, "gitignore-guard", options=["--accept", "gitignore-guard"])
    git(agent.work, "init", "-q")
    input = json.loads(json.dumps(SAVED[name][event]["tool_input"]).replace("/home/user/project", str(agent.work)))
    assert "refusal" not in agent.send(event, tool_input=input)
    write(agent.work / ".gitignore", "*.txt")
    assert "git ignores" in agent.send(event, tool_input=input)["refusal"]


@pytest.mark.parametrize(
    ("name", "event", "word"),
    [
        ("claude", "PostToolUse.Read", "FILEBODY"),
        ("claude", "PostToolUse.Edit", "FILEBODY"),
        ("claude", "PostToolUse.mcp__notes__look_up", "tea"),
        ("codex", "PostToolUse.mcp__notes__look_up", "tea"),
        ("gemini", "AfterTool.read_file.failed", "not found"),
    ],
)
def test_a_key_is_masked_in_the_shape_of_each_output(name, event, word, start):
    agent = start(name, "redact-secrets", options=["--accept", "redact-secrets"])
    assert agent.send(event) == {"asks": False, "status": 0}
    output = json.dumps(SAVED[name][event]["tool_response"])
    answer = agent.send(event, tool_response=json.loads(output.replace(word, KEY)))
    if name == "claude":
        assert answer["updatedToolOutput"] == json.loads(output.replace(word, "[redacted]"))
    else:
        assert ("[redacted]" in answer["refusal"], KEY in answer["refusal"]) == (True, False)


def test_claude_stops_and_warns_where_it_cannot_mask(start):
    agent = start("claude", "redact-secrets", options=["--accept", "redact-secrets"])
    assert "/rewind" in agent.send("PostToolUseFailure", error=KEY)["systemMessage"]
    assert "redact-secrets" in agent.send("PostToolBatch")["refusal"]


def test_geminis_calls_are_paired_without_ids(start, tmp_path):
    code = """from cline_hooks import *
name, manifest, ids = "pairs", Manifest(["hooks"]), {}
@hookimpl
def before_tool(tool_call): ids[tool_call.tool_call_id] = tool_call.input["command"]
@hookimpl
def after_tool(tool_call): return {"append_context": "It was " + ids[tool_call.tool_call_id]}
"""
    agent = start("gemini", write(tmp_path / "pairs.py", code))
    assert [agent.attempt("one"), agent.attempt("two")] == [None, None]
    for word in "two", "one":
        assert f"It was {word}" in agent.send("PostToolUse", tool_input={"command": word})["additionalContext"]


@every_agent
def test_the_plain_command_answers_too(name, tmp_path):
    write(tmp_path / "guard.py", GUARD)
    event = FakeAgent(name, tmp_path).event("PreToolUse", tool_input={"command": "push"})
    command = [sys.executable, "-m", "cline_hooks", "hook", name, "--plugin", "guard.py"]
    done = subprocess.run(command, input=json.dumps(event), cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert (done.returncode, "No push" in done.stdout, '"deny"' in done.stdout) == (0, True, True), done.stderr


def wait_for(file):
    for _ in range(3000):
        if file.exists():
            return
        time.sleep(0.01)
    pytest.fail(f"{file} never appeared")


@pytest.mark.parametrize("event", ["Stop", "UserPromptSubmit", "SessionEnd", "PostToolBatch"])
def test_a_call_that_is_being_judged_outlasts_its_run_or_its_plugins(event, start, tmp_path):
    agent = start()
    with ThreadPoolExecutor() as pool:
        judged = pool.submit(agent.attempt, "slow")
        wait_for(agent.work / "busy")
        if event == "PostToolBatch":
            write(tmp_path / "guard.py", GUARD + "# changed")
        assert (agent.send(event)["status"], judged.result()) == (0, None)


@pytest.mark.parametrize("event", ["UserPromptSubmit", "SessionEnd"])
def test_a_check_of_a_reply_is_given_up_when_the_user_moves_on(event, start, cline_dir):
    write(cline_dir / "plugins.toml", '[verify.config]\ncommand = "touch busy; sleep 600"')
    agent = start("claude", "verify", options=["--accept=verify"])
    with ThreadPoolExecutor() as pool:
        checked = pool.submit(agent.send, "Stop")
        wait_for(agent.work / "busy")
        assert agent.send(event) == checked.result() == {"asks": False, "status": 0}


def test_a_reload_does_not_lift_the_limit_on_more_turns(start, tmp_path, cline_dir):
    write(cline_dir / "plugins.toml", '[verify.config]\ncommand = "false"')
    agent, answers = start("codex", "verify", write(tmp_path / "guard.py", GUARD)), []
    for turn in range(4):
        write(tmp_path / "guard.py", f"{GUARD}# {turn}")
        answers.append("refusal" in agent.send("Stop"))
    assert answers == [True, True, True, False]


def test_a_script_cannot_vanish_in_mid_run(start, cline_dir):
    script = write(cline_dir / "hooks/PreToolUse.sh", "cat > /dev/null")
    agent = start()
    assert agent.attempt("ls") is None
    script.unlink()
    assert "has gone" in agent.attempt("ls")


def test_the_user_is_shown_what_an_observed_guard_would_do(start):
    answer = start(options=["--observe=guard"]).send("PreToolUse", tool_input={"command": "push"})
    assert ("refusal" in answer, "not enforced: blocked by guard" in answer["systemMessage"]) == (False, True)
