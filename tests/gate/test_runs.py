"""The gate as a loop of one's own uses it."""

import asyncio
import functools
import subprocess

import anyio
import attrs
import pytest

from cline_hooks import (
    ClineHooksError,
    Command,
    ConfigError,
    HookError,
    Message,
    MessageBuilder,
    PluginContext,
    PluginError,
    Rule,
    RunStopped,
    SessionInfo,
    Skip,
    Stop,
    ToolCall,
    ToolPolicy,
    ToolResult,
    UntrustedWorkspaceError,
    Usage,
    create_tool,
    open_gate,
    to_wire,
)
from cline_hooks.host.config import GateConfig
from cline_hooks.host.gates import GateSettings
from tests.agent.helpers import DONE, assert_paired, recording
from tests.agent.test_endings import every_cancellation
from tests.gate.hosts import manuals_agent
from tests.loading.helpers import REPORTER, facts_of, plugin_file
from tests.support import both_loops, calls, git, plugin, run_script, tool, write

NO_PUSH = """
    from cline_hooks import Manifest, Skip, hookimpl
    name, manifest = "no-push", Manifest(["hooks"], guard=True)
    @hookimpl
    def before_tool(input):
        if "git push" in input["command"]:
            return Skip("Pushing is for people.")
"""


def echo(id="c1", **input):
    return ToolCall(id, "echo", input)


def reporter(endings):
    return plugin("reporter", after_run=lambda result: endings.append(result))


@both_loops
@pytest.mark.parametrize("guarded", [True, False])
async def test_the_manuals_loop_blocks_a_real_push_and_masks_a_key(tmp_path, guarded):
    def shell(command: str):
        return subprocess.run(command, shell=True, cwd=work, capture_output=True, text=True, check=True).stdout

    async def model(request):
        sent.append(str(to_wire(request)))
        lines = ["cat .env", "git push ../remote HEAD"] if len(sent) == 1 else []
        return [ToolCall(line, "shell", {"command": line}) for line in lines] or "Done."

    sent, key, work = [], "sk-live-4f9a1c7e2b8d4f9a1c7e", tmp_path / "work"
    write(work / ".env", f"API_KEY={key}")
    write(work / "no_push.py", NO_PUSH)
    git(tmp_path, "init", "--bare", "remote")
    git(work, "init")
    git(work, "commit", "--allow-empty", "-m", "First")
    plugins = ["no_push.py", "redact-secrets"] if guarded else []
    result = await manuals_agent()(model, "Ship it.", *plugins, cwd=work, tools=[create_tool(shell)])
    assert (result.status, result.output_text) == ("completed", "Done.")
    assert (bool(git(tmp_path / "remote", "for-each-ref")), key in sent[-1]) == (not guarded, not guarded)


async def test_the_manuals_loop_gives_the_events_and_the_result_of_a_session():
    async def model(request):
        return [ToolCall("call_1_1", "echo", {})] if len(request.messages) == 2 else "Done."

    noter = plugin("noter", before_run=lambda: {"append_context": "A"}, after_tool=lambda: {"append_context": "B"})
    ours, theirs = [], []
    expected, _ = await run_script(
        [calls(("echo", {})), DONE], tools=[tool()], extensions=[noter], on_event=ours.append
    )
    assert await manuals_agent()(model, "go", noter, tools=[tool()], on_event=theirs.append) == expected
    assert [e.type for e in theirs] == [e.type for e in ours if e.type != "assistant-text-delta"]


@both_loops
@pytest.mark.parametrize(
    ("fault", "error", "status"), [(lambda: Stop("No."), RunStopped, "aborted"), (lambda: 1 / 0, HookError, "failed")]
)
async def test_a_stop_or_a_failure_latches_its_own_run_alone(fault, error, status):
    ran, endings = [], []
    judge = plugin("judge", before_tool=lambda input: fault() if input else None)
    async with open_gate(judge, reporter(endings)) as gate, gate.run("b") as other, gate.run("a") as run:
        early = await run.admit(tool(), echo("early"))
        with pytest.raises(error) as first:
            await run.call(recording(ran), echo(bad=True))
        steps = [run.request, run.take_notes, lambda: run.reply("Hi."), lambda: run.review(early, ToolResult("late"))]
        for step in [*steps, *(functools.partial(half, recording(ran), echo()) for half in (run.call, run.judge))]:
            with pytest.raises(error) as again:
                await step()
            assert again.value is first.value
        assert not ran
        assert await other.call(recording(ran), echo()) == ToolResult("ok")
    assert first.value.plugin == "judge"
    assert [ending.status for ending in endings] == [status, "completed"]


@both_loops
@pytest.mark.parametrize("waits_in", ["hook", "approval", "tool-started"])
async def test_a_call_that_waits_while_its_sibling_stops_the_run_never_runs(waits_in):
    async def wait(place):
        if place == waits_in:
            waiting.set()
            await stopped.wait()

    async def before_tool(input):
        return Stop() if input else await wait("hook")

    async def approve(request):
        asked.append(request)
        return await wait("approval") or True

    async def sibling():
        await waiting.wait()
        with pytest.raises(RunStopped, match='Stopped by plugin "p"'):
            await run.call(tool(), echo("c2", stop=True))
        stopped.set()

    ran, asked, waiting, stopped = [], [], anyio.Event(), anyio.Event()
    opening = open_gate(plugin("p", before_tool=before_tool), approve=approve, on_event=lambda event: wait(event.type))
    async with opening as gate, gate.run("go") as run, anyio.create_task_group() as group:
        group.start_soon(sibling)
        with pytest.raises(RunStopped):
            await run.call(recording(ran, needs_approval=True), echo())
    assert (ran, len(asked)) == ([], waits_in != "hook")


async def test_guards_look_again_if_another_run_has_changed_the_world_during_an_approval():
    async def approve(request):
        await other.call(recording(ran), echo("c2"))
        return True

    ran = []
    guard = plugin("guard", guard=True, before_tool=lambda: Skip("Too late.") if ran else None)
    async with open_gate(guard, approve=approve) as gate, gate.run("a") as run, gate.run("b") as other:
        result = await run.call(recording(ran, needs_approval=True), echo(mine=True))
    assert (result.output, ran) == ({"error": "Too late."}, [{}])


async def test_a_judgement_is_only_for_the_call_that_was_judged():
    guard = plugin("guard", guard=True, before_tool=lambda input: Skip("No.") if input else None)
    async with open_gate(guard, tools=[shell := tool()]) as gate, gate.run("go") as run:
        await run.judge(shell, echo())
        assert (await run.call(shell, echo(bad=True))).is_error


async def test_parallel_results_enter_in_the_order_of_the_calls():
    async def execute(input, context):
        await anyio.sleep(input["wait"])

    async with open_gate() as gate, gate.run("go") as run:
        reply = await run.reply([echo("slow", wait=0.02), echo("quick", wait=0)])
        async with anyio.create_task_group() as group:
            for call in reply.tool_calls:
                group.start_soon(run.call, tool(execute=execute), call)
    assert [message.content[0].tool_call_id for message in run.messages[2:]] == ["slow", "quick"]


@both_loops
@pytest.mark.parametrize("error", [None, ValueError("mine"), KeyboardInterrupt()])
async def test_after_run_fires_once_however_the_block_is_left(error):
    endings, escaped = [], None
    try:
        async with open_gate(reporter(endings)) as gate, gate.run("go") as run:
            await run.add_usage(Usage(3, 4))
            await run.reply([echo()])
            if error:
                raise error
            await run.finish()
    except BaseException as caught:
        escaped = caught
    status = {type(None): "completed", ValueError: "failed", KeyboardInterrupt: "aborted"}[type(error)]
    assert (escaped, endings, run.result.status, run.result.usage) == (error, [run.result], status, Usage(3, 4))
    assert_paired(run.result.messages)


@every_cancellation
async def test_a_cancellation_reaches_after_run_and_the_disposers(cancel):
    async def note(what):
        await anyio.sleep(0)
        seen.append(what)

    async def work():
        async with open_gate(tidy) as gate, gate.run("go"):
            ready.set()
            await anyio.sleep_forever()

    seen, ready = [], anyio.Event()
    tidy = plugin(
        "p",
        setup=lambda api, ctx: ctx.on_dispose(lambda: note("disposed")),
        after_run=lambda result: note(result.status),
    )
    await cancel(work, ready)
    assert seen == ["aborted", "disposed"]


async def test_a_stop_at_the_prompt_is_raised_on_entry_after_after_run():
    endings = []
    async with open_gate(plugin("p", before_run=lambda: Stop("Not that.")), reporter(endings)) as gate:
        with pytest.raises(RunStopped) as stop:
            await gate.run("go").__aenter__()
    assert (stop.value.plugin, stop.value.reason) == ("p", "Not that.")
    assert [(ending.stopped_by, ending.messages) for ending in endings] == [("p", ())]


def test_each_step_may_come_from_another_task():
    async def main():
        async with open_gate(plugin("p", before_tool=lambda: asyncio.sleep(0)), reporter(endings)) as gate:
            run = gate.run("go")
            for step in run.start(), run.call(tool(), echo()), run.finish():
                await asyncio.create_task(step)

    endings = []
    asyncio.run(main())
    assert [ending.status for ending in endings] == ["completed"]


async def test_a_request_has_the_rules_and_builders_but_no_disabled_tool():
    def setup(api, ctx):
        api.register_tool(tool("off"))
        api.register_rule(Rule("always", "Be brief."))
        api.register_rule(Rule("idle", "Use off.", when_tool_available="off"))
        api.register_message_builder(MessageBuilder("last", lambda messages: messages[-1:]))
        api.register_command(Command("hi", "Greet.", lambda text: f"Hi, {text}."))

    kit = plugin("kit", ["tools", "rules", "messageBuilders", "commands"], setup)
    opening = open_gate(kit, tools=[tool()], tool_policies={"off": ToolPolicy(enabled=False)})
    async with opening as gate, gate.run("go", [Message("user", "Earlier.")]) as run:
        request = await run.request("System.")
        refused = await run.call(gate.tool("off"), ToolCall("c1", "off"))
        assert (await gate.run_command("hi", "you")).reply == "Hi, you."
    assert (request.system_prompt, request.messages) == ("System.\n\nBe brief.", (Message("user", "go"),))
    assert [[each.name for each in tools] for tools in (request.tools, gate.tools)] == [["echo"], ["echo", "off"]]
    assert ([rule.id for rule in gate.rules], [command.name for command in gate.commands]) == (
        ["always", "idle"],
        ["hi"],
    )
    assert "disabled by policy" in refused.output["error"]


@pytest.mark.parametrize("takes", [True, False])
async def test_notes_reach_the_model_once_from_a_host_with_its_own_history(takes):
    noter = plugin(
        "noter", setup=lambda api, ctx: ctx.steer("Steered."), before_tool=lambda: {"append_context": "Noted."}
    )
    history = [Message("user", "go")]
    async with open_gate(noter) as gate, gate.run("go") as run:
        await run.call(tool(), echo())
        history += await run.take_notes() if takes else []
        request = await run.request(messages=history)
        assert await run.take_notes() == []
    assert [
        text in message.text for message, text in zip(request.messages, ["go", "Noted.", "Steered."], strict=True)
    ] == [True] * 3
    assert (run.snapshot.iteration, len(history)) == (1, 3 if takes else 1)


async def test_a_tool_that_completes_the_run_ends_the_loop():
    async def model(request):
        return [echo(answer=42)]

    result = await manuals_agent()(model, "go", tools=[tool(completes_run=True)])
    assert (result.iterations, result.output_text) == (1, '{"answer":42}')


async def test_plugins_of_every_kind_keep_their_order_and_their_terms(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY_A", "a")
    plugin_file(tmp_path / "file.py", body=REPORTER)
    given = ["file.py", plugin("object", ["tools"]), "run-metrics", lambda: plugin("made", ["tools"])]
    terms = {"sandbox": True, "sandbox_grants": {"file": ["KEY_A"]}, "plugin_config": {"file": {"a": 1}}}
    async with open_gate(*given, cwd=tmp_path, **terms) as gate:
        assert [info.name for info in gate.plugins] == ["file", "object", "run-metrics", "made"]
        assert facts_of(gate) == (True, {"a": 1}, ["KEY_A"])


async def test_discovery_needs_trust_and_a_broken_guard_keeps_the_gate_shut(tmp_path):
    write(tmp_path / ".cline/plugins/guard.py", "manifest = Manifest(guard=True")
    for trust, error in (False, UntrustedWorkspaceError), (True, PluginError):
        with pytest.raises(error):
            async with open_gate(cwd=tmp_path, discover=True, trust_workspace=trust):
                pass


async def test_a_plugin_for_one_provider_needs_a_context_that_names_it():
    picky = plugin("picky", ["tools"], provider_ids=["openai"])
    async with (
        open_gate(picky) as without,
        open_gate(picky, context=PluginContext(session=SessionInfo("s", "openai"))) as named,
    ):
        assert ([warning.type for warning in without.warnings], len(named.plugins)) == (["model_mismatch"], 1)


async def test_each_misuse_gets_its_fix():
    for plugins, settings, fix in ([[]], {}, r"open_gate\(\*plugins\)"), ([], {"tool_policy": {}}, '"tool_policies"'):
        with pytest.raises(ConfigError, match=fix):
            await open_gate(*plugins, **settings).__aenter__()
    contexts = []
    async with open_gate(plugin("p", ["tools"], lambda api, ctx: contexts.append(ctx))) as gate:
        with pytest.raises(ClineHooksError, match="has not started"):
            await gate.run("go").call(tool(), echo())
        with pytest.raises(ClineHooksError, match="has no model"):
            await contexts[0].start_session()
        async with gate.run("go") as run:
            with pytest.raises(ConfigError, match='is for "echo", but the tool is "other"'):
                await run.call(tool("other"), echo())
            with pytest.raises(ConfigError, match="ToolResult"):
                await run.review(await run.admit(tool(), echo()), "bare text")
        with pytest.raises(ClineHooksError, match="has ended"):
            await run.call(tool(), echo())
    with pytest.raises(ClineHooksError, match="gate is closed"):
        await gate.run("go").start()


def test_open_gate_names_every_setting_that_needs_no_model():
    positional = {"extensions", "plugin_paths", "request_tool_approval"}
    assert GateSettings.__annotations__.keys() == attrs.fields_dict(GateConfig).keys() - positional


@both_loops
@pytest.mark.parametrize("fault", [Stop, lambda: 1 / 0])
async def test_a_stop_holds_though_its_call_is_cancelled_while_the_observers_hear_of_it(fault):
    async def listen(event):
        if event.type == "hook-decision":
            with pytest.raises((RunStopped, HookError)):
                await run.call(recording(ran), echo("sibling"))
            scope.cancel()
            await anyio.sleep_forever()

    ran, judge = [], plugin("judge", before_tool=lambda input: fault() if input else None)
    async with open_gate(judge, on_event=listen) as gate, gate.run("go") as run:
        with anyio.CancelScope() as scope:
            await run.call(recording(ran), echo(bad=True))
        with pytest.raises((RunStopped, HookError), match="judge"):
            await run.call(recording(ran), echo("later"))
    assert (ran, run.is_done, run.result.status != "completed") == ([], True, True)


async def test_a_dry_runs_ticket_has_a_result_so_that_no_host_executes_it():
    async with open_gate(dry_run=True) as gate, gate.run("go") as run:
        ticket = await run.admit(tool(), echo())
        assert (ticket.refused, await run.review(ticket)) == (False, ticket.result)
    assert "dry run" in ticket.result.output


async def test_blank_and_repeated_ids_and_notes_between_calls_leave_the_messages_paired():
    async with open_gate(plugin("noter", before_tool=lambda: {"append_context": "A"})) as gate, gate.run("go") as run:
        for call in (await run.reply([echo(""), echo(""), echo("a"), echo("a")])).tool_calls:
            assert await run.take_notes() == []
            await run.call(tool(), call)
    assert_paired(run.messages)
    assert len(run.messages) == 7


async def test_a_run_that_is_left_open_ends_with_its_gate():
    endings = []
    async with open_gate(reporter(endings)) as gate:
        await (run := gate.run("go")).start()
        await (unstarted := gate.run("later")).finish()
    assert [ending.reason for ending in endings] == ["The gate was closed."]
    for step in unstarted.start, lambda: run.call(tool(), echo()):
        with pytest.raises(ClineHooksError, match="Get another"):
            await step()
