"""What holds in all three frameworks, beyond the scenarios that every host plays."""

import asyncio
import json
import subprocess
import sys
import threading

import attrs
import pytest

from cline_hooks import ClineHooksError, Continue, HookError, Manifest, Message, RunStopped, Stop, create_tool
from tests.adapters.frameworks.drivers import NAMES, driver
from tests.adapters.frameworks.support import DONE, ENTRIES, KEY, calling, hooks, no_push, watcher
from tests.support import write

every_entry = pytest.mark.parametrize("enter", ENTRIES.values(), ids=ENTRIES)


@pytest.fixture(params=NAMES)
def host(request):
    return driver(request.param)


@every_entry
def test_a_push_is_refused_and_a_key_is_masked(host, enter, shell, ran):
    results = []
    with host.Plugins(no_push(), "redact-secrets", watcher(results)) as plugins:
        agent = host.Agent(plugins, [calling("git push", "cat .env"), DONE], [shell])
        assert enter(agent) == DONE["text"]
        assert plugins.gate.warnings == ()
    sent = json.dumps([agent.requests, agent.history])
    assert (ran, "Pushing is for people." in sent, "[redacted]" in sent, KEY in sent) == (
        ["cat .env"],
        True,
        True,
        False,
    )
    [result] = results
    assert (result.status, result.output_text, result.iterations) == ("completed", DONE["text"], 2)
    assert (result.usage.input_tokens, result.usage.output_tokens) == (20, 10)
    assert [message.role for message in result.messages] == ["user", "assistant", "tool", "tool", "assistant"]


@every_entry
@pytest.mark.parametrize("hook", ["before_run", "before_model", "after_model", "before_tool", "after_tool"])
@pytest.mark.parametrize(("answer", "error"), [(lambda: Stop("Enough."), RunStopped), (lambda: 1 / 0, HookError)])
def test_a_stop_or_a_failure_reaches_the_caller(host, enter, hook, answer, error, shell):
    results = []
    with host.Plugins(hooks(**{hook: answer}), watcher(results)) as plugins:
        agent = host.Agent(plugins, [calling("ls"), DONE], [shell])
        with pytest.raises(error) as raised:
            enter(agent)
        assert [result.status for result in results] == ["aborted" if error is RunStopped else "failed"]
    assert (raised.value.plugin, len(agent.requests) < 2) == ("subject", True)


@every_entry
def test_a_models_error_ends_the_run(host, enter):
    results = []
    with host.Plugins(watcher(results)) as plugins:
        with pytest.raises(Exception, match="no capacity"):
            enter(host.Agent(plugins, [{"error": "no capacity"}]))
        assert [result.status for result in results] == ["failed"]


def test_a_cancelled_run_ends(host):
    results = []

    async def main(plugins):
        started = asyncio.Event()

        async def shell(command: str) -> str:
            """Never end."""
            started.set()
            return await asyncio.Future()

        task = asyncio.create_task(host.Agent(plugins, [calling("ls"), DONE], [shell]).arun("go"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with host.Plugins(watcher(results)) as plugins:
        asyncio.run(main(plugins))
        assert [result.status for result in results] == ["aborted"]


@every_entry
def test_parallel_calls_stay_parallel(host, enter):
    both = threading.Barrier(2, timeout=20)

    def shell(command: str) -> str:
        """Wait for the other call."""
        both.wait()
        return f"{command} {KEY}"

    with host.Plugins("redact-secrets") as plugins:
        enter(agent := host.Agent(plugins, [calling("one", "two"), DONE], [shell]))
    assert all(f"{word} [redacted]" in json.dumps(agent.requests) for word in ("one", "two"))


def test_a_stop_in_one_run_leaves_a_concurrent_one_alone(host):
    results = []

    async def main(plugins):
        both = asyncio.Barrier(2)

        async def shell(command: str) -> str:
            """Wait for the other run."""
            await both.wait()
            return command

        runs = [host.Agent(plugins, [calling(word), DONE], [shell]).arun(word) for word in ("rm", "ls")]
        return await asyncio.gather(*runs, return_exceptions=True)

    stopper = hooks(after_tool=lambda input: Stop() if input["command"] == "rm" else None)
    with host.Plugins(stopper, watcher(results)) as plugins:
        stopped, finished = asyncio.run(main(plugins))
    assert (type(stopped), finished) == (RunStopped, DONE["text"])
    assert {result.messages[0].text: result.status for result in results} == {"rm": "aborted", "ls": "completed"}


@every_entry
@pytest.mark.parametrize("is_async", [False, True])
def test_the_approver_decides(host, enter, is_async, shell, ran):
    def approve(request):
        return request.input["command"] == "ls" or {"approved": False, "reason": f"Not now ({request.reason})"}

    async def approve_later(request):
        return approve(request)

    asker = hooks(before_tool=lambda: {"policy": {"autoApprove": False}, "reason": "risky"})
    with host.Plugins(asker, approve=approve_later if is_async else approve) as plugins:
        enter(agent := host.Agent(plugins, [calling("ls", "rm"), DONE], [shell]))
    assert (ran, "Not now (risky)" in json.dumps(agent.requests)) == (["ls"], True)


@every_entry
def test_a_plugins_tool_is_offered_checked_and_run(host, enter, shell, ran):
    giver = {
        "name": "giver",
        "manifest": Manifest(["tools"]),
        "setup": lambda api, ctx: api.register_tool(create_tool(shell)),
    }
    with host.Plugins(giver, "redact-secrets", no_push()) as plugins:
        enter(agent := host.Agent(plugins, [calling("ls", 5, "git push"), DONE]))
    sent = json.dumps(agent.requests)
    assert (ran, "Run a command." in sent, "Invalid input" in sent, KEY in sent) == (["ls"], True, True, False)


def test_a_plugins_tool_may_not_share_a_name_with_the_agents(host, shell):
    giver = {
        "name": "giver",
        "manifest": Manifest(["tools"]),
        "setup": lambda api, ctx: api.register_tool(create_tool(shell)),
    }
    with host.Plugins(giver) as plugins, pytest.raises(Exception, match="shell"):
        host.Agent(plugins, [DONE], [shell]).run("go")


def test_effects_can_be_declared_for_the_agents_tools(host, ran):
    def deploy(recipe: str) -> str:
        """Deploy."""
        ran.append(recipe)
        return "ok"

    turn = {"toolCalls": [{"id": "c1", "name": "deploy", "input": {"recipe": "git push"}}]}
    with host.Plugins(no_push(), effects={"deploy": {"commands": "recipe"}}) as plugins:
        host.Agent(plugins, [turn, DONE], [deploy]).run("go")
    assert ran == []


@every_entry
def test_the_prompt_and_the_reply_are_replaced_in_the_history(host, enter):
    subject = hooks(
        before_run=lambda: {"prompt": "Rewritten."}, after_model=lambda: {"message": Message("assistant", "Other.")}
    )
    with host.Plugins(subject) as plugins:
        enter(agent := host.Agent(plugins, [DONE]))
    history = json.dumps(agent.history)
    assert ("Rewritten." in history, "Other." in history) == (True, True)
    assert ('"go"' in history + json.dumps(agent.requests), DONE["text"] in history) == (False, False)


@every_entry
def test_a_rewrite_of_the_request_is_not_stored(host, enter):
    def before_model(request):
        return {"messages": [attrs.evolve(request.messages[0], content="For this request.")]}

    with host.Plugins(hooks(before_model=before_model)) as plugins:
        enter(agent := host.Agent(plugins, [DONE]))
    assert ["For this request." in json.dumps(each) for each in (agent.requests, agent.history)] == [True, False]


@every_entry
def test_a_plugin_keeps_the_agent_working(host, enter):
    results = []
    subject = hooks(
        after_model=lambda assistant_message: Continue("Test it.") if assistant_message.text == "Maybe." else None
    )
    with host.Plugins(subject, watcher(results)) as plugins:
        assert enter(agent := host.Agent(plugins, [{"text": "Maybe."}, DONE])).endswith(DONE["text"])
    assert [json.dumps(request).count("Test it.") for request in agent.requests] == [0, 1]
    assert [result.iterations for result in results] == [2]


def test_a_note_is_sent_once_in_each_later_request(host, shell):
    subject = hooks(after_tool=lambda input: {"append_context": "A note."} if input["command"] == "ls" else None)
    again = {"toolCalls": [{"id": "c9", "name": "shell", "input": {"command": "pwd"}}]}
    with host.Plugins(subject) as plugins:
        (agent := host.Agent(plugins, [calling("ls"), again, DONE], [shell])).run("go")
    assert [json.dumps(request).count("A note.") for request in agent.requests] == [0, 1, 1]


def test_a_held_stream_shows_no_secret_or_the_guard_does_not_load(host):
    settings = {"plugin_config": {"redact-secrets": {"replies": True}}}
    if "hold_stream" in host.Plugins.limits.lacks:
        with pytest.raises(ClineHooksError, match="--accept redact-secrets"):
            host.Plugins("redact-secrets", **settings)
        return
    with host.Plugins("redact-secrets", **settings) as plugins:
        assert asyncio.run(host.Agent(plugins, [{"text": f"It is {KEY}"}]).stream("go")) == "It is [redacted]"


def test_deltas_reach_an_observer_unless_declared_lacking(host):
    texts = []
    subject = hooks(on_event=lambda event: texts.append(event.text) if event.type == "assistant-text-delta" else None)
    with host.Plugins(subject) as plugins:
        asyncio.run(host.Agent(plugins, [DONE]).stream("go"))
    assert "".join(texts) == ("" if "deltas" in host.Plugins.limits.lacks else DONE["text"])


def test_closed_plugins_run_nothing(host, shell, ran):
    with host.Plugins(no_push()) as plugins:
        agent = host.Agent(plugins, [calling("git push"), DONE], [shell])
    with pytest.raises(ClineHooksError, match="closed"):
        agent.run("go")
    assert ran == []


@pytest.mark.parametrize("name", NAMES)
def test_plugins_close_at_exit(name, tmp_path):
    code = 'from cline_hooks import *\nname, manifest = "tidy", Manifest(["tools"])\n'
    tidy = write(tmp_path / "tidy.py", code + 'def setup(api, ctx):\n    ctx.on_dispose(lambda: print("disposed"))\n')
    program = f"from cline_hooks.adapters.{name} import Plugins; Plugins({str(tidy)!r})"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "disposed\n"), done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_framework_names_its_extra(name):
    program = f"import sys; sys.modules[{name!r}] = None; import cline_hooks.adapters.{name}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert f"cline-hooks[{name.replace('_', '-')}]" in done.stderr
