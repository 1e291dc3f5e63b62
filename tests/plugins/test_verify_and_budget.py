import pytest

from cline_hooks import Message, PluginError
from tests.support import calls, plugin, tool

DONE = {"text": "Done."}


@pytest.mark.parametrize(
    ("config", "said"),
    [({"command": "echo oops; exit 3"}, "status 3"), ({"command": "echo oops; sleep 9", "timeout": 0.3}, "over 0.3 s")],
)
def test_verify_sends_a_failure_back(plugin_harness, workspace, config, said):
    trial = plugin_harness("verify", cwd=workspace, config=config, max_continues=1).run([DONE] * 2)
    feedback = trial.requests[1].messages[-1].text
    assert (trial.status, said in feedback, feedback.endswith("oops\n")) == ("failed", True, True)


def test_verify_runs_only_when_the_model_wants_to_finish(plugin_harness, workspace):
    trial = plugin_harness("verify", cwd=workspace, config={"command": "echo ran >> log"}).run([calls(("a", {}))])
    assert (trial.status, (workspace / "log").read_text()) == ("completed", "ran\n")


def test_budget_counts_each_call_once_over_all_runs(plugin_harness):
    harness, two = plugin_harness("budget", config={"calls": 3}), calls(("a", {}), ("b", {}))
    trials = [harness.run([two]), harness.run([calls(("a", {})), calls(("a", {}))])]
    assert [(trial.status, len(trial.executed)) for trial in trials] == [("completed", 2), ("aborted", 1)]


def test_budget_makes_no_request_once_the_tokens_are_spent(plugin_harness):
    turn = calls(("a", {})) | {"usage": {"inputTokens": 40, "outputTokens": 10}}
    trial = plugin_harness("budget", config={"tokens": 100}).run([turn] * 3)
    assert (len(trial.requests), trial.result.reason) == (2, "This session has used 100 tokens of its 100.")


@pytest.mark.parametrize("name", ["verify", "budget"])
def test_neither_loads_with_nothing_to_do(plugin_harness, name):
    with pytest.raises(PluginError, match=rf"\[{name}.config\]"):
        plugin_harness(name)


def test_verify_checks_a_tool_that_would_complete_the_run(plugin_harness, workspace):
    config, submit = {"command": "test -e seen || ! touch seen"}, calls(("submit", {}))
    harness = plugin_harness("verify", cwd=workspace, config=config, tools=[tool("submit", completes_run=True)])
    trial = harness.run([submit] * 3)
    assert (trial.status, len(trial.requests)) == ("completed", 2)
    assert "You are not done" in trial.requests[1].messages[-1].content[0].output["error"]


def test_verify_checks_a_reply_whose_calls_a_later_plugin_took_out(plugin_harness, workspace):
    dropper = plugin("dropper", after_model=lambda: {"message": Message("assistant", "Done.")})
    settings = {"cwd": workspace, "plugin_config": {"verify": {"command": "false"}}, "max_continues": 0}
    assert plugin_harness("verify", dropper, **settings).run([calls(("a", {}))]).status == "failed"


@pytest.mark.parametrize(
    ("name", "config", "said"),
    [
        ("budget", {"calls": True}, 'config.calls: the value is not of type "integer"'),
        ("budget", {"tokens": -1}, "'tokens' must be >= 0"),
        ("verify", {"command": "true", "timeout": 0}, "'timeout' must be > 0"),
    ],
)
def test_senseless_settings_are_refused(plugin_harness, name, config, said):
    with pytest.raises(PluginError, match=said):
        plugin_harness(name, config=config)
