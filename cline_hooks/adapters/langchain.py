"""Plugins in a LangChain agent: `create_agent(model, tools, middleware=[Plugins("no_push.py", cwd=path)])`."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any
from uuid import UUID
from weakref import WeakValueDictionary

import attrs

from ..data.errors import ConfigError, HookError, RunStopped
from ..data.events import Event
from ..data.messages import ToolCall
from ..gate.judge import Ticket
from ..gate.limits import HostLimits
from ..gate.run import GateRun
from ..tools.tool import ToolResult
from .bridge import NOT_IN_A_FRAMEWORK, Bridge, needs_extra

with needs_extra("langchain", "LangChain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest, hook_config
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import HumanMessage, RemoveMessage, ToolMessage
    from langchain_core.runnables import ensure_config
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.errors import GraphBubbleUp, ParentCommand

    from . import langchain_messages as lc
    from . import langchain_steps as lc_steps

__all__ = ["Plugins"]

_NOTES = (
    "List Plugins last. Later middleware can change a request or a call after the guards, and sees raw output. Earlier "
    "middleware can answer in place of the model or a tool, or jump past before_run, and then no hook is asked.",
    "Tools that the provider runs, and the tool for a structured output, pass no tool hook. A structured output that "
    "comes as a call is a reply with calls, so Continue has no effect on it.",
    'Callbacks, tracers, astream_events and stream_mode="tools" see raw output, even while a plugin holds the stream.',
    "Plugins see neither a message's artifact, nor any part of a Command but the content of its messages.",
    "A reply's calls run in parallel, so one may run before another is stopped, or change what a guard has just "
    "checked. Set max_concurrency to 1 for the guards to see each call's effects before the next.",
    "An interrupt ends the run as aborted, and drops the notes that wait. Resuming starts another, with no before_run.",
    "A prompt that a plugin rewrote or stopped stays in earlier checkpoints, and in the first values of a stream.",
    "ModelRetryMiddleware waits out its delays before a stop reaches you, and may turn an error into a reply.",
    'There are deltas only while the model streams, as it does for stream_mode="messages".',
    "A tool's exception goes on up, as LangChain has it, unless a plugin changes its text. Then the model gets that.",
)


@attrs.define
class _Run:
    """The gate's run for one invocation of an agent."""

    steps: GateRun
    waiting: dict[str, ToolCall] = attrs.Factory(dict)
    """The last reply's calls that have not reached the gate."""
    is_answered: bool = False
    """Whether the last step was a reply with no calls."""
    is_over: bool = False
    is_resumed: bool = False


class _Runs(dict["Plugins", _Run]):
    """The runs of one invocation."""

    is_async = False


_graphs: dict[UUID | None, _Runs] = {}
_nodes = WeakValueDictionary[UUID | None, _Runs]()  # Weak, as a cancelled node may never report its end.
_ended: dict[UUID, _Runs] = {}


class _Finisher(BaseCallbackHandler):
    """Finishes runs. This blocks, so an async graph gives it a thread, and it listens only while a run has ended."""

    raise_error = ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_custom_event = True

    @property
    def ignore_chain(self) -> bool:
        return not _ended

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **more: Any) -> None:
        self.on_chain_error(None, run_id=run_id)

    def on_chain_error(self, error: BaseException | None, *, run_id: UUID, **more: Any) -> None:
        runs = _ended.pop(run_id, _Runs())
        for plugins, run in runs.items():
            plugins._end(run, error)
        for run in runs.values() if error is None else ():
            run.steps.check()  # An interrupt must not hide a stop at a sibling call.


class _Tracker(_Finisher):
    """Knows which invocation a node belongs to. Middleware sees neither that, nor whether an error is the end."""

    run_inline, ignore_chain = True, False

    def on_chain_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **more: Any) -> None:
        if any(tag.startswith("graph:step:") for tag in more.get("tags") or ()):
            _nodes[run_id] = _graphs.setdefault(parent_run_id, _Runs())
        elif (runs := _nodes.get(parent_run_id)) is not None:
            _nodes[run_id] = runs

    def on_chain_error(self, error: BaseException | None, *, run_id: UUID, **more: Any) -> None:
        _nodes.pop(run_id, None)
        if runs := _graphs.pop(run_id, None):
            _ended[run_id] = runs
            if not runs.is_async:  # Only an async graph is sure to call the finisher after this handler.
                super().on_chain_error(error, run_id=run_id)


# Middleware cannot add a callback to its own agent. A variable's default holds in every thread and task.
for _handler in _Tracker(), _Finisher():
    register_configure_hook(ContextVar("cline_hooks", default=_handler), inheritable=True)


def _invocation(is_async: bool = False) -> _Runs:
    if (runs := _nodes.get(getattr(ensure_config().get("callbacks"), "parent_run_id", None))) is None:
        fix = "Use them as middleware of create_agent, and import this adapter before any graph starts."
        raise ConfigError(f"The plugins cannot follow this run, as LangChain left their callback out of it. {fix}")
    runs.is_async = is_async
    return runs


class Plugins(Bridge, AgentMiddleware[Any, Any, Any]):
    """Middleware that has an agent obey plugins. List it last. A stop raises `RunStopped`, a failure `HookError`."""

    limits = HostLimits("LangChain", lacks=NOT_IN_A_FRAMEWORK, notes=_NOTES)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Start a run, and store the prompt as the plugins left it."""
        return self._wait(self._start, _invocation(), state["messages"])

    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """The same, from a task."""
        return await self._ask(self._start, _invocation(is_async=True), state["messages"])

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Store the plugins' notes, or end a run that a tool has completed."""
        return self._wait(self._turn, _invocation(), state["messages"])

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """The same, from a task."""
        return await self._ask(self._turn, _invocation(is_async=True), state["messages"])

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Give the model another turn if a plugin asked for one."""
        return self._wait(self._leave, _invocation(), state["messages"])

    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """The same, from a task."""
        return await self._ask(self._leave, _invocation(is_async=True), state["messages"])

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> ModelResponse[Any]:
        """Pass the request and the reply through the plugins."""
        run, request = self._wait(self._request, _invocation(), request)
        with self._streaming(run):
            response = handler(request)
        return self._wait(self._reply, run, request, response)

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> ModelResponse[Any]:
        """The same, from a task."""
        run, request = await self._ask(self._request, _invocation(is_async=True), request)
        with self._streaming(run):
            response = await handler(request)
        return await self._ask(self._reply, run, request, response)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Pass a call and its output through the plugins. A tool's exception goes on up unless they change it."""
        run, ticket = self._wait(self._call, _invocation(), request)
        if not isinstance(ticket, Ticket):
            return ticket
        try:
            output = handler(request.override(tool_call=lc.write_call(ticket.call)))
        except Exception as error:
            output = error
        return self._wait(self._output, run, ticket, request, output)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]) -> Any:
        """The same, from a task."""
        run, ticket = await self._ask(self._call, _invocation(is_async=True), request)
        if not isinstance(ticket, Ticket):
            return ticket
        try:
            output = await handler(request.override(tool_call=lc.write_call(ticket.call)))
        except Exception as error:
            output = error
        return await self._ask(self._output, run, ticket, request, output)

    def _run(self, runs: _Runs, messages: list[Any]) -> _Run:
        if self not in runs:
            runs[self] = _Run(self.gate.join(lc.transcript(messages).messages), is_resumed=True)
        return runs[self]

    async def _start(self, runs: _Runs, messages: list[Any]) -> dict[str, Any] | None:
        split = len(messages) - bool(messages and isinstance(messages[-1], HumanMessage))
        prompt = lc.transcript(messages[split:] or [HumanMessage("")])
        run = runs[self] = _Run(self.gate.run(prompt.messages[0], lc.transcript(messages[:split]).messages))
        try:
            await run.steps.start()
        except (RunStopped, HookError):
            # `_leave` raises it, once the prompt is out of the history that the thread's next turn would send.
            return {"messages": [RemoveMessage(it.id) for it in messages[split:]], "jump_to": "end"}
        new = run.steps.prompt
        return None if new is None or new == prompt.messages[0] else {"messages": prompt.write([new])}

    async def _catch_up(self, runs: _Runs, messages: list[Any]) -> _Run:
        """Raise a stop that has waited, and record the results that others gave, so that the gate's turn ends."""
        run = self._run(runs, messages)
        run.steps.check()
        for message in reversed(messages) if run.waiting else ():
            if isinstance(message, ToolMessage) and (call := run.waiting.pop(message.tool_call_id, None)):
                await run.steps.review(Ticket(None, call, lc.read_result(message)))
        return run

    async def _turn(self, runs: _Runs, messages: list[Any]) -> dict[str, Any] | None:
        run = await self._catch_up(runs, messages)
        if run.steps.is_done and not (run.is_answered or run.is_over):  # Otherwise other middleware wants a turn.
            return {"jump_to": "end"}
        run.is_answered = run.is_over = False
        notes = await run.steps.take_notes()
        return {"messages": lc.transcript().write(notes)} if notes else None

    async def _leave(self, runs: _Runs, messages: list[Any]) -> dict[str, Any] | None:
        run = await self._catch_up(runs, messages)
        # Only once for each reply, or this would loop for ever with middleware that limits the turns.
        run.is_over, run.is_answered = run.steps.is_done or not run.is_answered, False
        return None if run.is_over else {"jump_to": "model"}

    def _end(self, run: _Run, error: BaseException | None) -> None:
        is_handoff = isinstance(error, ParentCommand)
        if (error is None and not run.is_over) or (isinstance(error, GraphBubbleUp) and not is_handoff):
            run.steps.abort_reason = "The run was paused by an interrupt."
        if self._loops:
            ending = None if isinstance(error, GraphBubbleUp) else error
            thread = threading.Thread(target=self._wait, args=(run.steps.finish, ending), daemon=True)
            thread.start()
            # The collector may close a dropped stream on the gate's own thread, which must not wait for itself.
            thread.join(1 if isinstance(error, GeneratorExit) else None)

    async def _request(self, runs: _Runs, raw: ModelRequest[Any]) -> tuple[_Run, ModelRequest[Any]]:
        run, request = self._run(runs, raw.messages), lc_steps.Request(raw, self._describe, self.gate.tools)
        ours, run.is_resumed = request.ours, False
        return run, request.write(await run.steps.request(ours.system_prompt, ours.messages, ours.tools, ours.options))

    def _streaming(self, run: _Run) -> AbstractContextManager[None]:
        def tell(type: Any, text: str) -> None:
            if type in self.gate._state.heard:
                self._wait(run.steps.emit, Event(type, run.steps.snapshot, text))

        return lc_steps.streaming(tell, self.gate.manager.holds_stream)

    async def _reply(self, run: _Run, request: ModelRequest[Any], response: ModelResponse[Any]) -> ModelResponse[Any]:
        reply = lc_steps.Reply(response)
        await run.steps.add_usage(reply.usage)
        message = await run.steps.reply(reply.message, reply.finish_reason)
        run.waiting, run.is_answered = {it.tool_call_id: it for it in message.tool_calls}, not message.tool_calls
        return reply.write(message, request.tools)

    async def _call(self, runs: _Runs, request: ToolCallRequest) -> tuple[_Run, Ticket | ToolMessage]:
        run, call = self._run(runs, request.state["messages"]), lc.read_call(request.tool_call)
        run.waiting.pop(call.tool_call_id, None)
        tool = self._describe(*lc_steps.read_tool(request.tool)) if request.tool else self.gate.tool(call.tool_name)
        if run.is_resumed and call.tool_name in lc_steps.not_offered(request.state["messages"]):
            tool = None
        verdict = await self._admit(run.steps, tool, call)
        return run, lc.write_result(call, verdict) if isinstance(verdict, ToolResult) else verdict

    async def _output(self, run: _Run, ticket: Ticket, request: ToolCallRequest, raw: Any) -> Any:
        if not isinstance(raw, GraphBubbleUp):
            output = lc_steps.Output(ticket.call, raw, request.state["messages"])
            raw = output.write(await self._review(run.steps, ticket, output.result))
        if isinstance(raw, Exception):
            raise raw
        return raw
