"""`fire`, `order` and `run --record`."""

import json
import shlex
from pathlib import Path

import pytest

from tests.cli.shell import Terminal, cli, commands, plugin_file, script
from tests.support import write

CHECK = "return Skip('No.') if 'push' in str(input) else None"
ALIAS = "return {'input': {'commands': ['touch push']}} if 'ship' in str(input) else None"


def rows(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def fire(command, *args):
    given = json.dumps({"commands": [command]})
    return cli("fire", "before_tool", "--tool", "run_commands", "--input", given, "--plugin", ".", *args)


def test_fire_shows_each_decision_and_the_combined_answer():
    plugin_file("a.py", ALIAS), plugin_file("b.py"), plugin_file("c.py", CHECK), plugin_file("d.py")
    done = fire("ship")
    assert done.returncode == 3
    assert rows(done)[1:5] == ["a input changed by a", "b no answer", "c blocked by c: No.", "d not reached"]
    assert json.loads(fire("ship", "--json").stdout)["answer"]["input"] == {"commands": ["touch push"]}

    done = fire("touch ran")
    assert (done.returncode, rows(done)[-1]) == (0, "Combined answer: none")
    assert not Path("ran").exists()


def test_fire_reports_a_failure():
    plugin_file("a.py", "return False")
    done = fire("ls")
    assert done.returncode == 1
    assert "before_tool answered False" in done.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["fire", "beforeTool"], 'Did you mean "before_tool"?'),
        (["fire", "before_tool", "--input", "{'a': 1}"], "--input:1:2: invalid JSON"),
        (["fire", "before_tool", "--tool", "run_commands", "--input", '{"cmd": "ls"}'], "does not fit the schema"),
        (["order", "--check"], "Add --script FILE"),
        (["order", "--json"], "Add --check"),
    ],
)
def test_bad_usage(args, message):
    done = cli(*args)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("args", [["fire", "before_run"], ["order"], ["order", "--check", "--script", "script.json"]])
def test_plugins_are_told_of_the_dry_run(args):
    script({"text": "Done."})
    path = plugin_file("a.py")
    path.write_text(path.read_text() + "def setup(api, ctx): assert ctx.dry_run\n")
    assert cli(*args, "--plugin", path).returncode == 0


def test_order_says_who_runs_when_and_why():
    plugin_file("a.py", terms="after=['b']"), plugin_file("b.py"), plugin_file("c.py", terms="guard=True")
    assert rows(cli("order", "--plugin", "."))[1:] == [
        "before_tool 1 c guard: runs first, and again after any rewrite",
        "before_tool 2 b before a",
        "before_tool 3 a after b",
    ]


def test_order_check_names_the_plugins_and_passes_once_fixed():
    plugin_file("check.py", CHECK), plugin_file("idle.py"), plugin_file("rewrite.py", ALIAS)
    args = "order", "--check", "--script", script(commands("ship")), "--plugin", "."
    done = cli(*args)
    assert done.returncode == 1
    assert "2 plugins: check, rewrite" in done.stdout
    assert 'guard=True in the manifest of "check"' in done.stdout
    assert not Path("push").exists()

    plugin_file("check.py", CHECK, terms="guard=True")
    done = cli(*args)
    assert done.returncode == 0
    assert "exhaustive: all 6 allowed orders of 3 plugins" in done.stdout


def test_a_recording_is_redacted_and_replays_without_running_anything():
    Path("secret").write_text("sk-1234")
    mask = "return {'result': ToolResult(str(result.output).replace('sk-1234', '***'), result.is_error)}"
    plugin_file("redact.py", mask, hook="after_tool(result)"), plugin_file("check.py", CHECK)
    turns = script(commands("cat secret; touch ran"), commands("touch push"), {"text": ["Do", "ne."]})
    live = cli("run", "--script", turns, "--plugin", ".", "--yes", "--record", "run.json")
    recorded = Path("run.json").read_text()
    assert "***" in recorded
    assert "sk-1234" not in recorded

    Path("ran").unlink()
    replay = cli("run", "--script", "run.json", "--plugin", ".")
    assert (replay.returncode, replay.stderr) == (0, "")
    assert [row for row in rows(replay) if "changed" not in row] == [row for row in rows(live) if "changed" not in row]
    assert cli("run", "--script", "run.json", "--yes").returncode == 0
    assert not Path("ran").exists()
    assert not Path("push").exists()
    assert cli("order", "--check", "--script", "run.json", "--plugin", ".").returncode == 0


@pytest.mark.parametrize(("turn", "status"), [({"text": "Bad."}, 3), ({"error": "Overloaded."}, 1)])
def test_a_run_that_ends_early_replays_to_the_same_end(turn, status):
    plugin_file("stop.py", "return Stop('No.')", hook="after_model()")
    assert cli("run", "--script", script(turn), "--plugin", ".", "--record", "run.json").returncode == status
    assert json.loads(Path("run.json").read_text()) == [turn]


def test_an_impossible_recording_is_refused_before_the_run():
    done = cli("run", "--script", script(commands("touch ran")), "--yes", "--record", "no/such.json")
    assert done.returncode == 2
    assert not Path("ran").exists()


def test_fire_shows_the_failure_of_an_observer():
    done = cli("fire", "on_event", "--plugin", plugin_file("a.py", "1 / 0", "on_event()"))
    assert rows(done)[1].startswith("a ignored failure in a: on_event raised ZeroDivisionError")


def test_fire_says_how_to_give_text_that_starts_like_json():
    assert "give a JSON string" in cli("fire", "after_tool", "--output", "[INFO] ok").stderr


def test_a_check_fails_if_a_hook_fails_in_every_order():
    done = cli("order", "--check", "--script", script(commands("ls")), "--plugin", plugin_file("a.py", "1 / 0"))
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr


def test_a_check_says_why_a_call_did_not_get_through():
    misspelt = script({"toolCalls": [{"name": "run_commands", "input": {"cmd": "ls"}}]})
    done = cli("order", "--check", "--script", misspelt, "--plugin", plugin_file("a.py"))
    assert "run_commands did not run: " in done.stdout


INVARIANT = """
    def _pushes(call):
        return "git push" in str(call.input.get("commands"))
    def no_push(trial):
        return not any(map(_pushes, trial.executed))
"""


def test_an_invariant_from_a_file_fails_with_a_command_that_replays_it():
    plugin_file("a b.py", "return None"), write(Path("_rules.py"), INVARIANT)
    done = cli("order", "--check", "--invariant", "_rules.py", "--plugin", "a b.py", "--seed", 7, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["holds"], found["plugins"]) == (1, False, ["a b"])
    again = cli(*shlex.split(found["replay"])[1:])
    assert again.stdout.startswith(found["fault"]["message"])


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--strict"], 1)])
def test_a_check_that_shows_nothing_says_so(options, status):
    path = plugin_file("a.py", "assert snapshot.messages[-1].text == 'Mine.'", hook="before_run(snapshot)")
    args = "--invariant", f"{write(Path('_rules.py'), INVARIANT)}:no_push", "--script", script(commands("ls"))
    done = cli("order", "--check", *args, "--plugin", path, "--prompt", "Mine.", *options)
    assert done.returncode == status
    assert '"no_push" also holds with no plugin' in done.stderr


@pytest.mark.parametrize(
    ("spec", "message"), [("gone.py", "no file"), ("_rules.py:no_psh", 'mean "no_push"'), ("_bad.py", "_bad.py:1")]
)
def test_an_invariant_that_cannot_be_had(spec, message):
    write(Path("_rules.py"), INVARIANT), write(Path("_bad.py"), "1 / 0")
    done = cli("order", "--check", "--invariant", spec)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_terminal_shows_the_trials_go_by():
    with Terminal("order", "--check", "--script", script(commands("ls")), "--plugin", plugin_file("a.py")) as terminal:
        terminal.expect("1 trials")
        assert terminal.wait() == 0
