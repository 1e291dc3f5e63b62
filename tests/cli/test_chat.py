import json
import signal
import subprocess
from pathlib import Path

import pytest

from cline_hooks.loading.paths import data_dir
from tests.cli.shell import COMMAND, Terminal, cli, commands, plugin_file, script
from tests.support import write

DESK = r"""
    import os, anyio
    from cline_hooks import *
    from cline_hooks.providers.scripted import ScriptedModel
    name = "desk"
    manifest = Manifest(capabilities=["hooks", "commands", "providers", "automationEvents"])
    runs = []

    @hookimpl
    def before_run(snapshot):
        runs.append(snapshot.messages[-1].text)

    async def hang(text):
        print("hanging")
        await anyio.sleep_forever()

    def setup(api, ctx):
        def ring(text=""):
            ctx.automation.ingest_event(event_type="bell.rang", subject="front\ndoor")

        async def watch():
            while not os.path.exists("bell"):
                await anyio.sleep(0.02)
            print("\x1b[2Jding")
            ring()

        api.register_automation_event_type(AutomationEventType("bell.rang", "bell"))
        api.register_provider(Provider("echo", "", lambda model_id: ScriptedModel([{"text": f"I am {model_id}."}])))
        api.register_command(Command("runs", "<b>So far</b>", lambda text: f"runs: {runs}"))
        api.register_command(Command("ask", "", lambda text: {"reply": "\x1b[1mAsking.", "submit_prompt": text}))
        api.register_command(Command("fail", "", lambda text: 1 / 0))
        api.register_command(Command("hang", "", hang))
        api.register_command(Command("ring", "", ring))
        api.register_command(Command("plugins", "", lambda text: "mine"))
        assert ctx.automation is not None
        ctx.start_task(watch)
        ctx.on_dispose(lambda: open("disposed", "w").close())
"""
WITH_DESK = ("--plugin", "desk.py")
both_loops = pytest.mark.parametrize("loop", ["trio", "asyncio"])


@pytest.fixture(autouse=True)
def desk(workspace, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    write(Path("desk.py"), DESK)


def enter(terminal, keys, answer):
    terminal.expect("\x1b[?2004h")  # Bracketed paste goes on with each prompt.
    terminal.type(keys)
    terminal.expect(answer)


@both_loops
def test_a_chat_outlives_interrupts_and_failures(loop):
    turns = script(commands("touch ran"), {"error": "Overloaded."}, {"text": "Hello."})
    with Terminal("run", "-i", "one", "--script", turns, *WITH_DESK, "--loop", loop) as terminal:
        terminal.expect("[y/N]")
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("Interrupted.")
        enter(terminal, "/hang\r", "hanging")
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("Interrupted.")
        enter(terminal, "two\r", "Overloaded.")
        enter(terminal, "dropped\x03", "\x1b[?2004l")
        enter(terminal, "three\r", "Hello.")
        enter(terminal, "/runs\r", "runs: ['one', 'two', 'three']")
        enter(terminal, "\x04", "")
        assert terminal.wait() == 0
    history = data_dir() / "cline-hooks/history"
    assert "+three" in history.read_text()
    assert history.stat().st_mode & 0o777 == 0o600
    assert not Path("ran").exists()


@pytest.mark.parametrize(("loop", "number"), [("trio", signal.SIGHUP), ("asyncio", signal.SIGTERM)])
def test_the_prompt_completes_shows_background_output_and_obeys_a_signal(loop, number):
    with Terminal("run", "-i", "--model", "echo:x", *WITH_DESK, "--loop", loop) as terminal:
        enter(terminal, "/ru", "<b>So far</b>")
        Path("bell").touch()
        terminal.expect(r"\x1b[2Jding")
        terminal.expect("* bell.rang from desk front door")
        terminal.expect("/ru")
        terminal.process.send_signal(number)
        assert terminal.wait() == 130
    assert "Traceback" not in terminal.screen
    assert Path("disposed").exists()


def test_piped_lines_are_turns():
    lines = "/usr/bin is full\n\n/rnus\n/runs\n/plugins\n/help\n/exit\n/fail\n"
    done = cli("run", "-i", "--model", "echo:x", *WITH_DESK, stdin=lines)
    assert done.returncode == 2
    assert done.stdout.startswith("I am x.\nruns: ['/usr/bin is full']\n")
    assert "hooks, commands, providers" in done.stdout
    assert "/runs     <b>So far</b>" in done.stdout
    assert 'The built-in /plugins hides the /plugins of the plugin "desk"' in done.stderr
    assert "ZeroDivisionError" not in done.stderr


@both_loops
def test_a_signal_ends_a_chat_that_waits_on_a_pipe(loop):
    command = [*COMMAND, "run", "-i", "/runs", "--model", "echo:x", *WITH_DESK, "--loop", loop]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 130
    assert Path("disposed").exists()


@pytest.mark.parametrize(
    ("args", "status", "shown"),
    [
        (["/RUNS"], 0, "runs: []"),
        (["/ask who?", "--model", "echo:x"], 0, "\\x1b[1mAsking.\n/ask submits: who?\nI am x.\n"),
        ([" /runs", "--model", "echo:x"], 0, "I am x."),
        (["/ask who?"], 1, "The command needs a model."),
        (["/fail"], 1, "/fail raised ZeroDivisionError"),
        (["/rnus"], 2, 'Did you mean "/runs"?'),
    ],
)
def test_a_one_shot_command(args, status, shown):
    done = cli("run", *args, *WITH_DESK)
    assert done.returncode == status
    assert shown in done.stdout + done.stderr


def test_commands_and_automation_events_are_json_lines():
    done = cli("run", "-i", "--json", "--model", "echo:x", *WITH_DESK, stdin="/ring\n/ask who?\n")
    rang, _, asked, *events = map(json.loads, done.stdout.splitlines())
    assert (rang["type"], rang["event"]["eventType"]) == ("automation-event", "bell.rang")
    assert asked == {"type": "command-result", "command": "ask", "reply": "\x1b[1mAsking.", "submitPrompt": "who?"}
    assert events[-1]["result"]["outputText"] == "I am x."


@pytest.mark.parametrize(
    "args",
    [
        ["fire", "before_run"],
        ["order", "--check", "--script", "script.json"],
        ["bench", "--repeat", "1"],
        ["plugin", "list"],
    ],
)
def test_dry_commands_have_automation(args):
    script({"text": "Done."})
    assert cli(*args, *WITH_DESK).returncode == 0


def test_a_plugin_is_limited_to_its_providers_and_models():
    terms = "provider_ids=['echo'], model_ids=['big']"
    plugins = (*WITH_DESK, "--plugin", plugin_file("picky.py", "return Stop('No.')", "before_run()", terms))
    assert [cli("run", "hi", "--model", f"echo:{size}", *plugins).returncode for size in ("big", "small")] == [3, 0]
    listing = cli("plugin", "list", *plugins).stdout
    assert "whose provider is echo." in listing
    assert "whose model is big." in listing
