import pytest

from cline_hooks import PluginError
from tests.support import calls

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
