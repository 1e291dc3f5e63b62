import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.cli.shell import COMMAND, Terminal, cli, commands, plugin_file, script, wait_until
from tests.support import image_block, write

DONE = {"text": "Done."}
NO_PUSH = "return Skip('Not yours.') if 'push' in str(input) else None"


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_plugins_guard_rewrite_and_annotate(loop):
    plugin_file("guard.py", NO_PUSH, terms="guard=True")
    plugin_file("shout.py", "return {'input': {'commands': [c.replace('hi', 'HI') for c in input['commands']]}}")
    plugin_file("note.py", "return {'append_context': 'Careful.'}", hook="after_tool()")
    turns = script(commands("echo hi > out"), commands("touch push"), DONE)

    done = cli("run", "--script", turns, "--plugin", ".", "--yes", "--loop", loop)

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        '> run_commands {"commands": ["echo hi > out"]}',
        "  input changed by shout",
        '  now {"commands": ["echo HI > out"]}',
        "  context added by note",
        "  | (no output)",
        '> run_commands {"commands": ["touch push"]}',
        "  blocked by guard: Not yours.",
        "  context added by note",
        "Done.",
    ]
    assert Path("out").read_text() == "HI\n"
    assert not Path("push").exists()


def test_trace_shows_every_decision():
    plugin_file("quiet.py", "return {}", hook="before_model()")
    assert "quiet" not in cli("run", "--script", script(DONE), "--plugin", "quiet.py").stdout
    assert "[before_model] passed by quiet" in cli("run", "--script", script(DONE), "--plugin", ".", "--trace").stdout


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [("return Stop('Enough.')", 3, 'stopped by "p": Enough.'), ("1 / 0", 1, "p.py:6): before_tool raised ZeroDiv")],
)
def test_a_stop_and_a_failure_have_their_own_status(body, status, message):
    done = cli("run", "--script", script(commands("touch ran"), DONE), "--plugin", plugin_file("p.py", body), "--yes")
    assert done.returncode == status
    assert message in done.stderr
    assert not Path("ran").exists()


def test_json_lines_hold_events_and_nothing_else():
    write(
        Path("p.py"),
        """
        from cline_hooks import Manifest, create_tool
        name, manifest = "p", Manifest(capabilities=["tools"])
        print("noise")
        @create_tool
        def work(context):
            context.emit_update("unredacted")
        def setup(api, ctx):
            api.register_tool(work)
        """,
    )
    done = cli("run", "--script", script({"toolCalls": [{"name": "work"}]}, DONE), "--plugin", "p.py", "--json")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert "tool-updated" in [event["type"] for event in events]
    assert "unredacted" not in done.stdout
    assert all("messages" not in event["snapshot"] for event in events)
    assert events[-1]["result"]["outputText"] == "Done."
    assert done.stderr == "noise\n"


def test_text_from_models_and_tools_is_not_obeyed_by_the_terminal():
    turns = script(commands(r"printf '\033]0;title\007'"), {"text": ["\x1b", "[2J [bold]x[/bold] \u202e \ud800"]})
    with Terminal("run", "--script", turns, "--yes") as terminal:
        assert terminal.wait() == 0
    assert r"\x1b]0;title\x07" in terminal.screen
    assert r"\x1b[2J [bold]x[/bold] \u202e \ud800" in terminal.screen


def test_without_a_terminal_a_command_needs_yes():
    done = cli("run", "--script", script(commands("touch ran"), DONE), stdin="y\n")
    assert "--yes" in done.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_a_terminal_asks_for_each_call(loop):
    with Terminal(
        "run", "--script", script(commands("touch a"), commands("touch b"), DONE), "--loop", loop
    ) as terminal:
        for answer in "y\n", "\n":
            terminal.expect("[y/N]")
            terminal.type(answer)
        assert terminal.wait() == 0
    assert (Path("a").exists(), Path("b").exists()) == (True, False)


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_whole_command(number, loop):
    plugin_file("p.py", "open('status', 'x').write(result.status)", hook="after_run(result)")
    turns = script(commands("sleep 60 & echo $! > new; mv new pid; wait"), DONE)
    with Terminal("run", "--script", turns, "--yes", "--plugin", "p.py", "--loop", loop) as terminal:
        wait_until(Path("pid").exists)
        terminal.process.send_signal(number)
        assert terminal.wait() == 130
    assert "Traceback" not in terminal.screen
    assert Path("status").read_text() == "aborted"
    state = subprocess.run(["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()], capture_output=True, text=True)
    assert state.stdout.strip()[:1] in ("", "Z")


def test_the_run_ends_when_its_reader_goes_away():
    turns = script(commands("while [ ! -e closed ]; do sleep 0.02; done"), commands("touch late"), DONE)
    with subprocess.Popen([*COMMAND, "run", "--script", turns, "--yes"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        Path("closed").touch()
    assert process.returncode == 130
    assert not Path("late").exists()


@pytest.mark.parametrize(
    ("files", "args", "message"),
    [
        ({}, [], "either --model"),
        ({}, ["--model", "openai:x"], "Give a PROMPT"),
        ({}, ["hi", "--model", "opnai:x"], 'Unknown provider "opnai". Did you mean "openai"?'),
        ({}, ["hi", "--model", "gpt"], "provider:model-id"),
        ({}, ["hi", "--model", "anthropic:x"], "ANTHROPIC_API_KEY"),
        ({}, ["--script", "gone.json"], "Cannot read gone.json"),
        ({"s": '[\n{"text": "a",}]'}, ["--script", "s"], "s:2:"),
        ({"s": '{"txet": "a"}'}, ["--script", "s"], 's:1: unknown field "txet". Did you mean "text"?'),
        ({"s": "[" * 5000}, ["--script", "s"], "nested deeper than 200"),
        ({"s": "{}"}, ["--script", "s", "--plugin", "workspace-tool"], 'Did you mean "workspace-tools"?'),
        ({"s": "{}", "p.py": "\nimport nowhere"}, ["--script", "s", "--plugin", "p.py"], "p.py:2): the file does not"),
        (
            {"s": "{}", "p.py": "name = 'p'\nmanifest = {'capabilities': ['hook']}"},
            ["--script", "s", "--plugin", "p.py"],
            'p.py): invalid manifest: unknown capability "hook". Did you mean "hooks"?',
        ),
    ],
)
def test_bad_input_gets_one_message(files, args, message):
    for name, text in files.items():
        Path(name).write_text(text)
    done = cli("run", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert done.stderr.count("Error: ") - done.stderr.count("ModuleNotFoundError: ") == 1


def test_a_broken_discovered_plugin_is_reported_and_left_out(cline_dir):
    write(cline_dir / "plugins/bad.py", "raise SystemExit(9)")
    done = cli("run", "--script", script(DONE))
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert "bad.py:1" in done.stderr
    assert cli("run", "--script", script(DONE), "--strict").returncode == 2
    assert cli("run", "--script", script(DONE), "--no-discover").stderr == ""


def test_a_broken_guard_stops_everything(cline_dir):
    plugin_file(cline_dir / "plugins/guard.py", "return (", terms="guard=True")
    done = cli("run", "--script", script(commands("touch ran"), DONE), "--yes")
    assert done.returncode == 2
    assert "It is a guard" in done.stderr
    assert not Path("ran").exists()


def test_demo():
    done = cli("demo")
    assert done.returncode == 0
    assert "model is scripted" in done.stdout
    assert "blocked by no-push" in done.stdout
    assert "sk-demo" not in done.stdout
    assert done.stdout.count("Checked: ") == 3


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("{'system_prompt': str(snapshot.iteration)}", "the system prompt"),
        ("{'messages': request.messages[-2:]}", "earlier messages"),
        ("{'system_prompt': 'The same.', 'messages': request.messages + request.messages[:1]}", None),
    ],
)
def test_a_trace_shows_silence_and_times_and_what_costs_the_cache(answer, named):
    plugins = plugin_file("quiet.py"), plugin_file("a.py", f"return {answer}", "before_model(snapshot, request)")
    turns = script(commands("true"), {"text": "Done."})
    done = cli("run", "--script", turns, "--yes", "--trace", *(f"--plugin={each}" for each in plugins))
    assert re.search(r"> run_commands .*\n  \[before_tool\] no answer from quiet \([\d.]+ .s\)\n", done.stdout)
    assert re.findall("a altered (.*), which costs the prompt cache", done.stdout) == [named] * bool(named)


def test_an_image_is_named_and_not_printed():
    call = {"name": "run_commands", "input": {"commands": ["shoot"]}, "output": [image_block()]}
    done = cli("run", "--script", script({"toolCalls": [call]}, DONE))
    assert re.search(r"\[image 1, 15,\d+ bytes\]", done.stdout)
    assert "iVBOR" not in done.stdout


def test_model_options_are_json_or_plain_words():
    show = plugin_file("show.py", "print(dict(request.options))", hook="before_model(request)")
    pairs = ["n=1", "n=0.5", "effort=high", 'thinking={"a": "b=c"}', "cache_control=null", 'user="7"']
    done = cli("run", "--script", script(DONE), "--plugin", show, *(f"--option={pair}" for pair in pairs))
    expected = {"n": 0.5, "effort": "high", "thinking": {"a": "b=c"}, "cache_control": None, "user": "7"}
    assert done.stdout.splitlines() == [str(expected), "Done."]


@pytest.mark.parametrize(
    ("pair", "fix"),
    [("n", "KEY=VALUE"), ("=1", "KEY=VALUE"), ("a={b:1}", "single quotes"), ("a=False", "false"), ("a=.5", "0.5")],
)
def test_a_malformed_model_option_is_a_usage_error(pair, fix):
    done = cli("run", "--script", script(DONE), "--option", pair)
    assert done.returncode == 2
    assert fix in done.stderr


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_no_tool_starts_after_ctrl_c_even_if_that_lands_in_a_finalizer(loop):
    finalizer = "weakref.finalize(set(), signal.raise_signal, signal.SIGINT)"
    plugin = plugin_file("unlucky.py", f"{finalizer} and None", hook="before_tool()")
    write(plugin, "import signal, weakref\n" + plugin.read_text())
    done = cli("run", "--script", script(commands("touch late"), DONE), "--plugin", plugin, "--yes", "--loop", loop)
    assert (done.returncode, Path("late").exists()) == (130, False)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_a_hook_that_blocks(name):
    plugin = plugin_file("stuck.py", f"signal.raise_signal(signal.{name}) or signal.pause()", hook="before_run()")
    write(plugin, "import signal\n" + plugin.read_text())
    assert cli("run", "--script", script(DONE), "--plugin", plugin).returncode == 130
