"""Each plugin on the manual's page of recipes does what the page says."""

import json

import pytest

from cline_hooks import Message
from tests.cli.shell import cli
from tests.support import calls, tool, write
from tests.test_docs import BLOCK, FILE_NAME, ROOT

RECIPES = {FILE_NAME.match(code)[1]: code for code in BLOCK.findall((ROOT / "docs/recipes.md").read_text())}
DEPLOY = calls(("run_commands", {"commands": ["deploy prod"]}))


@pytest.fixture(params=[False, True], ids=["in process", "sandboxed"])
def recipe(request, plugin_harness, tmp_path):
    def load(name, **settings):
        return plugin_harness(write(tmp_path / name, RECIPES[name]), cwd=tmp_path, sandbox=request.param, **settings)

    return load


def test_each_is_short():
    assert max(code.count("\n") for code in RECIPES.values()) < 25


def test_until_green(recipe, tmp_path):
    write(tmp_path / "Makefile", "test:\n\t@test -e fixed || { touch fixed; echo 1 failed; false; }\n")
    trial = recipe("until_green.py").run([{"text": "Done."}, {"text": "Fixed."}])
    assert (trial.status, trial.result.output_text) == ("completed", "Fixed.")
    assert "1 failed" in trial.requests[1].messages[-1].text


def test_private_prompt(recipe):
    trial = recipe("private_prompt.py").run([], "Write to me@example.com.")
    assert trial.result.messages[0] == trial.requests[0].messages[0] == Message("user", "Write to [email].")


def test_private_reply(recipe):
    trial = recipe("private_reply.py").run([{"reasoning": "Hm.", "text": ["It is 123-", "45-6789."]}])
    assert [event.text for event in trial.events if event.type.endswith("delta")] == ["It is [number]."]
    assert "6789" not in repr([event.message for event in trial.events])


def test_wrap_up(recipe):
    trial = recipe("wrap_up.py").run([calls(("look", {}))] * 21)
    assert ["Time is short" in request.system_prompt for request in trial.requests[19:21]] == [False, True]


def test_search_cache(recipe):
    asked = []
    search = tool("web_search", lambda input: asked.append(input) or "A page.")
    trial = recipe("search_cache.py", tools=[search]).run([calls(("web_search", {"q": "a"}))] * 2)
    assert (len(asked), len(trial.executed), trial.result.messages[4].content[0].output) == (1, 1, "A page.")


def test_allowance(recipe):
    harness, turn = recipe("allowance.py"), {"text": "Done.", "usage": {"inputTokens": 300_000}}
    assert [harness.run([turn]).status for _ in range(3)] == ["completed", "completed", "aborted"]


def test_careful(recipe):
    def refuse(request):
        return {"approved": False, "reason": f"{request.reason} Use staging."}

    trial = recipe("careful.py", request_tool_approval=refuse).run([DEPLOY])
    assert (trial.executed, "touches production. Use staging." in trial.sent) == ((), True)


def test_observing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = [{"toolCalls": [DEPLOY["toolCalls"][0] | {"output": "Deployed."}]}, {"text": "Done."}]
    write(tmp_path / "careful.py", RECIPES["careful.py"]), write(tmp_path / "turns.json", json.dumps(turns))
    done = cli("run", "--script", "turns.json", "--plugin", "careful.py", "--observe", "careful")
    assert "| Deployed." in done.stdout
    assert done.stderr == "Observed: careful would have set a policy once.\n"
