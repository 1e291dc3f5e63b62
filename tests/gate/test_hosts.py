"""One set of scenarios for every caller of the gate. A host may differ only where its limits say so."""

import json
import re
from typing import NamedTuple

import pytest

from tests.gate.hosts import HOSTS
from tests.gate.hosts_table import as_markdown
from tests.support import git, write
from tests.test_docs import BLOCK, ROOT

HEAD = "import attrs\nfrom cline_hooks import *\n"
STAGE = """
name, manifest = "stage", Manifest(["rules", "hooks"])
def setup(api, ctx):
    global root
    root = ctx.workspace_info.root_path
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
DO = 'echo "$1" >> ran; echo "the key is hunter""2"; [ "$1" != crash ]'


class Scenario(NamedTuple):
    """Under a plugin with `hook`, one reply runs `sh do WORD` for each of the `calls`, and later ones say "Done.".

    Two `requests` make a whole run. `needs` is a feature besides the hook. `partly` has, for each feature that a host
    may serve only in part, what then differs.
    """

    hook: str
    answer: str
    needs: str = ""
    calls: tuple = ("ls",)
    ran: tuple = ()
    sent: str = "Be brief."
    unsent: str = "never in any request"
    requests: int = 2
    completes: bool = True
    quits: bool = False
    partly: dict = {}


def ends(hook, answer, requests, **fields):
    """A scenario in which the plugin ends the run."""
    return Scenario(hook, answer, requests=requests, completes=False, sent="Be brief." if requests else "", **fields)


def rewrite(word):
    return repr({"input": {"command": f"sh do {word}"}})


LS, NOTE = ("ls",), '{"append_context": "A note."}'
MASK = '{"result": ToolResult(str(result.output).replace("hunter2", "[masked]"))}'
AT_RM = '{} if "rm" in input["command"] else None'
AGAIN = 'Continue("Test it.") if assistant_message.text and "Test it." not in str(snapshot.messages) else None'
GOES_ON = {"stop": {"requests": 2}}
SCENARIOS = {
    "silence": Scenario("before_tool()", "None", ran=LS, sent="hunter2"),
    "a guard refuses": Scenario("before_tool()", "None", calls=("push", "ls"), ran=LS, sent="No pushing."),
    "a rewrite runs": Scenario("before_tool()", rewrite("pwd"), "before_tool.input", ran=("pwd",)),
    "a guard sees a rewrite": Scenario("before_tool()", rewrite("push"), "before_tool.input", sent="No pushing."),
    "a call's effects": Scenario(
        "before_tool(tool, input)", 'Skip("Runs " + tool.effects(input).commands[0])', sent="Runs sh do ls"
    ),
    "a rewrite must fit": Scenario(
        "before_tool()", '{"input": {"command": ["sh", "do", "ls"]}}', "before_tool.input", sent=""
    ),
    "the input must fit": Scenario("before_tool()", "1 / 0", calls=(5,)),
    "a disabled tool": Scenario("before_tool()", '{"policy": {"enabled": False}}', sent="disabled by policy"),
    "a hidden tool": Scenario("before_model()", '{"tools": []}', "before_model.tools", unsent="Run a command."),
    "no approval": Scenario(
        "before_tool()",
        '{"policy": {"autoApprove": False}}',
        sent="pprov",
        partly={"approval": {"requests": 1, "completes": False, "quits": True, "sent": ""}},
    ),
    "an output is masked": Scenario(
        "after_tool(result)", MASK, "after_tool.result", ran=LS, sent="[masked]", unsent="hunter2"
    ),
    "an error is masked": Scenario(
        *("after_tool(result)", MASK, "after_tool.result", ("crash",), ("crash",), "[masked]", "hunter2"),
        partly={"after_tool.result": {"requests": 1, "completes": False, "sent": ""}},
    ),
    "a new prompt": Scenario("before_run()", '{"prompt": "Reworded."}', "before_run.prompt", ran=LS, sent="Reworded."),
    "a new system prompt": Scenario(
        "before_model()", '{"system_prompt": "Be kind."}', "before_model.system_prompt", ran=LS, sent="Be kind."
    ),
    "new messages": Scenario(
        "before_model(request)",
        '{"messages": [Message("user", "Reworded."), *request.messages[1:]]}',
        "before_model.messages",
        ran=LS,
        sent="Reworded.",
    ),
    "new options": Scenario("before_model()", '{"options": {"temperature": 0.25}}', "before_model.options", ran=LS),
    "a new reply": Scenario(
        "after_model()", '{"message": Message("assistant", "No.")}', "after_model.message", requests=1
    ),
    "another turn": Scenario(
        "after_model(snapshot, assistant_message)", AGAIN, "after_model.feedback", ran=LS, sent="Test it.", requests=3
    ),
    "a note on the run": Scenario("before_run()", NOTE, ran=LS, sent="A note."),
    "a note on a call": Scenario("before_tool()", NOTE, ran=LS, sent="A note."),
    "a note on a result": Scenario("after_tool()", NOTE, ran=LS, sent="A note."),
    "a note on a request": Scenario("before_model()", NOTE, ran=LS, sent="A note."),
    "a note on a reply": Scenario("after_model()", NOTE, ran=LS, sent="A note.", partly={"after_model": {"sent": ""}}),
    "a call is answered": Scenario(
        "before_tool()", '{"result": ToolResult("From the cache.")}', "before_tool.result", sent="From the cache."
    ),
    "a stop at the prompt": ends("before_run()", "Stop()", 0),
    "a stop at the request": ends("before_model()", "Stop()", 0),
    "a stop at the reply": ends("after_model()", "Stop()", 1, partly={"after_model": {"ran": LS, "requests": 2}}),
    "a stop at a call": ends("before_tool(input)", AT_RM.format("Stop()"), 1, calls=("rm", "ls"), partly=GOES_ON),
    "a stop at a result": ends(
        "after_tool()", "Stop()", 1, calls=("ls", "pwd"), ran=LS, unsent="hunter2", partly=GOES_ON
    ),
    "a failure at a call": ends("before_tool(input)", AT_RM.format("1 / 0"), 1, calls=("rm", "ls"), partly=GOES_ON),
    "a failed redactor": ends(
        "after_tool()", "1 / 0", 1, calls=("ls", "pwd"), ran=LS, unsent="hunter2", partly=GOES_ON
    ),
}
every_host = pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)


def lines(path):
    return tuple(path.read_text().splitlines()) if path.exists() else ()


def turns_for(*commands):
    calls = [{"id": f"c{n}", "name": "shell", "input": {"command": line}} for n, line in enumerate(commands)]
    return [{"toolCalls": calls}, {"text": "Done."}, {"text": "Done."}]


@every_host
@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_every_host_obeys_the_same_rules(host, scenario, tmp_path, runtime_dir):
    subject = (
        f'name, manifest = "subject", Manifest(["hooks"])\n@hookimpl\ndef {scenario.hook}: return {scenario.answer}'
    )
    plugins = [write(tmp_path / f"p{n}.py", HEAD + code) for n, code in enumerate([subject, STAGE, GUARD])]
    work = write(tmp_path / "work/do", DO).parent
    commands = [f"sh do {word}" if isinstance(word, str) else word for word in scenario.calls]

    requests, told = host.play(work, plugins, turns_for(*commands), ())

    def holds(wanted):
        ran = lines(work / "ran")
        if host.is_parallel and not wanted.completes:  # The second call may have started before the first was stopped.
            ran = tuple(word for word in ran if word not in wanted.calls[1:])
        facts = ran, len(requests), lines(work / "ended") or ("False",) * wanted.quits
        is_sent = wanted.sent.rstrip(".") in json.dumps(requests) and wanted.unsent not in json.dumps(requests)
        return is_sent and facts == (wanted.ran, wanted.requests, (str(wanted.completes),))

    lacking = [
        why for feature, why in host.limits.lacks.items() if feature in (scenario.hook.split("(")[0], scenario.needs)
    ]
    if lacking:
        by_codex_exec = re.search("^hook: (UserPromptSubmit Blocked|Stop Stopped)", told, re.MULTILINE)
        assert by_codex_exec or ("subject" in told and lacking[0] in told)
    else:
        allowed = [
            scenario._replace(**differs)
            for feature, differs in scenario.partly.items()
            if feature in host.limits.partly
        ]
        assert any(map(holds, [scenario, *allowed])), (lines(work / "ran"), len(requests), lines(work / "ended"), told)


@every_host
def test_the_readmes_guard_and_the_bundled_ones_run_unchanged(host, tmp_path, runtime_dir):
    key = "sk-demo-4f9a1c7e2b8d1234"
    no_push = write(tmp_path / "no_push.py", BLOCK.search((ROOT / "README.md").read_text(encoding="utf-8"))[1])
    work = write(tmp_path / "work/.gitignore", "private.txt\n").parent
    write(work / "private.txt", "a heron's diary")
    write(work / "config.txt", f"API_KEY={key}")
    git(work, "init", "-q", "-b", "main")
    turns = turns_for("git push origin topic", "cat private.txt", "cat config.txt", "git -C . push origin main")

    requests, _ = host.play(
        work,
        [no_push, "protect-branch", "gitignore-guard", "redact-secrets"],
        turns,
        ["gitignore-guard", "redact-secrets"],
    )

    sent = json.dumps(requests)
    assert [
        text for text in ("Pushing is for people", "git ignores", "[redacted]", "protected") if text not in sent
    ] == []
    assert not re.search(f"{key}|a heron|fatal:|refspec", sent)


def test_the_manuals_table_is_what_the_hosts_declare():
    page = (ROOT / "docs/hosts.md").read_text(encoding="utf-8")
    assert as_markdown() in page, "Run `python -m tests.gate.hosts_table`, and paste its output."
