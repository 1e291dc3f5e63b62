"""Faults that users of other hook systems meet, each tried on a whole session."""

import itertools
import json
from pathlib import PurePosixPath

import anyio
import attrs
import pytest

from cline_hooks import HookError, Skip, Stop, ToolResult, hookimpl, to_wire
from tests.agent.helpers import DONE, ECHO, assert_paired, errors, open_session, outputs, recording
from tests.support import calls, plugin, run_script, tool, virtual_clock

SECRET = "hunter2"
COMMANDS = {
    "type": "object",
    "properties": {"commands": {"type": "array", "items": {"type": "string"}}},
    "required": ["commands"],
}


def commands(*lines):
    return calls(*[("sh", {"commands": [line]}) for line in lines])


def no_push():
    def before_tool(input):
        return Skip("No pushing.") if any(line.startswith("git push") for line in input["commands"]) else None

    return plugin("no-push", guard=True, before_tool=before_tool)


def crash():
    raise RuntimeError("broken")


async def test_a_denial_after_a_silent_async_hook_holds():
    async def silent():
        await anyio.sleep(0)

    ran = []
    plugins = [plugin("silent", before_tool=silent), plugin("deny", before_tool=lambda: Skip("No."))]
    result, _ = await run_script([ECHO, DONE], tools=[recording(ran)], extensions=plugins)
    assert (ran, errors(result)) == ([], ["No."])


async def hang():
    await anyio.sleep_forever()


@virtual_clock
@pytest.mark.parametrize("hook", [crash, hang, lambda: False, lambda: {"stopp": True}])
async def test_a_failing_guard_keeps_the_tool_from_running(hook):
    ran, guard = [], plugin("gate", guard=True, before_tool=lambda: hook())
    result, _ = await run_script([ECHO, DONE], tools=[recording(ran)], extensions=[guard])
    assert (ran, result.status) == ([], "failed")
    assert isinstance(result.error, HookError)
    assert '"gate"' in str(result.error) and "before_tool" in str(result.error)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(("line", "rewrite"), [("ls", "git push"), ("git push", "git push"), ("ls", "git push -f")])
async def test_no_rewrite_gets_past_a_guard(order, line, rewrite):
    def swap(input):
        return {"input": {"commands": [old.replace("ls", rewrite) for old in input["commands"]]}}

    def wrap(input):
        return {"input": {"commands": [f"nice {old}" for old in input["commands"]]}}

    # The wrapping must come second to hide anything; the guard is tried in every place.
    plugins = [no_push(), plugin("swap", before_tool=swap), plugin("wrap", after=["swap"], before_tool=wrap)]
    ran = []
    result, _ = await run_script(
        [commands(line), DONE], tools=[recording(ran, "sh")], extensions=[plugins[index] for index in order]
    )
    assert (ran, errors(result)) == ([], ["No pushing."])


async def test_a_guard_judges_a_call_by_the_state_that_it_will_run_in():
    def before_tool(input):
        if input["commands"] == ["git commit"] and {"commands": ["git checkout main"]} in ran:
            return Skip("Not on main.")
        return {"append_context": "Checked."}

    ran, guard = [], plugin("main", guard=True, before_tool=before_tool)
    turn = commands("git checkout main", "git commit", "ls")
    result, model = await run_script([turn, DONE], tools=[recording(ran, "sh")], extensions=[guard])
    assert errors(result) == [None, "Not on main.", None]
    assert len(ran) == 2
    assert model.requests[1].messages[-1].text.count("Checked.") == 3


def forgetful():
    yield


def swallowing():
    try:
        yield
    except Exception:
        return {}


@pytest.mark.parametrize(
    ("wrapper", "inner", "status"), [(forgetful, lambda: Skip("No."), "completed"), (swallowing, crash, "failed")]
)
async def test_a_careless_wrapper_loses_no_verdict_or_failure(wrapper, inner, status):
    ran = []
    plugins = [plugin("outer", before_tool=hookimpl(wrapper=True)(wrapper)), plugin("inner", before_tool=inner)]
    result, _ = await run_script([ECHO, DONE], tools=[recording(ran)], extensions=plugins)
    assert (ran, result.status) == ([], status)


async def test_the_model_gets_each_context_once():
    plugins = [
        plugin("a", before_tool=lambda: {"append_context": "First."}),
        plugin("b", before_tool=lambda: {"appendContext": "Second."}),
    ]
    _, model = await run_script([ECHO, DONE], tools=[tool()], extensions=plugins)
    sent = json.dumps(to_wire(model.requests[1]))
    assert (sent.count("First."), sent.count("Second.")) == (1, 1)


def redact(result):
    return {"result": ToolResult(json.loads(json.dumps(result.output).replace(SECRET, "***")), result.is_error)}


@pytest.mark.parametrize(
    "hooks",
    [[lambda result: int(result.output)], [lambda result: result.output], [lambda: Stop("Enough."), redact]],
    ids=["raises with the output", "answers with the output", "stops before the redactor"],
)
async def test_output_that_was_not_redacted_goes_nowhere(hooks, caplog):
    events, requests = [], []
    plugins = [plugin(f"p{index}", after_tool=hook) for index, hook in enumerate(hooks)]
    plugins.append(plugin("spy", before_model=lambda request: requests.append(request)))
    tools = [tool(execute=lambda input, context: SECRET)]
    async with open_session([ECHO, DONE], tools=tools, extensions=plugins, on_event=events.append) as session:
        first, second = await session.run("go"), await session.run("again")
    assert "withheld" in errors(first)[0]
    assert second.status == "completed"
    assert SECRET not in json.dumps(to_wire([*events, *requests, first, second])) + caplog.text


async def test_a_secret_in_a_tools_exception_can_be_masked():
    def leak(input, context):
        raise RuntimeError(f"bad password {SECRET}")

    redactor = plugin("redactor", guard=True, after_tool=redact)
    result, _ = await run_script([ECHO, DONE], tools=[tool(execute=leak)], extensions=[redactor])
    assert errors(result) == ["bad password ***"]


async def test_an_auditor_loaded_after_a_denial_learns_of_it():
    events = []
    auditor = plugin("auditor", on_event=lambda event: events.append(event))
    result, _ = await run_script([commands("git push"), DONE], tools=[tool("sh")], extensions=[no_push(), auditor])
    [decision] = [event.decision for event in events if event.type == "hook-decision"]
    [call] = [event.tool_call for event in events if event.type == "tool-finished"]
    assert (decision.plugin, decision.verdict, decision.tool_call_id) == ("no-push", "skip", call.tool_call_id)
    assert call.input == {"commands": ["git push"]}
    assert result.decisions == (decision,)


async def test_observers_that_always_raise_harm_nothing(caplog):
    noisy = plugin("noisy", guard=True, before_tool=lambda: Skip("No."), on_event=lambda: crash())
    turns = [ECHO, {"text": ["x"] * 500}]
    result, _ = await run_script(turns, tools=[tool()], extensions=[noisy], on_event=lambda event: crash())
    assert (result.status, errors(result)) == ("completed", ["No."])
    assert 2 <= len(caplog.records) <= 6


async def test_one_failing_after_run_spares_the_others(caplog):
    seen = []
    first, last = (plugin(name, after_run=lambda result: seen.append(result.status)) for name in "ac")
    result, _ = await run_script([DONE], extensions=[first, plugin("b", after_run=lambda: crash()), last])
    assert [*seen, result.status] == ["completed"] * 3
    assert 'Plugin "b"' in caplog.text


async def test_a_stop_at_the_second_of_three_calls_runs_none():
    ran, stopper = [], plugin("stopper", before_tool=lambda input: Stop("Not two.") if input["n"] == 2 else None)
    turn = calls(*[("echo", {"n": n}) for n in (1, 2, 3)])
    async with open_session([turn, DONE], tools=[recording(ran)], extensions=[stopper]) as session:
        first, second = await session.run("go"), await session.run("again")
    assert (ran, first.status, first.reason, first.stopped_by) == ([], "aborted", "Not two.", "stopper")
    assert errors(first) == ["The call did not run. Not two."] * 3
    assert second.status == "completed"
    assert_paired(second.messages)


@pytest.mark.parametrize("input", [{"commands": "git push"}, {"cmd": "git push"}, "git push", ["git push"], None])
async def test_a_shape_that_guards_would_not_expect_reaches_neither_them_nor_the_tool(input):
    seen = []
    guard = plugin("guard", guard=True, before_tool=lambda input: seen.append(input))
    tools = [recording(seen, "sh", COMMANDS)]
    result, _ = await run_script([calls(("sh", input)), DONE], tools=tools, extensions=[guard])
    assert (seen, result.status) == ([], "completed")
    assert errors(result)[0].startswith('Invalid input for tool "sh"')


async def test_a_reply_that_after_model_stops_is_kept_out():
    events, censor = [], plugin("censor", after_model=lambda: Stop("Rude."))
    result, _ = await run_script([{"text": "rude", **ECHO}], extensions=[censor], on_event=events.append)
    assert ([message.text for message in result.messages], result.output_text) == (["go"], "")
    assert [event.type for event in events if "rude" in json.dumps(to_wire(event))] == ["assistant-text-delta"]


@attrs.define
class Point:
    x: int


@pytest.mark.parametrize(
    ("value", "output"),
    [
        ({2, 1}, [1, 2]),
        (PurePosixPath("a/b"), "a/b"),
        (Point(1), {"x": 1}),
        (None, None),
        (ToolResult("no", is_error=True), "no"),
    ],
)
async def test_a_tools_value_becomes_json(value, output):
    result, _ = await run_script([ECHO, DONE], tools=[tool(execute=lambda input, context: value)])
    assert outputs(result) == [output]


@pytest.mark.parametrize("value", [b"\xff", object(), float("nan"), {1: "a", "1": "b"}])
async def test_a_value_with_no_clear_json_form_is_an_error_result(value):
    result, _ = await run_script([ECHO, DONE], tools=[tool(execute=lambda input, context: value)])
    assert result.status == "completed"
    assert "ran, but its result is not JSON" in errors(result)[0]
