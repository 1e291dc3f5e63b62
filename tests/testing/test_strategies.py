import json
import subprocess
import sys
from typing import Literal

import attrs
import pytest
import trio
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from cline_hooks import (
    BeforeToolResult,
    ConfigError,
    Message,
    PluginManager,
    SafetyLimits,
    Skip,
    Stop,
    ToolCall,
    create_tool,
    from_wire,
    to_wire,
)
from cline_hooks.agent.safety import SafetyBuilder
from cline_hooks.plugins import workspace_tools
from cline_hooks.testing.strategies import (
    answers,
    bystanders,
    load_orders,
    manifests,
    messages,
    scripts,
    tool_calls,
    transcripts,
)
from tests.agent.helpers import assert_paired, outputs, recording
from tests.hooks.firing import OBSERVERS, STEERING, answering, fire
from tests.support import calls, plugin, run_script, tool

PUSH = "git push"
few = settings(max_examples=settings().max_examples // 4)


@create_tool
def shell(commands: list[str]) -> str:
    """Pretend to run commands."""
    return "ok"


@attrs.frozen
class Tree:
    label: str
    children: "list[Tree]"


@create_tool
def plant(tree: Tree, spot: tuple[int, str]) -> None:
    """Take a recursive type and a tuple."""


@create_tool
def choose(mode: Literal["fast", "slow"], note: str = "") -> None:
    """Take a string that cannot hold a phrase, and an optional one that can."""


async def load(*plugins):
    async with PluginManager(plugins) as manager:
        return manager


def sample(strategy, count=60):
    drawn = []

    @settings(max_examples=count, derandomize=True)
    @given(strategy)
    def collect(value):
        drawn.append(value)

    collect()
    return drawn


def pushes(value):
    return PUSH in json.dumps(value)


def run(script, **config):
    return trio.run(lambda: run_script(script, **config))[0]


@few
@given(manifests())
def test_manifests_load(manifest):
    hooks = {"before_run": lambda: None} if "hooks" in manifest.capabilities else {}
    subject = plugin("subject", **attrs.asdict(manifest), **hooks)
    assert [info.name for info in trio.run(load, subject).plugins] == ["subject"]


def test_messages_have_every_role_and_part_and_survive_the_wire():
    drawn = sample(messages())
    assert {message.role for message in drawn} == {"user", "assistant", "tool"}
    assert len({part.type for message in drawn for part in message.content}) == 5
    assert from_wire(json.loads(json.dumps(to_wire(drawn))), list[Message]) == drawn


@few
@given(transcripts())
def test_transcripts_need_no_fixing(transcript):
    assert_paired(transcript)
    assert SafetyBuilder(SafetyLimits()).build(transcript) is transcript
    ids = [call.tool_call_id for message in transcript for call in message.tool_calls]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("name", ["read_files", "editor", "search_codebase", "run_commands", "plant", "choose"])
def test_calls_fit_the_schema_and_often_hold_a_phrase(name):
    tools = [*trio.run(load, workspace_tools).contributions.tools, plant, choose]
    [subject] = [each for each in tools if each.name == name]
    drawn = sample(tool_calls(subject, phrases=[PUSH]), 20)
    assert {(call.tool_name, subject.check_input(call.input)) for call in drawn} == {(name, None)}
    assert 0.25 < sum(pushes(call.input) for call in drawn) / len(drawn) < 0.9


def test_a_phrase_comes_alone_and_inside_other_text():
    commands = {command for call in sample(tool_calls(shell, phrases=PUSH)) for command in call.input["commands"]}
    assert PUSH in commands
    assert any(PUSH in command[1:-1] for command in commands)


def test_a_call_shrinks_to_the_bare_phrase():
    call = find(tool_calls(shell, phrases=[PUSH]), lambda call: pushes(call.input))
    assert call == ToolCall("call_1", "shell", {"commands": [PUSH]})


def test_a_phrase_is_left_out_where_it_cannot_fit():
    schema = {"properties": {"id": {"type": "string", "maxLength": 3}}, "required": ["id"]}
    subject = tool(schema=schema | {"additionalProperties": False})
    assert {subject.check_input(call.input) for call in sample(tool_calls(subject, phrases=[PUSH]), 10)} == {None}


def test_references_are_followed_to_any_depth():
    chain = {f"d{n}": {"$ref": f"#/definitions/d{n + 1}"} for n in range(5)} | {"d5": {"const": "end"}}
    properties = {"deep": {"$ref": "#/definitions/d0"}, "again": {"$ref": "#"}}
    schema = {"type": "object", "properties": properties, "required": ["deep"], "additionalProperties": False}
    inputs = [call.input for call in sample(tool_calls(tool(schema=schema | {"definitions": chain})), 10)]
    assert {"deep": "end", "again": {"deep": "end"}} in inputs


@pytest.mark.parametrize("hook", STEERING)
@few
@given(data=st.data())
def test_answers_are_accepted(hook, data):
    answer = data.draw(answers(hook, shell))
    combined = trio.run(fire, hook, answering("subject", answer, hook))
    stops = answer.get("stop") if isinstance(answer, dict) else getattr(answer, "stop", isinstance(answer, Stop))
    assert bool(combined and combined.stop) == bool(stops)
    if (input := getattr(combined, "input", None)) is not None:
        assert shell.check_input(input) is None


def test_answers_come_in_every_form():
    drawn = sample(answers("before_tool"), 100)
    assert set(map(type, drawn)) == {type(None), Stop, Skip, BeforeToolResult, dict}
    assert {"append_context", "appendContext"} <= {key for each in drawn if isinstance(each, dict) for key in each}


@pytest.mark.parametrize("hook", OBSERVERS)
def test_an_observer_has_no_answer(hook):
    assert sample(answers(hook)) == [None]


def test_scripts_run_to_their_end_and_their_outputs_often_hold_a_phrase():
    given_outputs = []
    for script in sample(scripts(shell, choose, phrases=[PUSH]), 20):
        scripted = [call for turn in script[:-1] for call in turn["toolCalls"]]
        assert len({call["id"] for call in scripted}) == len(scripted) > 0
        assert len(script) <= 3
        result = run(script, tools=[shell, choose])
        assert (result.status, result.iterations, len(outputs(result))) == ("completed", len(script), len(scripted))
        given_outputs += [call["output"] for call in scripted]
    assert sum(map(pushes, given_outputs)) > len(given_outputs) / 4


def test_load_orders_are_exactly_those_allowed_and_shrink_to_the_one_given():
    a, b, c = answering("a", None), answering("b", None, before=["c"]), answering("c", None)
    orders = load_orders([b, a, c]).map(lambda order: "".join(each.name for each in order))
    assert set(sample(orders)) == {"abc", "bac", "bca"}
    assert find(orders, lambda order: True) == "bac"


def pushed_past(check, others):
    """Whether a push runs, though the model asks for none and `check` refuses them."""
    ran = []
    tools = [recording(ran, "shell", shell.input_schema)]
    run([calls(("shell", {"commands": ["ls"]})), {"text": "Done."}], tools=tools, extensions=[check, *others])
    return pushes(ran)


def no_push(**manifest):
    return plugin("no-push", before_tool=lambda input: Skip() if pushes(input) else None, **manifest)


CROWDS = st.lists(bystanders(phrases=[PUSH]), max_size=4, unique_by=lambda each: each.name)


@settings(max_examples=settings().max_examples // 2)
@given(CROWDS)
def test_a_guard_holds_among_any_bystanders(others):
    assert not pushed_past(no_push(guard=True), others)


def test_a_plain_check_does_not_and_the_report_says_why():
    @settings(derandomize=True, max_examples=200)
    @given(CROWDS)
    def holds(others):
        assert not pushed_past(no_push(), others)

    with pytest.raises(AssertionError) as caught:
        holds()
    assert "[<rewrite-1: before_tool sets string 1 of each input to 'git push'>]" in "".join(caught.value.__notes__)


@pytest.mark.parametrize(
    ("kind", "effects"),
    [
        ("rewrite", {"input", "result"}),
        ("annotate", {"append_context"}),
        ("skip", {"skip"}),
        ("raise", {"error", "error-ignored"}),
    ],
)
def test_bystanders_do_what_their_kind_says(kind, effects):
    script = [calls(("shell", {"commands": ["ls"]})), {"text": "Done."}]
    drawn = sample(bystanders([kind]), 20)
    decisions = [each for other in drawn for each in run(script, tools=[shell], extensions=[other]).decisions]
    assert {effect for each in decisions for effect in each.changed or [each.verdict]} == effects
    assert {"async" in repr(other) for other in drawn} == {True, False}


@pytest.mark.parametrize(
    ("build", "error", "phrase"),
    [
        (tool_calls, InvalidArgument, "at least one Tool"),
        (lambda: tool_calls([shell]), InvalidArgument, "an argument of its own"),
        (lambda: tool_calls(tool(schema={"type": "array"})), ConfigError, "input_schema"),
        (lambda: scripts(shell, max_turns=1), InvalidArgument, "too few"),
        (lambda: answers("beforeTool"), InvalidArgument, 'Did you mean "before_tool"'),
        (lambda: bystanders(["explode"]), InvalidArgument, "rewrite, annotate, skip, raise"),
    ],
)
def test_a_bad_argument_is_refused_at_once(build, error, phrase):
    with pytest.raises(error, match=phrase):
        build()


def test_without_hypothesis_the_import_names_the_extra():
    code = "import sys; sys.modules['hypothesis'] = None; import cline_hooks.testing.strategies"
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert "cline-hooks[testing]" in last_line
