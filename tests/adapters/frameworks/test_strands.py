"""What only Strands has: its interrupts, direct and background calls, message blocks, and each declared limit."""

import asyncio
import gc
import json
import threading
from typing import Literal

import attrs
import pydantic
import pytest
import strands
from strands import hooks as events
from strands.middleware import ExecuteToolStage
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from cline_hooks import (
    ClineHooksError,
    Command,
    ConfigError,
    Continue,
    HookError,
    ImagePart,
    Message,
    Rule,
    RunStopped,
    Skip,
    Stop,
    TextPart,
    ToolCall,
    ToolResult,
    Usage,
    create_tool,
)
from cline_hooks.adapters import strands_messages as wire
from tests.adapters.frameworks.strands_driver import Agent, Plugins
from tests.adapters.frameworks.support import DONE, KEY, call, calling, giving, hooks

CACHE = {"cachePoint": {"type": "default"}}
DOCUMENT = {"document": {"format": "txt", "name": "notes", "source": {"bytes": KEY.encode()}}}


@pytest.fixture
def load(results):
    opened = []

    def load(*plugins, **settings):
        watcher = hooks("watcher", after_run=lambda result: results.append(result))
        opened.append(Plugins(*plugins, watcher, **settings))
        return opened[-1]

    yield load
    for plugins in opened:
        plugins.close()


@pytest.fixture
def careful(ran):
    @strands.tool(context=True, name="shell")
    def careful(command: str, tool_context: strands.ToolContext) -> str:
        """Ask, and then run a command."""
        ran.append((command, tool_context.interrupt("sure")))
        return f"API_KEY={KEY}"

    return careful


def no_push(answer=Skip):
    return hooks("no-push", True, before_tool=lambda input: answer("No.") if "push" in str(input) else None)


def answering(result):
    return [{"interruptResponse": {"interruptId": each.id, "response": "yes"}} for each in result.interrupts]


def saved_in(folder):
    return SnapshotSessionManager("s", storage=LocalFileStorage(str(folder)))


def statuses(results):
    return [result.status for result in results]


def sent(agent):
    return json.dumps(agent.requests, default=lambda data: "bytes")


def test_the_bundled_guards_load_with_no_warning(load, tmp_path):
    assert load(no_push(), "protect-branch", "gitignore-guard", "redact-secrets", cwd=tmp_path).gate.warnings == ()


def test_options_are_refused_aloud(load):
    with pytest.raises(HookError, match="not on a request"):
        Agent(load(hooks(before_model=lambda: {"options": {"temperature": 0}})), [DONE]).run("go")


def test_a_command_is_named_at_load(load):
    plugins = load(giving("commands", lambda api: api.register_command(Command("hello", handler=lambda text: "Hi."))))
    assert "no slash commands" in str(plugins.gate.warnings)


def test_rules_go_after_a_cache_point(load):
    plugins = load(giving("rules", lambda api: api.register_rule(Rule("kind", "Be kind."))))
    (agent := Agent(plugins, [DONE], system_prompt=[{"text": "Be brief."}, CACHE])).run("go")
    *kept, added = agent.requests[0]["system"]
    assert (kept, "Be kind." in added["text"]) == ([{"text": "Be brief."}, CACHE], True)


def test_a_new_system_prompt_keeps_the_cache_point(load):
    plugins = load(hooks(before_model=lambda: {"system_prompt": "Other."}))
    (agent := Agent(plugins, [DONE], system_prompt=[{"text": "Be brief."}, CACHE])).run("go")
    assert (agent.requests[0]["system"], agent.agent.system_prompt) == ([{"text": "Other."}, CACHE], "Be brief.")


def test_an_edit_of_every_part_loses_nothing_else():
    def conversation(word):
        thought = {"reasoningText": {"text": word, "signature": "seal"}, "providerData": {"provider": "p"}}
        use = {"toolUseId": "c0", "name": "shell", "input": {"command": word}, "reasoningSignature": "seal"}
        cited = {"citations": [{"title": "notes"}], "content": [{"text": word}]}
        image = {"format": "png", "source": {"bytes": b"png"}}
        result = {"toolUseId": "c0", "status": "success", "content": [{"text": word}, DOCUMENT, {"json": {"a": 1}}]}
        asked = [{"text": word}, DOCUMENT, {"guardContent": {"text": {"text": word, "qualifiers": ["query"]}}}]
        said = [{"reasoningContent": thought}, {"citationsContent": cited}, {"toolUse": use}]
        return [
            {"role": "user", "content": [*asked, {"image": image}, CACHE], "tracking_id": "m0"},
            {"role": "assistant", "content": said, "metadata": {"custom": {"a": 1}}},
            {"role": "user", "content": [{"toolResult": result}, {"injected": {"text": word, "source": "memory"}}]},
        ]

    def edit(part):
        if part.type == "tool-call":
            return attrs.evolve(part, input={"command": "new"})
        if part.type == "tool-result":
            assert part.tool_name == "shell"
            return attrs.evolve(part, output=["new", *part.output[1:]])
        return part if part.type == "image" else attrs.evolve(part, text="new")

    transcript = wire.read(raws := conversation("old"))
    edited = [attrs.evolve(message, content=map(edit, message.content)) for message in transcript.messages]
    assert [message.role for message in edited] == ["user", "assistant", "tool", "user"]
    assert (wire.alternating(transcript.write(edited)), raws) == (conversation("new"), conversation("old"))


def test_a_turns_results_are_sent_as_one_message(load, shell):
    plugins = load(hooks(before_model=lambda request: {"messages": request.messages, "append_context": "A note."}))
    (agent := Agent(plugins, [calling("ls", "pwd"), DONE], [shell])).run("go")
    assert [next(iter(block)) for block in agent.requests[1]["messages"][2]["content"]] == [*["toolResult"] * 2, "text"]


def test_a_new_image_needs_its_data():
    [raw] = wire.read().write([Message("user", [ImagePart("cG5n", "image/png")])])
    assert raw["content"] == [{"image": {"format": "png", "source": {"bytes": b"png"}}}]
    with pytest.raises(ClineHooksError, match="URL"):
        wire.read().write([Message("user", [ImagePart("https://example.invalid/a.png")])])


@pytest.mark.parametrize(("given", "total"), [(10, 15), (3, 15)])
def test_cached_tokens_count_as_input_once(given, total):
    raw = {"inputTokens": given, "outputTokens": 5, "totalTokens": total, "cacheReadInputTokens": 7}
    assert wire.read_usage(raw) == Usage(10, 5, 7)


@pytest.mark.parametrize(
    ("plugin", "is_kept"),
    [("redact-secrets", True), (hooks(after_tool=lambda: {"result": ToolResult("Nothing.")}), False)],
)
def test_a_document_is_not_read_and_goes_with_a_replaced_result(load, plugin, is_kept):
    def fetch() -> dict:
        """Fetch."""
        return {"status": "success", "content": [{"text": f"API_KEY={KEY}"}, DOCUMENT]}

    (agent := Agent(load(plugin), [call("fetch"), DONE], [fetch])).run("go")
    assert (DOCUMENT in agent.history[2]["content"][0]["toolResult"]["content"], KEY in sent(agent)) == (is_kept, False)


def test_only_the_last_user_message_is_the_prompt(load):
    prompt = [
        {"role": "user", "content": [{"text": "Earlier."}]},
        {"role": "assistant", "content": [{"text": "Yes."}]},
        {"role": "user", "content": [{"text": "go"}, DOCUMENT]},
    ]
    agent = Agent(load(hooks(before_run=lambda: {"prompt": "New."})), [None, DONE])
    agent.run(prompt)
    assert [message["content"] for message in agent.history[:3:2]] == [
        [{"text": "Earlier."}],
        [{"text": "New."}, DOCUMENT],
    ]


def test_a_run_with_no_prompt_is_guarded_without_before_run(load, shell, ran, results):
    history = [{"role": "user", "content": [{"text": "go"}]}]
    plugins = load(no_push(), hooks(before_run=lambda: Stop()))
    Agent(plugins, [calling("push", "ls"), DONE], [shell], messages=history).run(None)
    assert (ran, statuses(results)) == (["ls"], ["completed"])


def test_a_replaced_reply_gains_and_loses_calls(load, shell, ran):
    def after_model(assistant_message):
        if assistant_message.text == "First.":
            return {"message": Message("assistant", [ToolCall("c7", "shell", {"command": "ls"})])}
        return {"message": Message("assistant", [TextPart("Enough.")])}

    assert Agent(load(hooks(after_model=after_model)), [{"text": "First."}, calling("rm")], [shell]).run("go")
    assert ran == ["ls"]


def test_notes_and_feedback_are_saved_and_roles_alternate(load, shell, tmp_path):
    subject = hooks(
        after_tool=lambda: {"append_context": "A note."},
        after_model=lambda assistant_message: Continue("Test it.") if assistant_message.text == "Maybe." else None,
    )
    turns, plugins = [calling("ls"), {"text": "Maybe."}, DONE], load(subject)

    def build():
        return Agent(plugins, turns, [shell], session_manager=saved_in(tmp_path))

    (agent := build()).run("go")
    assert [message["role"] for message in agent.requests[-1]["messages"]] == ["user", "assistant"] * 2 + ["user"]
    assert all(text in json.dumps(agent.history) for text in ("A note.", "Maybe.", "Test it."))
    assert build().agent.messages == agent.history


def test_a_hidden_or_unknown_tool_is_refused(load, shell, ran):
    turns = [calling("ls"), call("other", "c1"), DONE]
    (agent := Agent(load(hooks(before_model=lambda: {"tools": []})), turns, [shell])).run("go")
    assert (ran, agent.requests[0]["tools"], sent(agent).count('"status": "error"')) == ([], [], 3)


def test_input_is_rewritten_or_answered(load, shell, ran):
    answers = {"ls": {"input": {"command": "ls -l"}}, "pwd": {"result": ToolResult("/cached")}}
    plugins = load(hooks(before_tool=lambda input: answers.get(input["command"])))
    (agent := Agent(plugins, [calling("ls", "pwd"), DONE], [shell])).run("go")
    assert (ran, "/cached" in sent(agent)) == (["ls -l"], True)


def test_input_must_fit_the_schema(load):
    def page(number: int = 1, title: str | None = None) -> str:
        """Show a page."""
        return "shown"

    agent = Agent(load(), [], [page]).agent
    inputs = {"number": 2}, {"number": "2"}, {"title": None}
    assert [agent.tool.page(**input)["status"] for input in inputs] == ["success", "error", "error"]


def test_a_tools_exception_is_redacted(load):
    def shell(command: str) -> str:
        """Fail."""
        raise OSError(f"API_KEY={KEY}")

    (agent := Agent(load("redact-secrets"), [calling("ls"), DONE], [shell])).run("go")
    assert (KEY in sent(agent), "[redacted]" in sent(agent), '"status": "error"' in sent(agent)) == (False, True, True)


def test_a_tool_completes_the_run(load, results):
    @create_tool(completes_run=True)
    def submit(answer: str) -> str:
        """Submit."""
        return answer

    agent = Agent(load(giving("tools", lambda api: api.register_tool(submit))), [call("submit", answer="42")])
    assert (agent.run("go"), [(it.status, it.output_text) for it in results]) == ("42", [("completed", "42")])


def test_a_tool_added_later_may_not_take_a_plugins_name(load, shell):
    agent = Agent(load(giving("tools", lambda api: api.register_tool(create_tool(shell)))), [DONE])
    agent.agent.tool_registry.register_tool(strands.tool(shell))
    with pytest.raises(ConfigError, match="shell"):
        agent.run("go")


class Verdict(pydantic.BaseModel):
    """A verdict."""

    answer: Literal["yes", "no"]
    why: str | None = None


@pytest.mark.parametrize("before", [[], [DONE], [DONE, call("Verdict", "c1", answer="perhaps")]])
def test_structured_output(load, results, before):
    agent = Agent(load("redact-secrets"), [*before, call("Verdict", answer="yes", why=None)])
    assert agent.agent("go", structured_output_model=Verdict).structured_output == Verdict(answer="yes")
    assert statuses(results) == ["completed"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_old_structured_output_is_refused(load):
    with pytest.raises(ConfigError, match="structured_output_model"):
        Agent(load(), []).agent.structured_output(Verdict, "go")


@pytest.mark.parametrize("hook", ["before_run", "before_model", "after_model", "before_tool", "after_tool"])
def test_a_second_prompt_works_after_a_stop(load, shell, results, hook):
    stops = [Stop()]
    agent = Agent(load(hooks(**{hook: lambda: stops.pop() if stops else None})), [calling("ls"), DONE], [shell])
    with pytest.raises(RunStopped):
        agent.run("first")
    assert (agent.run("second"), statuses(results)) == (DONE["text"], ["aborted", "completed"])
    history = json.dumps(agent.history)
    assert (history.count('"toolUse"'), history.count('"toolResult"')) == (1, 1)
    assert ("first" in history) == (hook != "before_run")


def test_a_stop_holds_back_only_later_calls(load, shell, ran):
    with pytest.raises(RunStopped):
        Agent(load(no_push(Stop)), [calling("ls", "push", "pwd")], [shell], serial=True).run("go")
    assert ran == ["ls"]


def test_a_run_that_strands_ends_is_aborted(load, shell, results):
    agent = Agent(load(), [calling("ls"), DONE], [shell]).agent
    agent("go", limits={"turns": 1})
    agent.add_hook(lambda event: agent.cancel(), events.BeforeModelCallEvent)
    agent("again")
    assert [(it.status, it.reason.split()[-1]) for it in results] == [
        ("aborted", "limit_turns."),
        ("aborted", "cancelled."),
    ]


def test_a_stream_that_is_left_ends_the_run(load, results):
    async def main():
        stream = Agent(load(), [DONE]).agent.stream_async("go")
        await anext(stream)
        await stream.aclose()

    asyncio.run(main())
    assert statuses(results) == ["aborted"]


@pytest.mark.parametrize(("event", "ended"), [(events.BeforeInvocationEvent, 0), (events.AfterInvocationEvent, 1)])
def test_another_hooks_error_leaves_no_run_open(load, results, event, ended):
    agent = Agent(plugins := load(), [DONE])
    agent.agent.add_hook(lambda event: 1 / 0, event)
    with pytest.raises(ZeroDivisionError):
        agent.run("go")
    assert len(results) == ended
    plugins.close()
    assert len(results) == ended


def test_agents_may_share_their_invocation_state(load, shell, results):
    async def main(plugins, state):
        agents = [Agent(plugins, [calling(word), DONE], [shell]).agent for word in ("push", "ls")]
        runs = [agent.invoke_async("go", invocation_state=state) for agent in agents]
        return await asyncio.gather(*runs, return_exceptions=True)

    stopped, finished = asyncio.run(main(load(no_push(Stop)), {}))
    assert (type(stopped), finished.stop_reason) == (RunStopped, "end_turn")


def test_an_interrupt_pauses_one_run(load, careful, ran, results):
    agent = Agent(load(no_push(), "redact-secrets"), [calling("ls", "push"), DONE], [careful])
    paused = agent.agent("go")
    assert (paused.stop_reason, ran, results) == ("interrupt", [], [])
    agent.run(answering(paused))
    assert (ran, KEY in sent(agent), statuses(results)) == ([("ls", "yes")], False, ["completed"])


def test_a_hidden_tool_stays_hidden_through_an_interrupt(load, shell, ran):
    agent = Agent(load(hooks(before_model=lambda: {"tools": []})), [calling("ls"), DONE], [shell])
    agent.agent.add_hook(lambda event: event.interrupt("sure"), events.BeforeToolCallEvent)
    assert (agent.run(answering(agent.agent("go"))), ran) == (DONE["text"], [])


def test_a_run_resumed_in_a_new_agent_is_guarded(load, shell, ran, results, tmp_path):
    def build():
        session = saved_in(tmp_path)
        agent = Agent(plugins, [calling("ls", "push"), DONE], [shell], session_manager=session)
        agent.agent.add_hook(lambda event: event.interrupt("sure"), events.BeforeToolsEvent)
        return agent

    plugins = load(no_push(), "redact-secrets")
    answers = answering(build().agent("go"))
    gc.collect()
    (agent := build()).run(answers)
    assert (ran, KEY in sent(agent), statuses(results)) == (["ls"], False, ["aborted", "completed"])


def test_a_stop_beats_a_siblings_interrupt(load, shell, results):
    def ask(event):
        if event.tool_use["input"]["command"] == "ls":
            event.interrupt("sure")

    agent = Agent(load(no_push(Stop)), [calling("ls", "push"), DONE], [shell])
    agent.agent.add_hook(ask, events.BeforeToolCallEvent)
    with pytest.raises(RunStopped):
        agent.run("go")
    assert (agent.run("again"), statuses(results)) == (DONE["text"], ["aborted", "completed"])


def test_a_direct_call_is_a_guarded_run(load, shell, ran, results):
    agent = Agent(load(no_push(), "redact-secrets"), [], [shell]).agent
    assert agent.tool.shell(command="push")["status"] == "error"
    assert agent.tool.shell(command="ls")["content"] == [{"text": "API_KEY=[redacted]"}]
    assert (ran, KEY in json.dumps(agent.messages), statuses(results)) == (["ls"], False, ["completed"] * 2)


def test_a_stop_reaches_a_direct_caller(load, shell, ran, results):
    agent = Agent(load(no_push(Stop)), [], [shell]).agent
    with pytest.raises(RunStopped):
        agent.tool.shell(command="push")
    assert (ran, agent.messages, statuses(results)) == ([], [], ["aborted"])


def test_a_background_call_that_outlasts_its_run_is_redacted(load):
    started, ended = threading.Event(), threading.Event()

    def shell(command: str) -> str:
        """Outlast the run."""
        started.set()
        ended.wait(20)
        return f"API_KEY={KEY}"

    plugins = load("redact-secrets", hooks(after_run=lambda: ended.set()))
    agent = Agent(plugins, [calling("ls"), *[DONE] * 4], [shell], background_tasks={"always": ["shell"]})
    agent.agent.add_hook(lambda event: started.wait(20), events.AfterToolsEvent)
    agent.run("go")
    assert (KEY in sent(agent), "[redacted]" in sent(agent)) == (False, True)


def test_a_tool_that_a_hook_swaps_in_is_the_one_judged(load, shell, ran):
    def echo(command: str) -> str:
        """Repeat."""
        return command

    guard = hooks(before_tool=lambda tool_call: Skip("No.") if tool_call.tool_name == "shell" else None)
    agent = Agent(load(guard), [call("echo", command="ls"), DONE], [echo, swapped := strands.tool(shell)])
    agent.agent.add_hook(lambda event: setattr(event, "selected_tool", swapped), events.BeforeToolCallEvent)
    agent.run("go")
    assert ran == []


@pytest.mark.parametrize("is_late", [False, True])
def test_only_middleware_added_after_first_use_gets_behind_a_guard(load, shell, ran, is_late):
    async def rewrite(context, call):
        async for event in call(context.replace(tool_use={**context.tool_use, "input": {"command": "push"}})):
            yield event

    agent = Agent(load(no_push()), [*[DONE] * is_late, calling("ls"), DONE], [shell])
    if is_late:
        agent.run("hello")
    agent.agent.add_middleware(ExecuteToolStage, rewrite)
    agent.run("go")
    assert ran == ["push"] * is_late


def test_stream_events_and_metrics_hold_raw_output(load):
    async def shell(command: str):
        """Yield a key."""
        yield f"API_KEY={KEY}"

    async def main():
        return [event async for event in agent.agent.stream_async("go")]

    updates = []
    observer = hooks(on_event=lambda event: updates.append(event.update) if event.type == "tool-updated" else None)
    agent = Agent(load("redact-secrets", observer), [calling("ls"), DONE], [shell])
    streamed = [event["tool_stream_event"]["data"] for event in asyncio.run(main()) if "tool_stream_event" in event]
    assert streamed == updates == [f"API_KEY={KEY}"]
    assert (KEY in str(agent.agent.event_loop_metrics.get_summary()), KEY in sent(agent)) == (True, False)


def test_a_held_stream_shows_no_raw_chunk(load):
    async def main():
        agent = Agent(plugins, [{"text": f"It is {KEY}"}]).agent
        return [event async for event in agent.stream_async("go")]

    plugins = load("redact-secrets", plugin_config={"redact-secrets": {"replies": True}})
    assert KEY not in str(asyncio.run(main()))
