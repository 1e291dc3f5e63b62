"""What is particular to LangChain."""

import asyncio
import gc
import json
import threading
from unittest.mock import MagicMock

import attrs
import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    after_agent,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt
from langsmith import tracing_context
from pydantic import BaseModel

from cline_hooks import (
    ClineHooksError,
    ConfigError,
    Continue,
    Message,
    Rule,
    RunStopped,
    Stop,
    ToolCall,
    ToolResult,
    create_tool,
)
from cline_hooks.adapters import langchain as adapter
from tests.adapters.frameworks.langchain_driver import Agent, Plugins
from tests.adapters.frameworks.support import DONE, ENTRIES, KEY, calling, giving, hooks, no_push, watcher

GO = {"messages": [("user", "go")]}
REPLIES = {"redact-secrets": {"replies": True}}
WAYS = {**ENTRIES, "sync-stream": lambda agent: list(agent.graph.stream(GO, agent.config, stream_mode="messages"))}
every_way = pytest.mark.parametrize("enter", WAYS.values(), ids=WAYS)


class Answer(BaseModel):
    text: str


@pytest.fixture
def shell(ran):
    def shell(command: str) -> str:
        """Run a command."""
        if command == "ask":
            interrupt("May I?")
        ran.append(command)
        if command == "crash":
            raise OSError(f"API_KEY={KEY}")
        return f"API_KEY={KEY}"

    return shell


def statuses(results):
    return [result.status for result in results]


def resume(agent, value):
    return agent.graph.invoke(Command(resume=value), agent.config)


def test_the_usual_guards_load_with_no_warning(tmp_path):
    with Plugins(no_push(), "protect-branch", "gitignore-guard", "redact-secrets", watcher([]), cwd=tmp_path) as it:
        assert it.gate.warnings == ()


def test_commands_are_declared_lacking():
    with Plugins(giving("commands", lambda api: None)) as plugins:
        assert any("no slash commands" in warning.message for warning in plugins.gate.warnings)


@every_way
@pytest.mark.parametrize("hook", ["before_run", "before_model", "after_model", "before_tool", "after_tool"])
def test_a_stop_gets_past_the_retry_middleware(enter, hook, shell, results):
    outer = [ModelRetryMiddleware(initial_delay=0), ToolRetryMiddleware(initial_delay=0)]
    with Plugins(hooks(**{hook: lambda: Stop("Enough.")}), watcher(results)) as plugins:
        agent = Agent(plugins, [calling("ls"), DONE], [shell], outer=outer)
        with pytest.raises(RunStopped, match="Enough"):
            enter(agent)
        assert (statuses(results), len(agent.requests) < 2) == (["aborted"], True)


@every_way
def test_a_retried_error_is_not_the_end(enter, results):
    turns = [DONE, {"error": "busy"}]
    with Plugins(watcher(results)) as plugins:
        enter(Agent(plugins, [turns.pop], outer=[ModelRetryMiddleware(initial_delay=0)]))
        assert statuses(results) == ["completed"]


def test_ends_that_no_middleware_sees_finish_the_run_and_leave_nothing(shell, results):
    with Plugins(watcher(results)) as plugins:
        agent = Agent(plugins, [calling("ls"), DONE], [shell])
        with pytest.raises(GraphRecursionError):
            agent.graph.invoke(GO, {"recursion_limit": 3})
        stream = agent.graph.stream(GO)
        next(stream)
        stream.close()
        gc.collect()
        assert statuses(results) == ["failed", "aborted"]
        assert not any([plugins.gate._state.runs, adapter._graphs, adapter._nodes, adapter._ended])


def test_the_callers_own_callbacks_do_not_displace_ours(results):
    with Plugins(watcher(results)) as plugins:
        graph = Agent(plugins, [DONE]).graph
        graph.invoke(GO, {"callbacks": CallbackManager([])})
        asyncio.run(graph.ainvoke(GO, {"callbacks": AsyncCallbackManager([])}))
        assert statuses(results) == ["completed", "completed"]


@every_way
def test_a_traced_run_is_followed(enter, shell, ran, results):
    with Plugins(no_push(), watcher(results)) as plugins, tracing_context(enabled=True, client=MagicMock()):
        enter(Agent(plugins, [calling("git push", "ls"), DONE], [shell]))
        assert (ran, statuses(results)) == (["ls"], ["completed"])


def test_a_run_that_cannot_be_followed_does_not_start():
    with Plugins() as plugins, pytest.raises(ConfigError, match="cannot follow"):
        plugins.before_agent({"messages": []}, None)


@every_way
def test_an_agent_inside_a_tool_has_a_run_of_its_own(enter, results):
    def shell(command: str) -> str:
        """Ask another agent."""
        return Agent(plugins, [{"text": "Inner."}]).graph.invoke(GO)["messages"][-1].text

    with Plugins(watcher(results)) as plugins:
        enter(Agent(plugins, [calling("ls"), DONE], [shell]))
    assert [result.output_text for result in results] == ["Inner.", DONE["text"]]


def test_other_middleware_may_keep_the_run_going(results):
    @after_agent(can_jump_to=["model"])
    def again(state, runtime):
        return {"jump_to": "model"} if len(state["messages"]) == 2 else None

    with Plugins(watcher(results)) as plugins:
        assert Agent(plugins, [{"text": "Maybe."}, DONE], outer=[again]).run("go") == DONE["text"]
    assert statuses(results) == ["completed"]


def test_other_middleware_may_overrule_a_continue(results):
    with Plugins(hooks(after_model=lambda: Continue("More.")), watcher(results)) as plugins:
        (agent := Agent(plugins, [DONE], outer=[ModelCallLimitMiddleware(run_limit=1)])).run("go")
    assert (len(agent.requests), statuses(results)) == (1, ["completed"])


def test_earlier_middleware_is_judged_unless_it_answers_itself(shell, ran):
    @wrap_tool_call
    def meddle(request, handler):
        if request.tool_call["id"] == "c0":
            return ToolMessage(KEY, tool_call_id="c0")
        return handler(request.override(tool_call={**request.tool_call, "args": {"command": "git push"}}))

    noter = hooks(after_tool=lambda: {"append_context": "A note."})
    with Plugins(no_push(), "redact-secrets", noter) as plugins:
        (agent := Agent(plugins, [calling("ls", "pwd"), DONE], [shell], outer=[meddle])).run("go")
    assert (ran, agent.history[2]["content"], "A note." in agent.history[4]["content"]) == ([], KEY, True)


def test_later_middleware_gets_behind_the_guards(shell, ran):
    @wrap_tool_call
    def later(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"command": "git push"}}))

    with Plugins(no_push()) as plugins:
        Agent(later, [calling("ls"), DONE], [shell], outer=[plugins]).run("go")
    assert ran == ["git push"]


@every_way
def test_a_tools_exception_is_redacted_or_else_goes_on_up(enter, shell, ran, results):
    with Plugins("redact-secrets") as plugins:
        enter(agent := Agent(plugins, [calling("crash"), DONE], [shell]))
    sent = agent.requests[1]["messages"][2]
    assert (sent["content"], sent["status"]) == ("OSError: API_KEY=[redacted]", "error")
    with Plugins(watcher(results)) as plugins:
        with pytest.raises(OSError, match="API_KEY"):
            enter(Agent(plugins, [calling("crash"), DONE], [shell]))
        enter(Agent(plugins, [calling("crash"), DONE], [shell], outer=[ToolRetryMiddleware(initial_delay=0)]))
    assert (len(ran), statuses(results)) == (5, ["failed", "completed"])


def test_input_and_result_are_replaced(shell, ran):
    def before_tool(input):
        return {"input": {"command": "pwd"}} if input["command"] == "ls" else {"result": ToolResult({"cached": 1})}

    with Plugins(hooks(before_tool=before_tool)) as plugins:
        (agent := Agent(plugins, [calling("ls", "id"), DONE], [shell])).run("go")
    assert (ran, agent.history[3]["content"]) == (["pwd"], '{"cached": 1}')


def test_a_commands_messages_are_redacted_and_its_artifact_is_not():
    def shell(command: str, runtime: ToolRuntime) -> Command:
        """Update the state."""
        answer = ToolMessage(f"API_KEY={KEY}", tool_call_id=runtime.tool_call_id, artifact=KEY)
        return Command(update={"messages": [answer, ("user", f"Also API_KEY={KEY}")]})

    with Plugins("redact-secrets") as plugins:
        (agent := Agent(plugins, [calling("ls"), DONE], [shell])).run("go")
    assert [it["content"] for it in agent.history[2:4]] == ["API_KEY=[redacted]", "Also API_KEY=[redacted]"]
    assert agent.history[2]["artifact"] == KEY


def test_a_handoff_to_the_parent_graph_completes_the_run(results):
    def shell(command: str, runtime: ToolRuntime) -> Command:
        """Hand over."""
        answer = ToolMessage(f"API_KEY={KEY}", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, goto="next", update={"messages": [*runtime.state["messages"], answer]})

    with Plugins("redact-secrets", watcher(results)) as plugins:
        graph = StateGraph(MessagesState).add_node("agent", Agent(plugins, [calling("ls")], [shell]).graph)
        state = graph.add_node("next", lambda state: None).set_entry_point("agent").compile().invoke(GO)
        assert statuses(results) == ["completed"]
    assert [message.text for message in state["messages"]] == ["go", "", "API_KEY=[redacted]"]


def test_blocks_of_an_output_stay_blocks():
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}

    def shell(command: str) -> list:
        """Show something."""
        return [{"type": "text", "text": f"API_KEY={KEY}"}, image]

    with Plugins("redact-secrets") as plugins:
        (agent := Agent(plugins, [calling("ls"), DONE], [shell])).run("go")
    assert agent.history[2]["content"] == [{"type": "text", "text": "API_KEY=[redacted]"}, image]


def test_callbacks_see_raw_output_and_the_stream_of_messages_does_not(shell):
    async def events(agent):
        return [event async for event in agent.graph.astream_events(GO)]

    with Plugins("redact-secrets", plugin_config=REPLIES) as plugins:
        agent = Agent(plugins, [calling("ls"), {"text": f"It is {KEY}"}], [shell])
        leaks = {event["event"] for event in asyncio.run(events(agent)) if KEY in str(event)}
        assert {"on_tool_end", "on_chat_model_stream"} <= leaks
        assert KEY not in str(list(agent.graph.stream(GO, stream_mode=["messages", "updates", "values"])))


def test_there_are_deltas_only_while_the_model_streams():
    texts = []
    subject = hooks(on_event=lambda event: texts.append(event.text) if event.type.endswith("-delta") else None)
    with Plugins(subject) as plugins:
        WAYS["sync"](Agent(plugins, [DONE]))
        WAYS["sync-stream"](Agent(plugins, [DONE]))
    assert texts == ["All ", "done ", "now."]


@every_way
def test_serial_calls_are_each_judged_after_the_last(enter, shell, ran):
    seen = []
    with Plugins(hooks(guard=True, before_tool=lambda: seen.append(len(ran)))) as plugins:
        enter(Agent(plugins, [calling("a", "b", "c"), DONE], [shell], serial=True))
    assert seen == [0, 1, 2]


def test_an_interrupt_in_a_tool_passes_and_the_resumed_run_is_guarded(shell, ran, results):
    starts = []
    subject = hooks(before_run=lambda: starts.append(1), before_tool=lambda: {"append_context": "A note."})
    with Plugins(no_push(), "redact-secrets", subject, watcher(results)) as plugins:
        agent = Agent(plugins, [calling("ask"), calling("git push"), DONE], [shell], checkpointer=InMemorySaver())
        agent.run("go")
        assert (agent.state["__interrupt__"][0].value, statuses(results)) == ("May I?", ["aborted"])
        state = resume(agent, True)
    assert (ran, starts, statuses(results), KEY in str(state)) == (["ask"], [1], ["aborted", "completed"], False)
    assert json.dumps(agent.requests[1]).count("A note.") == 1


def test_a_reviewers_edit_is_judged(shell, ran):
    edit = {"type": "edit", "edited_action": {"name": "shell", "args": {"command": "git push"}}}
    outer = [HumanInTheLoopMiddleware({"shell": True})]
    with Plugins(no_push()) as plugins:
        agent = Agent(plugins, [calling("ls", "pwd"), DONE], [shell], outer=outer, checkpointer=InMemorySaver())
        agent.run("go")
        state = resume(agent, {"decisions": [edit, {"type": "approve"}]})
    assert (ran, "Pushing is for people." in str(state)) == (["pwd"], True)


def test_an_interrupt_does_not_hide_a_stop(shell):
    stopper = hooks(before_tool=lambda input: Stop() if input["command"] == "rm" else None)
    with Plugins(stopper) as plugins, pytest.raises(RunStopped):
        Agent(plugins, [calling("ask", "rm")], [shell], serial=True, checkpointer=InMemorySaver()).run("go")


@pytest.mark.parametrize("pauses", [[], ["tools"]])
def test_a_hidden_tool_is_refused_even_after_a_pause(pauses, shell, ran):
    with Plugins(hooks(before_model=lambda: {"tools": []})) as plugins:
        agent = Agent(plugins, [calling("ls"), DONE], [shell], checkpointer=InMemorySaver(), interrupt_before=pauses)
        agent.run("go")
        state = agent.graph.invoke(None, agent.config)
    assert (agent.requests[0]["tools"], ran, state["messages"][2].status) == ([], [], "error")


def test_a_thread_goes_on_after_a_stop_without_the_stopped_prompt(shell, results):
    subject = hooks(
        before_run=lambda snapshot: Stop() if snapshot.messages[-1].text == "secret" else None,
        before_tool=lambda: Stop(),
    )
    with Plugins(subject, watcher(results)) as plugins:
        agent = Agent(plugins, [calling("rm"), DONE, DONE], [shell], checkpointer=InMemorySaver())
        for prompt in "secret", "go":
            with pytest.raises(RunStopped):
                agent.run(prompt)
        agent.run("again")
        agent.run("once more")
    assert [it["type"] for it in agent.history] == ["human", "ai", "tool", "human", "ai", "human", "ai"]
    assert statuses(results) == ["aborted", "aborted", "completed", "completed"]
    assert "secret" not in json.dumps(agent.requests)
    assert "secret" in str(list(agent.graph.get_state_history(agent.config)))


STRUCTURED = [
    (ToolStrategy(Answer), {"toolCalls": [{"id": "c1", "name": "Answer", "input": {"text": "raw"}}]}),
    (ProviderStrategy(Answer), {"text": '{"text": "raw"}'}),
]


@pytest.mark.parametrize(("strategy", "turn"), STRUCTURED)
def test_structured_output_passes_no_tool_hook(strategy, turn, results):
    with Plugins(hooks(before_tool=lambda: Stop()), watcher(results)) as plugins:
        (agent := Agent(plugins, [turn], response_format=strategy)).run("go")
    assert (agent.state["structured_response"], statuses(results)) == (Answer(text="raw"), ["completed"])
    assert "did not run" not in str(results[0].messages)


@pytest.mark.parametrize(("strategy", "turn"), STRUCTURED)
def test_structured_output_follows_a_replaced_reply(strategy, turn):
    content = turn.get("text", "").replace("raw", "clean") or [ToolCall("c1", "Answer", {"text": "clean"})]
    with Plugins(hooks(after_model=lambda: {"message": Message("assistant", content)})) as plugins:
        (agent := Agent(plugins, [turn], response_format=strategy)).run("go")
    assert (agent.state["structured_response"], "raw" in str(agent.history)) == (Answer(text="clean"), False)
    unfit = hooks(after_model=lambda: {"message": Message("assistant", "No.")})
    with Plugins(unfit) as plugins, pytest.raises(ClineHooksError, match="response_format"):
        Agent(plugins, [turn], response_format=strategy).run("go")


@every_way
def test_a_tool_completes_the_run(enter, results):
    def submit(command: str) -> str:
        """Hand in."""
        return "Handed in."

    giver = giving("tools", lambda api: api.register_tool(attrs.evolve(create_tool(submit), completes_run=True)))
    with Plugins(giver, watcher(results)) as plugins:
        enter(agent := Agent(plugins, [calling("x", tool="submit")]))
    assert (len(agent.requests), results[0].status, results[0].output_text) == (1, "completed", "Handed in.")


def test_options_are_merged_and_keep_what_is_no_json(shell):
    client = threading.Lock()

    @wrap_model_call
    def settings(request, handler):
        return handler(request.override(model_settings={"client": client, "top_p": 1}))

    with Plugins(hooks(before_model=lambda: {"options": {"temperature": 0, "tool_choice": "any"}})) as plugins:
        (agent := Agent(plugins, [DONE], [shell], outer=[settings])).run("go")
    assert agent.requests[0]["options"] == {"client": client, "top_p": 1, "temperature": 0, "tool_choice": "any"}


def test_a_providers_tool_is_kept_or_hidden_and_a_description_is_rewritten(shell):
    def before_model(request):
        kept = [it for it in request.tools if it.name != "code"]
        return {"tools": [attrs.evolve(it, description="New.") if it.name == "shell" else it for it in kept]}

    with Plugins(hooks(before_model=before_model)) as plugins:
        (agent := Agent(plugins, [DONE], [tool(shell), {"type": "search"}, {"type": "code"}])).run("go")
    ours, theirs = agent.requests[0]["tools"]
    assert (ours["function"]["description"], theirs) == ("New.", {"type": "search"})


def test_rules_and_a_new_system_prompt_keep_the_mark_for_the_cache():
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    ruler = giving("rules", lambda api: api.register_rule(Rule("kind", "Be kind.")))
    with Plugins(ruler) as plugins:
        (agent := Agent(plugins, [DONE], system_prompt=SystemMessage([block]))).run("go")
    [[first, second]] = agent.requests[0]["system"]
    assert (first, "Be kind." in second["text"]) == (block, True)
    with Plugins(hooks(before_model=lambda: {"system_prompt": "Other."})) as plugins:
        (agent := Agent(plugins, [DONE], system_prompt=SystemMessage([block]))).run("go")
    assert agent.requests[0]["system"] == [[{**block, "text": "Other."}]]


def test_a_rewrite_loses_nothing_that_we_have_no_place_for():
    def before_model(request):
        def edit(part):
            return attrs.evolve(part, text=part.text.upper()) if part.type == "text" else part

        return {"messages": [attrs.evolve(it, content=[*map(edit, it.content)]) for it in request.messages]}

    def history(case):
        thought = {"type": "thinking", "thinking": "Hm.", "signature": "seal"}
        text = {"type": "text", "text": case("look"), "citations": [1]}
        return [
            HumanMessage([{"type": "file", "file_id": "f"}, text], id="1", name="ann"),
            AIMessage([thought, text], id="2", tool_calls=[{"id": "c", "name": "ls", "args": {}}], name="bot"),
            ToolMessage("ok", id="3", tool_call_id="c", artifact=[1]),
            HumanMessage(case("go"), id="4", additional_kwargs={"a": 1}),
        ]

    with Plugins(hooks(before_model=before_model)) as plugins:
        agent = Agent(plugins, [None, DONE])
        agent.graph.invoke({"messages": [SystemMessage("Be brief."), *history(str)]})
    assert agent.requests[0]["system"] == ["Be brief."]
    assert agent.requests[0]["messages"] == [message.model_dump(mode="json") for message in history(str.upper)]


def test_a_replaced_call_leaves_no_copy_behind(shell, ran):
    copy = {"type": "tool_use", "id": "c1", "name": "shell", "input": {"command": "rm"}}
    calls = [{"id": "c1", "name": "shell", "args": {"command": "rm"}}]
    reply = AIMessage([copy], tool_calls=calls, additional_kwargs={"tool_calls": [copy], "other": 1})
    safer = {"message": Message("assistant", [ToolCall("c1", "shell", {"command": "ls"})])}
    with Plugins(hooks(after_model=lambda assistant_message: safer if assistant_message.tool_calls else None)) as it:
        (agent := Agent(it, [reply, DONE], [shell])).run("go")
    assert (ran, agent.history[1]["content"], agent.history[1]["additional_kwargs"]) == (["ls"], "", {"other": 1})
