"""One set of scenarios for every caller of the gate: our loop, the manual's, and the export."""

import json
from typing import NamedTuple

import pytest

from tests.gate import hosts
from tests.support import write

HEAD = "from pathlib import Path\nimport attrs\nfrom cline_hooks import *\n"
STAGE = """
name, manifest = "stage", Manifest(["tools", "rules", "hooks"])
def setup(api, ctx):
    global root
    root = ctx.workspace_info.root_path
    def shell(command: str):
        "Run a command."
        with (root / "ran").open("a") as file:
            print(command, file=file)
        if command == "crash":
            raise ValueError("lost the key hunter" + "2")
        return "the key is hunter" + "2"
    api.register_tool(create_tool(shell))
    api.register_rule(Rule("manners", "Be brief."))
@hookimpl
def after_run(result):
    with (root / "ended").open("a") as file:
        print(result.status == "completed", file=file)
"""
GUARD = """
name, manifest = "guard", Manifest(["hooks"], guard=True)
@hookimpl
def before_tool(input):
    if "push" in input["command"]:
        return Skip("No pushing.")
"""


class Scenario(NamedTuple):
    """Under a plugin with `hook`, one reply makes the `calls`. `requests` below two means that the run was ended."""

    hook: str
    answer: str
    calls: tuple = ("ls",)
    ran: tuple = ()
    sent: str = "Be brief."
    unsent: str = "never in any request"
    requests: int = 2


MASK = '{"result": ToolResult(str(result.output).replace("hunter2", "[masked]"))}'
SCENARIOS = {
    "silence": Scenario("before_tool()", "None", ran=("ls",), sent="hunter2"),
    "a guard refuses": Scenario("before_tool()", "None", ("git push", "ls"), ran=("ls",), sent="No pushing."),
    "a rewrite runs": Scenario("before_tool()", '{"input": {"command": "pwd"}}', ran=("pwd",)),
    "a guard sees a rewrite": Scenario("before_tool()", '{"input": {"command": "git push"}}', sent="No pushing."),
    "a call's effects": Scenario(
        "before_tool(tool, input)", 'Skip("Runs " + tool.effects(input).commands[0])', sent="Runs ls"
    ),
    "a rewrite must fit": Scenario("before_tool()", '{"input": {"command": "ls", "x": 1}}', sent="made the input"),
    "the input must fit": Scenario("before_tool()", "1 / 0", (5,), sent="input"),
    "a disabled tool": Scenario("before_tool()", '{"policy": {"enabled": False}}', sent="disabled by policy"),
    "a hidden tool": Scenario("before_model()", '{"tools": []}', unsent="Run a command."),
    "no approval": Scenario("before_tool()", '{"policy": {"autoApprove": False}}', sent="approv"),
    "an output is masked": Scenario("after_tool(result)", MASK, ran=("ls",), sent="[masked]", unsent="hunter2"),
    "an error is masked": Scenario("after_tool(result)", MASK, ("crash",), ("crash",), "[masked]", "hunter2"),
    "a note on the run": Scenario("before_run()", '{"append_context": "A note."}', ran=("ls",), sent="A note."),
    "a note on a call": Scenario("before_tool()", '{"append_context": "A note."}', ran=("ls",), sent="A note."),
    "a note on a result": Scenario("after_tool()", '{"append_context": "A note."}', ran=("ls",), sent="A note."),
    "a note on a request": Scenario("before_model()", '{"append_context": "A note."}', ran=("ls",), sent="A note."),
    "a note on a reply": Scenario("after_model()", '{"append_context": "A note."}', ran=("ls",), sent="A note."),
    "a call is answered": Scenario(
        "before_tool()", '{"result": ToolResult("From the cache.")}', sent="From the cache."
    ),
    "a stop at the prompt": Scenario("before_run()", "Stop()", sent="", requests=0),
    "a stop at the request": Scenario("before_model()", "Stop()", sent="", requests=0),
    "a stop at the reply": Scenario("after_model()", "Stop()", requests=1),
    "a stop at a call": Scenario(
        "before_tool(input)", '"rm" in str(input) and Stop() or None', ("rm", "ls"), requests=1
    ),
    "a stop at a result": Scenario("after_tool()", "Stop()", ("ls", "pwd"), ("ls",), unsent="hunter2", requests=1),
    "a failure at a call": Scenario(
        "before_tool(input)", '"rm" in str(input) and 1 / 0 or None', ("rm", "ls"), requests=1
    ),
    "a failed redactor": Scenario("after_tool()", "1 / 0", ("ls", "pwd"), ("ls",), unsent="hunter2", requests=1),
}


def lines(path):
    return tuple(path.read_text().splitlines()) if path.exists() else ()


@pytest.mark.parametrize("host", [hosts.session, hosts.manual, hosts.fake_cline, hosts.real_cline])
@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_every_host_obeys_the_same_rules(host, scenario, tmp_path):
    subject = (
        f'name, manifest = "subject", Manifest(["hooks"])\n@hookimpl\ndef {scenario.hook}: return {scenario.answer}'
    )
    plugins = [write(tmp_path / f"p{n}.py", HEAD + code) for n, code in enumerate([subject, STAGE, GUARD])]
    calls = [{"id": f"c{n}", "name": "shell", "input": {"command": line}} for n, line in enumerate(scenario.calls)]
    (work := tmp_path / "work").mkdir()

    requests = host(work, plugins, [{"toolCalls": calls}, {"text": "Done."}])

    assert (lines(work / "ran"), len(requests)) == (scenario.ran, scenario.requests)
    assert scenario.sent in json.dumps(requests)
    assert scenario.unsent not in json.dumps(requests)
    assert lines(work / "ended") == (str(scenario.requests == 2),)
