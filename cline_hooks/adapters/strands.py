"""Plugins in a Strands agent: `Agent(model=model, plugins=[Plugins("no_push.py", cwd=path)])`."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import uuid
import weakref
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import attrs

from ..data.errors import ClineHooksError, ConfigError, HookError, RunStopped, describe
from ..data.frozen import same_json, thaw
from ..data.messages import Message, ToolCall
from ..gate.limits import HostLimits
from ..gate.run import GateRun
from ..tools.tool import ToolResult, failure
from . import strands_messages as wire
from .bridge import NOT_IN_A_FRAMEWORK, Bridge, needs_extra
from .wording import text_of

with needs_extra("strands", "Strands"):
    from strands import Agent, hooks, middleware
    from strands.interrupt import InterruptException
    from strands.middleware import ModelStopReason, ToolResultEvent, TypedEvent
    from strands.plugins import Plugin
    from strands.tools.tools import PythonAgentTool

__all__ = ["Plugins"]

_NOTES = (
    "Tools that the provider runs pass no tool hook, and calls that Strands makes to summarize pass no model hook.",
    "Middleware added after the agent's first use runs behind the guards. Any other middleware or hook can answer a "
    "call before plugins see it, or change a result or a reply after they have passed it.",
    "Strands' metrics, traces, logs, tool stream events and `AfterToolCallEvent.exception` hold unredacted text.",
    "Plugins cannot read documents, audio, video, signed summaries or the images in a result.",
    "Each call is judged as it starts, so a stop does not hold back an earlier one, and a parallel call can change "
    "what a guard has just checked. With `SequentialToolExecutor`, the calls of a reply take turns.",
    "A direct call, a call resumed in a new agent, and a background call that outlasts its invocation each belong "
    "to a new run with no `before_run`. Guards judge them, but a tool that `before_model` hid is not refused.",
    "Input must be JSON that fits the tool's schema. Strands alone is laxer, as with null for an optional field.",
    "A stateful model's provider keeps what it was sent, so there a rewrite of a request outlasts that request.",
    "`before_run` sees the last user message that the agent is called with, and does not fire if there is none.",
)


@attrs.define
class _Invocation:
    """A run, and what one of Strands' callbacks leaves for the next."""

    run: GateRun
    goes_on: bool = False
    is_over: bool = False
    last_words: str | None = None


class Plugins(Bridge, Plugin):
    """A Strands plugin that makes its agents obey ours. It takes the plugins and settings of `open_gate`."""

    name = "cline-hooks"
    limits = HostLimits(
        "Strands",
        lacks={**NOT_IN_A_FRAMEWORK, "before_model.options": "Strands sets options on a model, not on a request."},
        notes=_NOTES,
    )

    def __init__(self, *plugins: object, **settings: Any) -> None:
        super().__init__(*plugins, **settings)
        Plugin.__init__(self)
        self._open: dict[object, _Invocation] = {}
        self._paused: dict[weakref.ref[Agent], _Invocation] = {}
        self._stops: dict[object, Exception] = {}
        self._stubs: dict[str, PythonAgentTool] = {}
        self._wrapped, self._wrapping = weakref.WeakSet[Agent](), threading.Lock()

    def init_agent(self, agent: Agent) -> None:
        """Attach to an agent. Strands calls this."""
        self._register_tools(agent)
        agent.add_hook(self._wrap, [hooks.BeforeInvocationEvent, hooks.BeforeToolCallEvent], order=math.inf)
        # No end follows a start that raises, and one hook that raises cuts off the rest: so start last and end first.
        agent.add_hook(self._start, hooks.BeforeInvocationEvent, order=math.inf)
        agent.add_hook(self._end, hooks.AfterInvocationEvent, order=-math.inf)
        agent.add_hook(self._raise_stop, [hooks.AfterInvocationEvent, hooks.AfterToolCallEvent], order=math.inf)
        agent.add_hook(self._prepare, hooks.BeforeModelCallEvent)
        agent.add_hook(self._go_on, hooks.AfterModelCallEvent, order=math.inf)
        agent.add_hook(self._complete, hooks.AfterToolsEvent)

    def _register_tools(self, agent: Agent) -> None:
        registry = agent.tool_registry
        for tool in self.gate.tools:
            stub = self._stubs.setdefault(tool.name, PythonAgentTool(tool.name, wire.write_spec(tool), _never))
            if (found := registry.dynamic_tools.get(tool.name) or registry.registry.get(tool.name)) is None:
                registry.register_tool(stub)
            elif found is not stub:
                raise ConfigError(f'The agent and a plugin each have a tool named "{tool.name}". Rename one.')

    def _wrap(self, event: Any) -> None:
        """The last middleware to be added is the innermost, so ours waits for the agent's first use."""
        with self._wrapping:
            if event.agent not in self._wrapped:
                event.agent.add_middleware(middleware.InvokeModelStage, self._model)
                event.agent.add_middleware(middleware.ExecuteToolStage, self._tool)
                self._wrapped.add(event.agent)

    async def _start(self, event: hooks.BeforeInvocationEvent) -> None:
        if event.messages is None:
            raise ConfigError("Agent.structured_output goes round all plugins. Pass structured_output_model instead.")
        if event.cancel:
            return
        given, agent = event.messages, weakref.ref(event.agent)
        for owner in list(self._paused):
            if (owner() is None or (given and owner == agent)) and (left := self._paused.pop(owner, None)):
                left.run.abort_reason = "The run was interrupted, and never resumed."
                await self._finish(left.run, None)
        if resumed := self._paused.pop(agent, None):
            self._open[_key(event)] = resumed
            return
        new, history = wire.read(given), wire.read(event.agent.messages).messages
        messages = list(new.messages)
        place = max((n for n, message in enumerate(messages) if message.role == "user"), default=None)
        history += new.messages[:place]
        run = self.gate.join(history) if place is None else self.gate.run(messages[place], history)
        try:
            if place is not None:
                await self._ask(run.start)
                if run.prompt and run.prompt != messages[place]:
                    messages[place] = run.prompt
                    event.messages = wire.alternating(new.write(messages))
        except BaseException as error:
            await self._finish(run, error)
            raise
        self._open[_key(event)] = _Invocation(run)

    async def _end(self, event: hooks.AfterInvocationEvent) -> None:
        if (state := self._open.pop(_key(event), None)) is None:
            return
        reason = event.result and event.result.stop_reason
        ending = None if reason else sys.exception()  # The event has no error, but is fired as that passes.
        try:
            state.run.check()
        except (RunStopped, HookError) as stop:
            if ending is None or isinstance(ending, Exception):
                self._stops[_key(event)] = ending = stop
                # Nobody will see a sibling call's interrupt, and there is no public way to withdraw one.
                event.agent._interrupt_state.deactivate()
        if ending is None and reason in ("interrupt", "checkpoint"):
            self._paused[weakref.ref(event.agent)] = state
            return
        if reason and (reason == "cancelled" or reason.startswith("limit_")):
            state.run.abort_reason = f"Strands ended the run: {reason}."
        state.is_over = True
        await self._finish(state.run, getattr(ending, "original_exception", ending))

    def _raise_stop(self, event: hooks.AfterInvocationEvent | hooks.AfterToolCallEvent) -> None:
        """Strands wraps an error from a later turn in its own, and turns one from a direct call into a result."""
        if isinstance(event, hooks.AfterInvocationEvent):
            if stop := self._stops.pop(_key(event), None):
                raise stop from stop.__cause__
        elif event.invocation_context is None and isinstance(event.exception, ClineHooksError):
            raise event.exception

    async def _prepare(self, event: hooks.BeforeModelCallEvent) -> None:
        self._register_tools(event.agent)  # Either side may have gained a tool.
        for note in wire.read().write(await self._ask(self._open[_key(event)].run.take_notes)):
            await _store(event, note)

    async def _model(self, context: middleware.InvokeModelContext, call: Any) -> AsyncGenerator[TypedEvent, None]:
        state, history = self._open[_key(context)], wire.read(context.messages)
        run, specs = state.run, {spec["name"]: spec for spec in context.tool_specs}
        tools = [self._describe(*wire.read_spec(spec)) for spec in specs.values()]
        request = await self._ask(run.request, wire.read_system_prompt(context.system_prompt), history.messages, tools)
        context = context.replace(
            system_prompt=wire.write_system_prompt(request.system_prompt, context.system_prompt),
            messages=wire.alternating(history.write(request.messages)),
            tool_specs=[wire.write_spec(tool, specs.get(tool.name)) for tool in request.tools],
        )
        is_held, end = self.gate.manager.holds_stream, None
        async for event in call(context):
            if isinstance(event, ModelStopReason):
                end = event
            elif not is_held:
                if delta := wire.read_delta(event, run.snapshot):
                    await self._ask(run.emit, delta)
                yield event
            elif "delta" not in event and "contentBlockDelta" not in event.get("event", ()):
                yield event
        if end is None:
            return
        said, reason = wire.read([end.message]), end.stop_reason
        await self._ask(run.add_usage, wire.read_usage(end.usage))
        reply: Message = await self._ask(run.reply, said.messages[0], wire.FINISH_REASONS.get(reason, "stop"))
        if is_held and reply.text:
            yield TypedEvent({"data": reply.text, "delta": {"text": reply.text}})
        if reason in ("end_turn", "stop_sequence", "tool_use") and reply != said.messages[0]:
            reason = "tool_use" if reply.tool_calls else "end_turn"  # Strands goes by this, and not by the calls.
        state.goes_on = reason != "cancelled" and not reply.tool_calls and not run.is_done
        yield ModelStopReason(reason, said.write([reply])[0], end.usage, end.metrics)

    async def _go_on(self, event: hooks.AfterModelCallEvent) -> None:
        """Keep the reply and ask again. Strands' `resume` would start a new invocation, or silently decline to."""
        state = self._open[_key(event)]
        goes_on, state.goes_on = state.goes_on, False
        if goes_on and event.stop_response and not event.retry:
            await _store(event, event.stop_response.message)
            event.retry = True

    async def _tool(self, context: middleware.ExecuteToolContext, call: Any) -> AsyncGenerator[TypedEvent, None]:
        use, id = context.tool_use, context.tool_use["toolUseId"]
        tool = context.tool and self._describe(*wire.read_spec(context.tool.tool_spec))
        asked = ToolCall(id, tool.name if tool else use["name"], use["input"])  # A hook may have swapped the tool.
        async with self._invocation_of(context) as state:
            ticket = await self._ask(self._admit, state.run, tool, asked)
            if isinstance(ticket, ToolResult):
                if tool and tool.completes_run and not ticket.is_error:
                    state.last_words = text_of(ticket)
                end = ToolResultEvent(wire.write_result(id, ticket))
            else:
                if not same_json(ticket.call.input, asked.input):
                    context = context.replace(tool_use={**use, "input": thaw(ticket.call.input)})
                end = ToolResultEvent(wire.write_result(id, failure("The tool gave no result.")))
                try:
                    async for event in call(context):
                        if isinstance(event, ToolResultEvent):
                            end = event
                            continue
                        if not state.is_over and (update := wire.read_update(event, state.run.snapshot, ticket.call)):
                            await self._ask(state.run.emit, update)
                        yield event
                        if "tool_interrupt_event" in event:
                            return
                    result = wire.read_result(end.tool_result)
                except InterruptException:
                    raise
                except Exception as error:
                    result = failure(describe(error))
                    end = ToolResultEvent(wire.write_result(id, result), error)
                async with self._invocation_of(context, state) as current:
                    passed = await self._ask(self._review, current.run, ticket, result)
                if passed is not result:
                    end = ToolResultEvent(wire.write_result(id, passed, end.tool_result), end.exception)
        yield end

    @contextlib.asynccontextmanager
    async def _invocation_of(self, context: Any, known: _Invocation | None = None) -> AsyncIterator[_Invocation]:
        """The run that a call belongs to. A direct call has none, and a background call can outlast its own."""
        if state := known if known and not known.is_over else self._open.get(_key(context)):
            yield state
            return
        run, ending = self.gate.join(wire.read(context.agent.messages).messages), None
        try:
            yield _Invocation(run)
            run.check()
        except BaseException as error:
            ending = error
            raise
        finally:
            await self._finish(run, ending)

    def _complete(self, event: hooks.AfterToolsEvent) -> None:
        if (state := self._open.get(_key(event))) and state.last_words is not None and state.run.is_done:
            event.end_turn = state.last_words or True


def _never(*args: Any, **kwargs: Any) -> Any:
    raise ClineHooksError("The gate executes a plugin's tool, so it runs only in an agent that has that plugin.")


def _key(event: Any) -> object:
    """Nested agents share a context, and the agents of a graph share their `invocation_state`."""
    return id(event.agent), event.invocation_context


async def _store(event: Any, message: Any) -> None:
    """Add a message to the history, so that a session manager saves it too."""
    message.setdefault("tracking_id", str(uuid.uuid4()))
    event.agent.messages.append(message)
    added = hooks.MessageAddedEvent(agent=event.agent, message=message, invocation_context=event.invocation_context)
    await event.agent.hooks.invoke_callbacks_async(added)
