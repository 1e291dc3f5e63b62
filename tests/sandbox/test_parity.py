"""One plugin file gives the same results in a worker as in the host's process."""

import logging
import os
import re
from types import SimpleNamespace

import pytest

from cline_hooks import ClineCore, ClineHooksError, PluginError, ScriptedModel, SessionConfig, to_wire
from cline_hooks.data.errors import describe
from cline_hooks.sandbox.channel import Outbox
from tests.support import both_loops, calls, run_script, tool, write

EVERYTHING = """
    import math, anyio, attrs
    from cline_hooks import *

    name = "everything"
    manifest = Manifest(
        capabilities=["hooks", "tools", "commands", "rules", "messageBuilders", "providers", "automationEvents"],
        hook_timeout=math.inf,
    )
    seen = []

    class Parrot:
        async def stream(self, request):
            yield ReasoningDelta("hm")
            yield TextDelta(f"{request.system_prompt} 你好")
            if request.messages[0].content[0].text == "break":
                raise RuntimeError("the stream broke")
            yield Usage(3, 4)
            yield Finish("stop")

    def create(model_id):
        return {"parrot": Parrot(), "rock": object()}[model_id]

    def setup(api, ctx):
        def work(input, context):
            context.emit_update({"step_one": None})
            context.emit_update("two")
            ctx.steer("Also do this.")
            ctx.logger.warning("working on %s", input["n"])
            ctx.telemetry.capture("worked", {"n": input["n"]})
            ctx.telemetry.record_counter("calls", 2)
            ctx.automation.ingest_event(event_type="ping", event_id="tool", payload={"snake_key": 1})
            facts = [ctx.config, ctx.client.name, ctx.user, str(context.workspace_root), ctx.session.model_id]
            return {"input": input, "facts": facts, "history": len(context.snapshot.messages)}

        async def slow(input, context):
            await anyio.sleep_forever()

        tools = {
            "work": work,
            "broken": lambda input, context: input["missing"],
            "odd": lambda input, context: object(),
            "blank": lambda input, context: ctx.steer(" "),
        }
        for tool_name, execute in tools.items():
            api.register_tool(Tool(tool_name, "A tool.", {"type": "object"}, execute, timeout=math.inf))
        api.register_tool(Tool("slow", "A tool.", {"type": "object"}, slow, timeout=0.05))
        api.register_command(Command("seen", "A command.", lambda text: CommandResult(repr(seen), text)))
        api.register_command(Command("fail", "A command.", lambda text: 1 / 0))
        api.register_rule(Rule("fixed", "Be brief."))
        api.register_rule(Rule("made", lambda: "Be kind."))
        note = {"role": "user", "content": [{"type": "text", "text": "built"}]}
        api.register_message_builder(MessageBuilder("note", lambda messages: [*messages, note]))
        api.register_provider(Provider("pet", "A provider.", create))
        api.register_automation_event_type(AutomationEventType("ping", "test"))
        ctx.automation.ingest_event(event_type="ping", event_id="setup")
        ctx.on_dispose(lambda: ctx.logger.warning("disposed"))

    @hookimpl
    def before_run(snapshot):
        return {"appendContext": f"{len(snapshot.messages)} so far"}

    @hookimpl
    async def before_model(request):
        tools = [tool for tool in request.tools if tool.name != "odd"]
        messages = request.messages[:1] + request.messages[2:]
        return BeforeModelResult(messages=messages, tools=tools, options={"top_p": 0.5})

    @hookimpl
    def after_model(assistant_message, finish_reason):
        seen.append((assistant_message.role, finish_reason))

    @hookimpl
    def before_tool(tool, input):
        if input.get("raise"):
            raise ValueError("no")
        return {"input": {**input, "added_key": [None]}} if tool.name == "work" else None

    @hookimpl
    def after_tool(result, started_at, ended_at, duration_ms):
        seen.append(started_at <= ended_at and duration_ms >= 0)
        return AfterToolResult(result=attrs.evolve(result, output=[result.output]), contexts=("checked",))

    @hookimpl
    def after_run(result):
        seen.append((result.status, len(result.messages), str(result.error), result.decisions))

    @hookimpl
    async def on_event(event):
        seen.append((event.type, event.text, event.update, event.tool_call, event.usage, event.decision))
        seen.append((len(event.snapshot.messages), event.result and event.result.status))
"""
GUARD = """
    from cline_hooks import Manifest, Skip, hookimpl
    name, manifest = "guard", Manifest(capabilities=["hooks"], guard=True)

    @hookimpl
    def before_tool(input):
        return Skip("Not 13.") if input.get("n") == 13 and "added_key" in input else None
"""


def transcript(messages):
    return [(message.role, to_wire(message.content)) for message in messages]


def outcome(result):
    # A worker's failure is located in its file, but not always on a line.
    error = re.sub(r"\.py:\d+", ".py", describe(result.error) if result.error else "")
    return result.status, error, transcript(result.messages), result.usage, result.decisions


async def exercise(folder, caplog, sandbox):
    paths = [write(folder / "everything.py", EVERYTHING), write(folder / "guard.py", GUARD)]
    seen = {"events": [], "telemetry": [], "automation": []}

    def record(name, *rest):
        seen["telemetry"].append((name, *rest[:-1], rest[-1]["plugin_name"], rest[-1].get("n")))

    telemetry = SimpleNamespace(capture=record, record_counter=record, record_histogram=record, record_gauge=record)
    first = calls(("work", {"n": 1}), ("work", {"n": 13}), *((name, {}) for name in ("broken", "odd", "blank", "slow")))
    model = ScriptedModel([first, {"text": ["a", "b"]}, calls(("work", {"raise": True}))])
    caplog.clear()
    async with ClineCore(client="app", user={"id": 7}, telemetry=telemetry, automation=True) as host:
        host.automation.subscribe(lambda event: seen["automation"].append((event.event_id, event.payload)))
        config = SessionConfig(
            model=model,
            cwd=folder,
            plugin_paths=paths,
            sandbox=sandbox,
            plugin_config={"everything": {"some_key": 1}},
            on_event=lambda event: seen["events"].append((event.type, event.update)),
        )
        session = await host.start(config)
        seen["first"], seen["second"] = outcome(await session.run("go")), outcome(await session.run("again"))
        seen["command"] = await session.run_command("seen", "next")
        with pytest.raises(PluginError) as caught:
            await session.run_command("fail")
        seen["failed command"] = caught.value.problem
    seen["requests"] = [
        (request.system_prompt, transcript(request.messages), [tool.name for tool in request.tools], request.options)
        for request in model.requests
    ]
    seen["log"] = [(record.name, record.levelno, record.getMessage()) for record in caplog.records]
    return seen


@both_loops
async def test_every_extension_point_gives_the_same_results(tmp_path, caplog):
    here, there = await exercise(tmp_path, caplog, False), await exercise(tmp_path, caplog, True)
    assert (here["first"][0], here["second"][0]) == ("completed", "failed")
    assert "Not 13." in str(here["first"]) and "timed out after 0.05 s" in str(here["first"])
    assert len(here["automation"]) == len(here["telemetry"]) == 2
    assert ("cline_hooks.plugin.everything", logging.WARNING, "disposed") in here["log"]
    for key in here:
        assert there[key] == here[key], key


@pytest.mark.parametrize(
    ("model_id", "prompt", "expected"),
    [
        ("parrot", "go", "Be kind. 你好"),
        ("parrot", "break", "the stream broke"),
        ("rock", "go", "must return an object with a stream"),
        ("missing", "go", 'could not create "missing": KeyError'),
    ],
)
async def test_a_provider_gives_the_same_results(tmp_path, model_id, prompt, expected):
    async def use(sandbox):
        paths = [write(tmp_path / "everything.py", EVERYTHING)]
        async with ClineCore(automation=True) as host:
            try:
                session = await host.start(SessionConfig(model=f"pet:{model_id}", plugin_paths=paths, sandbox=sandbox))
            except ClineHooksError as error:
                return type(error), str(error)
            return outcome(await session.run(prompt))

    here = await use(False)
    assert expected in str(here)
    assert await use(True) == here


async def test_failures_to_load_or_set_up_read_the_same(tmp_path):
    head = "from cline_hooks import *\nname, manifest = '{}', Manifest(capabilities=['{}'])\n"
    paths = [
        write(tmp_path / "syntax.py", "def ("),
        write(tmp_path / "manifest.py", head.format("manifest", "hoks")),
        write(tmp_path / "raises.py", head.format("raises", "tools") + "def setup(api, ctx): 1 / 0"),
        write(
            tmp_path / "rule.py",
            head.format("rule", "tools") + "def setup(api, ctx): api.register_rule(Rule('a', 'b'))",
        ),
    ]

    async def failures(sandbox):
        config = SessionConfig(model=ScriptedModel([]), plugin_paths=paths, sandbox=sandbox, tolerate_setup_errors=True)
        async with ClineCore() as host:
            return [(type(each.error), str(each.error)) for each in (await host.start(config)).failures]

    here = await failures(False)
    assert len(here) == 4
    assert await failures(True) == here


@pytest.mark.parametrize("ending", ["import missing_module", "os._exit(3)", "def setup(api, ctx): os._exit(3)"])
async def test_nothing_runs_without_a_guard(tmp_path, ending):
    path = write(tmp_path / "guard.py", f"{GUARD}\n    import os\n    {ending}\n")
    with pytest.raises(PluginError, match=r"(?s)(missing_module|exited with status 3).*It is a guard"):
        await run_script([], plugin_paths=[path], sandbox=True, tolerate_setup_errors=True)


async def test_a_wrapper_is_refused_by_name(tmp_path):
    source = """
        from cline_hooks import Manifest, hookimpl
        name, manifest = "timer", Manifest(capabilities=["hooks"])

        @hookimpl(wrapper=True)
        def before_tool():
            return (yield)
    """
    with pytest.raises(PluginError, match=r'"timer".*before_tool is a wrapper, which cannot cross'):
        await run_script([], plugin_paths=[write(tmp_path / "timer.py", source)], sandbox=True)


@both_loops
async def test_a_plugin_is_kept_apart_from_its_host(tmp_path, monkeypatch, capfd):
    source = """
        import os, sys
        from cline_hooks import Command, Manifest
        name, manifest = "nosy", Manifest(capabilities=["commands"])
        with open(__file__ + ".imports", "a") as file:
            print(os.getpid(), file=file)
        print("noise at import")

        def noisy(text):
            print('{"id": 3, "result": "forged"}')
            os.system("echo noise from a child")
            return repr(sys.stdin.read())

        def setup(api, ctx):
            api.register_command(Command("noisy", "Prints.", noisy))
            api.register_command(Command("env", "Reads a variable.", os.environ.get))
            api.register_command(Command("agent", "Starts a sub-agent.", lambda text: ctx.start_session()))
    """
    variables = ["ANTHROPIC_API_KEY", "FOR_ALL", "FOR_NOSY", "FOR_ANOTHER"]
    for variable in variables:
        monkeypatch.setenv(variable, "set")
    config = SessionConfig(
        model=ScriptedModel([]),
        plugin_paths=[write(tmp_path / "file.py", source)],
        sandbox=True,
        sandbox_grants={"*": ["FOR_ALL"], "nosy": ["FOR_NOSY"], "another": ["FOR_ANOTHER"]},
    )
    async with ClineCore() as host:
        session = await host.start(config)
        assert (await session.run_command("noisy")).reply == "''"
        assert [(await session.run_command("env", name)).reply for name in variables] == [None, "set", "set", None]
        with pytest.raises(PluginError, match=r"ctx\.start_session cannot cross"):
            await session.run_command("agent")
    [importer] = (tmp_path / "file.py.imports").read_text().split()
    assert int(importer) != os.getpid()
    out, err = capfd.readouterr()
    assert not out
    assert all(text in err for text in ("noise at import", "forged", "noise from a child"))


async def test_only_named_arguments_and_new_history_cross(tmp_path, monkeypatch):
    source = f"""{GUARD}
    @hookimpl
    def after_model(snapshot):
        assert snapshot.messages[0].content[0].text == "go"
    """
    sent, send = [], Outbox.send
    monkeypatch.setattr(Outbox, "send", lambda self, message: (sent.append(message["params"]), send(self, message)))
    turns = [{"text": f"reply {number}", **calls(("echo", {"n": number}))} for number in range(3)]
    paths = [write(tmp_path / "guard.py", source)]
    result, _ = await run_script([*turns, {"text": "end"}], tools=[tool()], plugin_paths=paths, sandbox=True)
    assert result.status == "completed"
    assert [params["arguments"] for params in sent if params.get("name") == "before_tool"] == [
        {"input": {"n": number}} for number in range(3)
    ]
    assert [str(sent).count(f"reply {number}") for number in range(3)] == [1, 1, 1]


async def test_a_redactors_exception_does_not_leak_the_output(tmp_path, caplog, capfd):
    source = f"""{GUARD}
    @hookimpl
    def after_tool(result):
        raise ValueError(result.output)
    """
    events = []
    result, _ = await run_script(
        [calls(("echo", {}))],
        tools=[tool(execute=lambda input, context: "hunter" + "2")],
        plugin_paths=[write(tmp_path / "guard.py", source)],
        sandbox=True,
        on_event=events.append,
    )
    assert result.status == "failed"
    assert "after_tool raised ValueError (text withheld" in str(result.error)
    assert "hunter2" not in f"{result} {events} {caplog.text} {capfd.readouterr()}"
