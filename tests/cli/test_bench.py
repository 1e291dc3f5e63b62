"""`bench`. No test asserts a timing: saved results are doctored instead."""

import json
from pathlib import Path

import pytest

from tests.cli.shell import cli, plugin_file
from tests.support import write

NAP = "import time; time.sleep(0.001)"


def bench(*args):
    return cli("bench", "--plugin", ".", "--repeat", 3, *args)


def rows(done):
    return {(row["step"], row.get("plugin") or row["kind"]): row for row in json.loads(done.stdout)["rows"]}


def save(result, median):
    doctored = [row | {"medianUs": median if row["step"] == "before_tool" else 1e9} for row in result["rows"]]
    return write(Path("saved.json"), json.dumps(result | {"rows": doctored}))


@pytest.mark.parametrize("loop", ["trio", "asyncio"])
def test_every_shape_of_hook_is_timed_in_a_dry_run(loop):
    write(
        Path("a.py"),
        """
        from cline_hooks import *
        name = "a"
        manifest = Manifest(capabilities=["hooks"])
        def setup(api, ctx):
            print("dry:", ctx.dry_run)
        @hookimpl(wrapper=True)
        def before_tool():
            yield
        @hookimpl
        async def after_tool(input, result):
            assert (input["commands"], result.output) == (["touch ran"], "fine")
            return {"append_context": "Noted."}
        @hookimpl
        def on_event(event):
            assert event.decision or event.text
        """,
    )
    done = bench("--json", "--loop", loop, "--input", '{"commands": ["touch ran"]}', "--output", "fine")
    assert (done.returncode, done.stderr) == (0, "dry: True\n")
    hooks = {(hook, who) for hook in ("before_tool", "after_tool", "on_event") for who in ("a", "dispatch", "overhead")}
    assert rows(done).keys() == {("import", "a"), ("setup", "a"), *hooks}
    assert all(row["medianUs"] <= row["p99Us"] for row in rows(done).values())
    assert not Path("ran").exists()


def test_a_plugin_that_is_not_reached_is_not_free():
    plugin_file("a.py", "return Skip('No.')"), plugin_file("b.py")
    done = bench()
    assert done.returncode == 0
    assert 'before_tool b - - - not reached: "a" skipped the call' in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("hook", "terms"), [("before_tool", ""), ("before_tool", "on_error='ignore'"), ("on_event", "")]
)
def test_a_plugin_that_fails_is_not_free(hook, terms):
    plugin_file("a.py", "raise ValueError('Broken.')", f"{hook}()", terms)
    done = bench("--json")
    assert done.returncode == 1
    assert "Broken." in rows(done)[hook, "a"]["note"]
    assert rows(done)[hook, "a"].get("medianUs") is None


def test_an_observer_that_first_fails_on_a_decision_is_not_free():
    plugin_file("a.py", "return Skip('No.')"), plugin_file("b.py", "1 / 0", "on_event()")
    assert rows(bench("--json"))["on_event", "b"]["failed"]


def test_a_slow_hook_is_cut_short():
    plugin_file("a.py", "import time; time.sleep(0.3)")
    assert rows(bench("--json", "--repeat", 10_000))["before_tool", "a"]["samples"] < 10_000


def test_compare():
    plugin_file("a.py", NAP), plugin_file("b.py")
    result = json.loads(bench("--json").stdout)
    Path("b.py").unlink(), plugin_file("c.py")

    done = bench("--compare", save(result, 1e9))
    assert done.returncode == 0
    assert "Gone: before_tool b" in done.stdout
    assert "New: before_tool c" in done.stdout

    done = bench("--compare", save(result, 1), "--json")
    assert done.returncode == 1
    assert "Slower: before_tool a, 1.00 µs -> " in done.stderr
    assert rows(done)
    assert bench("--compare", "saved.json", "--threshold", 1e12).returncode == 0


@pytest.mark.parametrize(
    ("saved", "args", "message"),
    [
        ("", ["--threshold", 5], "goes with --compare"),
        ("", ["--compare", "saved.json", "--threshold", "nan"], "0 or more"),
        ("[]", ["--compare", "saved.json"], "not a saved result"),
        ('{"formatVersion": 99}', ["--compare", "saved.json"], "format version 99"),
        ("", ["--input", "{}"], "does not fit the schema"),
    ],
)
def test_bad_usage(saved, args, message):
    plugin_file("a.py"), write(Path("saved.json"), saved)
    done = bench(*args)
    assert done.returncode == 2
    assert message in done.stderr


GROWING = """
    from cline_hooks import *
    name, manifest = "a", Manifest(["hooks", "rules", "messageBuilders"])
    def setup(api, ctx):
        api.register_rule(Rule("fixed", "Be brief."))
        api.register_rule(Rule("made", lambda: "Be kind."))
        api.register_message_builder(MessageBuilder("same", lambda messages: messages))
    @hookimpl
    def before_model(request):
        print("history", len(request.messages))
        import time; time.sleep(len(request.messages) // 100 / 200)
    @hookimpl
    def after_tool(input, result):
        print(input["commands"], result.output)
"""


@pytest.mark.parametrize("options", [[], ["--history", 400]])
def test_rules_and_builders_are_timed_and_what_grows_is_flagged(options):
    write(Path("a.py"), GROWING)
    found = rows(bench("--json", *options))
    assert {step for step, _ in found} >= {'rule "made"', 'message builder "same"'}
    assert ('rule "fixed"', "a") not in found
    assert "grows with the history" in found["before_model", "a"]["note"]
    assert found['rule "made"', "a"].get("growthUs") is None


def test_a_script_gives_the_calls_and_the_history():
    write(Path("a.py"), GROWING)
    calls = [{"name": "run_commands", "input": {"commands": [word]}, "output": word.upper()} for word in ("a", "b")]
    said = bench("--script", write(Path("run.json"), json.dumps([{"toolCalls": calls}]))).stderr.splitlines()
    assert {"history 4", "['a'] A", "['b'] B"} <= set(said)


def test_a_rise_that_does_not_come_again_is_no_alarm():
    plugin_file("a.py", "import time; time.sleep(0.05 * slow)")
    write(
        Path("a.py"),
        "import os; slow = not os.path.exists('seen'); open('seen', 'w').close()\n" + Path("a.py").read_text(),
    )
    result = json.loads(bench("--json").stdout)
    Path("seen").unlink()
    assert bench("--compare", save(result, 10_000)).returncode == 0
