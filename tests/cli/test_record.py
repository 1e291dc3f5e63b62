"""What `run --record` may write to, and that what it writes replays."""

import json
import os
import signal
from pathlib import Path

import pytest

from cline_hooks.data.files import MAX_BYTES
from cline_hooks.providers.scripted import read_script
from cline_hooks.testing.script_files import ScriptFile
from tests.cli.shell import Terminal, cli, commands, plugin_file, script
from tests.support import write

DONE = {"text": "Done."}


def record(target, command="touch ran"):
    return cli("run", "--script", script(commands(command), DONE), "--yes", "--record", target)


def outputs_read_back(*outputs):
    ScriptFile(Path("out")).write([{"toolCalls": [{"name": "t", "output": output} for output in outputs]}])
    return [call.output for call in read_script(Path("out"))[0].tool_calls]


@pytest.mark.parametrize("target", ["notes", "link", "loop", "unread", "n" * 300])
def test_an_unfit_target_is_refused_before_the_run(target):
    Path("notes").write_text('{"name": "mine"}')
    Path("link").symlink_to("notes")
    Path("loop").symlink_to("loop")
    os.mkfifo("unread")
    done = record(target)
    assert (done.returncode, "Cannot record" in done.stderr) == (2, True)
    assert Path("notes").read_text() == '{"name": "mine"}'
    assert not Path("ran").exists()


def test_a_link_and_the_mode_of_its_empty_target_stay():
    Path("real").touch(0o640)
    Path("link").symlink_to("real")
    assert record("link").returncode == 0
    assert (Path("link").is_symlink(), Path("real").stat().st_mode & 0o777) == (True, 0o640)
    assert len(read_script(Path("real"))) == 2


def test_a_pipe_gets_the_script():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert record("pipe").returncode == 0
        assert json.load(reader)[-1] == DONE


def test_a_file_that_the_run_made_is_kept_and_so_is_the_recording(monkeypatch, workspace):
    monkeypatch.setenv("TMPDIR", str(workspace))
    done = record("out", "echo work > out")
    [rescued] = workspace.glob("recording-*.json")
    assert (done.returncode, Path("out").read_text(), len(read_script(rescued))) == (2, "work\n", 2)
    assert rescued.name in done.stderr


def test_odd_values_read_back():
    deep = json.loads("[" * 200 + "]" * 200)
    nested, number, text = outputs_read_back(deep, 16**5000, "\ud800\0\r")
    assert json.dumps(nested) == "[" * 196 + '"[[[[]]]]"' + "]" * 196
    assert (number, text) == (hex(16**5000), "\ud800\0\r")


def test_only_the_largest_value_is_cut_to_fit(caplog):
    large, small = outputs_read_back("x" * MAX_BYTES, {"a": 1})
    assert (len(large) > MAX_BYTES - 1000, small) == (True, {"a": 1})
    assert "too large" in caplog.text


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
@pytest.mark.parametrize(
    ("flags", "moment", "last"),
    [
        (["--yes"], "> run_commands", "interrupted here"),
        ([], "[y/N]", "interrupted here"),
        (["--plugin", "slow.py"], "Half", "Half"),
    ],
)
def test_an_interrupted_run_replays(flags, moment, last, loop):
    slow = plugin_file("slow.py", "event.text == 'Half' and await anyio.sleep(60)", hook="on_event(event)")
    write(slow, "import anyio\n" + slow.read_text().replace("def ", "async def "))
    turns = script({"text": ["Half", " way."], **commands("sleep 60")}, DONE)
    with Terminal("run", "--script", turns, "--record", "out", "--loop", loop, *flags) as terminal:
        terminal.expect(moment)
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.wait() == 130
    replay = cli("run", "--script", "out")
    assert (replay.returncode, replay.stderr) == (0, "")
    assert last in replay.stdout.splitlines()[-1]
