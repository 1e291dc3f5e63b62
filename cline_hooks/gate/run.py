"""The steps of one run."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

import anyio.lowlevel
import attrs

from .._util.tasks import GRACE_SECONDS, Step, see_through
from ..data.errors import ClineHooksError, ConfigError, HookError, RunStopped
from ..data.events import Event
from ..data.frozen import EMPTY, Json, freeze
from ..data.messages import FinishReason, Message, Messages, Part, ToolCall, with_text
from ..data.runs import Decision, RunResult, Snapshot, Usage, new_id
from ..hooks.answers import Answer, BeforeModelResult, Printed
from ..hooks.contexts import render_contexts
from ..hooks.kinds import REQUEST_FIELDS, finish_reason_of
from ..providers.model import ModelRequest
from ..registry.mailbox import Mailbox
from ..registry.shaper import RenderedRules
from ..tools.execution import run_tool
from ..tools.tool import Tool, ToolContext, ToolResult
from .judge import Judge, Ticket
from .latch import Latch, raise_if_stopped
from .record import Record
from .state import GateState

_NOT_RUN = ToolResult("(dry run: the tool was not executed)")
_NOT_STARTED = "This run has not started. Write `async with gate.run(prompt) as run:`."
# Events have time of their own, so that a stuck listener cannot use up `after_run`'s, nor the other way round.
_EVENT_SECONDS = 1
_CUT_OFF = "{} was cut off, as the run was aborted. Later plugins were not called."


class GateRun:
    """One prompt's way through the gate. Get one from `Gate.run`.

    A plugin's stop raises `RunStopped`, and its failure `HookError`. From then on, every step raises that again.
    """

    abort_reason: str | None = None
    """Set this when you end the run early, for `after_run` to learn why."""
    prompt: Message | None = None
    """The prompt as `before_run` left it, once the run has started."""
    continues: int = 0
    """How many turns plugins have asked for. Carry it over to a run that `join` makes in this one's place."""

    def __init__(self, state: GateState, record: Record, prompt: str | Message | None) -> None:
        self._state = state
        self._hooks = state.manager.hook
        self._record = record
        self.emit = self._emit_unless_held if state.manager.holds_stream else record.emit
        """`await run.emit(event)` tells the observers of what the gate cannot see, such as a streamed delta."""
        self._prompt = prompt
        self._latch = Latch()
        self._judge = Judge(state, record, self._latch)
        self._judged: dict[str, tuple[tuple[Tool | None, ToolCall], Ticket]] = {}
        self._rules: dict[tuple[str, ...], RenderedRules] = {}
        self._result: RunResult | None = None
        self._is_started = False
        if prompt is not None:  # Any other run may have started before this gate was there.
            self._latch.closed = _NOT_STARTED

    @property
    def snapshot(self) -> Snapshot:
        """The run as hooks see it now."""
        return self._record.snapshot

    @snapshot.setter
    def snapshot(self, snapshot: Snapshot) -> None:
        self._record.snapshot = snapshot

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation so far: the history, and all that has passed the gate since."""
        return self._record.messages

    @property
    def is_done(self) -> bool:
        """Whether the last reply had no calls, a tool with `completes_run` has succeeded, or the run was stopped."""
        return self._record.is_done or self._latch.cause is not None

    @property
    def result(self) -> RunResult:
        """What `after_run` was given."""
        if self._result is None:
            raise ClineHooksError("This run has no result yet. Read it after the `async with` block.")
        return self._result

    def check(self) -> None:
        """Raise the stop or the failure that has ended this run, if one has, in case the host swallowed it."""
        if self._latch.cause is not None:
            raise self._latch.cause

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self.finish(error)

    async def start(self) -> None:
        """Fire `before_run`, as entering the block does. If that raises, the run has finished too."""
        record, prompt = self._record, self._prompt
        if self._is_started or self._state.manager.phase != "active":
            raise ClineHooksError("This run has started already, or its gate is closed. Get another from gate.run.")
        self._is_started, self._latch.closed = True, None
        try:
            with self._latch:
                opening = (
                    [] if prompt is None else [record.stamp("user", prompt) if isinstance(prompt, str) else prompt]
                )
                if opening:
                    self._state.runs[record.run_id] = self
                shown = attrs.evolve(record.snapshot, messages=(*record.snapshot.messages, *opening))
                if (answer := await self._hooks.before_run(shown)) is not None:
                    self._obey(answer)
                    record.note(answer)
                    if answer.prompt is not None and opening:
                        opening = [with_text(opening[0], answer.prompt)]
                self.prompt = opening[0] if opening else None
                await record.begin(opening)
        except BaseException as error:
            await self.finish(error)
            raise

    async def finish(self, ending: BaseException | RunResult | None = None) -> None:
        """Fire `after_run` unless it has fired, as leaving the block does. `ending` is what ended the run."""
        if self._result is not None or self._latch.closed is _NOT_STARTED:
            return
        self._latch.closed = "This run has ended. Get another from gate.run(prompt)."
        record = self._record
        result, closing = record.close(self._outcome(self._latch.cause or ending))
        self._result = result
        last = Event("run-failed" if result.status == "failed" else "run-finished", record.snapshot, result=result)
        steps: list[Step] = [
            (partial(record.announce, closing), _EVENT_SECONDS, _CUT_OFF.format("on_event")),
            (partial(self._hooks.after_run, record.snapshot, result), GRACE_SECONDS, _CUT_OFF.format("after_run")),
            (partial(record.emit, last), _EVENT_SECONDS, _CUT_OFF.format("on_event")),
        ]
        is_cancelled = isinstance(ending, BaseException) and not isinstance(ending, Exception)
        try:
            await see_through(*(steps if closing else steps[1:]), hurried=is_cancelled or bool(self.abort_reason))
        finally:
            self._state.runs.pop(record.run_id, None)

    async def request(
        self,
        system_prompt: str = "",
        messages: Sequence[Message] | None = None,
        tools: Sequence[Tool] | None = None,
        options: Mapping[str, Any] = EMPTY,
        *,
        shape: bool = True,
    ) -> ModelRequest:
        """What to send to the model: with the rules, without disabled tools, and past `before_model` and the builders.

        `messages` are by default the run's, and `tools` the gate's. A tool that the request does not offer is refused
        until the next one. Without `shape`, the rules and the builders are left to the host.
        """
        state, record = self._state, self._record
        with self._latch:
            tools = state.tools if tools is None else tuple(tools)
            if (learn := state.on_first_request) is not None:
                state.on_first_request = None
                learn(tools)
            if state.policies:
                tools = tuple([tool for tool in tools if state.allows(tool, "enabled", True)])
            names = tuple([tool.name for tool in tools])
            rules = None
            if shape:
                if (rules := self._rules.get(names)) is None:
                    rules = self._rules[names] = await state.manager._shaper.render_rules(record.snapshot, names)
                system_prompt = "\n\n".join(filter(None, [system_prompt, rules.text]))
            await record.begin_turn(messages)
            # Plugins get a tuple that they can join to a list. Making it copies the history.
            shown = Messages(record.messages) if self._hooks.impls["before_model"] else record.messages
            request = await self._shape(ModelRequest(system_prompt, shown, tools, options), rules)
            self._judge.offered = names if request.tools is tools else [tool.name for tool in request.tools]
        return request

    async def _shape(self, request: ModelRequest, rules: RenderedRules | None) -> ModelRequest:
        """The hooks, then the builders. The guards have the last word in each, and see again what others change.

        With no `rules`, those and the builders are the host's business.
        """
        hooks, build, snapshot = self._hooks, self._state.manager.build_messages, self._record.snapshot
        is_unseen = False
        if (answer := await hooks.before_model(snapshot, request)) is not None:
            request, is_unseen = self._changed(request, answer), bool(answer.contexts)
            if lost := [rule for rule in (rules.guards if rules else ()) if rule not in request.system_prompt]:
                restored = "\n\n".join(filter(None, [request.system_prompt, *lost]))
                request, is_unseen = attrs.evolve(request, system_prompt=restored), True
        builds = rules is not None and bool(self._state.manager.contributions.message_builders)
        if builds and (built := await build(snapshot, request.messages, guards=False)) is not request.messages:
            request, is_unseen = attrs.evolve(request, messages=Messages(built)), True
        if is_unseen and (answer := await hooks.recheck_request(snapshot, request, answer)) is not None:
            request = self._changed(request, answer)
        if builds and (built := await build(snapshot, request.messages, guards=True)) is not request.messages:
            request = attrs.evolve(request, messages=built)
        return request

    def _changed(self, request: ModelRequest, answer: BeforeModelResult) -> ModelRequest:
        self._obey(answer)
        changes = {name: new for name in REQUEST_FIELDS if (new := getattr(answer, name)) is not None}
        if answer.contexts:
            note = self._record.stamp("user", render_contexts(answer))
            changes["messages"] = Messages((*changes.get("messages", request.messages), note))
        return attrs.evolve(request, **changes)

    async def reply(self, reply: Message | str | Sequence[Part], finish_reason: FinishReason | None = None) -> Message:
        """Pass the model's whole reply through `after_model`. Keep, and act on, only the message that comes back.

        If a plugin has asked for another turn, `is_done` stays false, and its feedback is among the notes.
        """
        record, feedback = self._record, None
        with self._latch:
            if not isinstance(reply, (list, tuple, str, Message)):
                raise ConfigError(f"A reply is a Message, a list of its parts, or text, not {type(reply).__name__}.")
            message = reply if isinstance(reply, Message) else record.stamp("assistant", reply)
            calls = message.tool_calls
            if len(calls) > 1 or (calls and not calls[0].tool_call_id):
                calls = (message := _with_unique_ids(message)).tool_calls
            reason = finish_reason or ("tool-calls" if calls else "stop")
            if (answer := await self._hooks.after_model(record.snapshot, message, reason)) is not None:
                self._obey(answer)
                record.note(answer)
                if isinstance(answer.message, Message):
                    calls = (message := _with_unique_ids(answer.message)).tool_calls
                    reason = finish_reason_of(message, reason)
                feedback = None if calls else answer.feedback
                self.continues += bool(feedback)
            is_over = self.continues > self._state.max_continues
            if self._state.manager.holds_stream and message.text:
                await record.emit(Event("assistant-text-delta", record.snapshot, message.text))
            await record.add_reply(message, calls, reason, None if is_over else feedback)
            if is_over and answer is not None:
                plugin = next(each.plugin for each in answer.decisions if each.enforced and "feedback" in each.changed)
                problem = f"it still wants another turn after max_continues ({self._state.max_continues}) of them."
                raise HookError(f"{problem} Fix what it reports, or raise that setting.", plugin, hook="after_model")
        return message

    async def add_usage(self, usage: Usage) -> None:
        """Count a reply's tokens, before its `reply` step."""
        record = self._record
        record.usage += usage
        self._state.spent.usage += usage
        record.refresh()
        if "usage-updated" in record.heard:
            await record.emit(Event("usage-updated", record.snapshot, usage=record.usage))

    async def take_notes(self) -> list[Message]:
        """The context blocks and steering messages that wait. Add them to a history of your own before a request."""
        with self._latch:
            return await self._record.take_notes()

    async def call(self, tool: Tool | None, tool_call: ToolCall) -> ToolResult:
        """Judge a call, execute it, and pass its result through `after_tool`. A refusal is an error result."""
        ticket = await self.admit(tool, tool_call)
        if ticket.tool is None or ticket.result is not None:
            return await self.review(ticket)
        return await self.review(ticket, await self._execute(ticket.tool, ticket.call))

    async def judge(self, tool: Tool | None, tool_call: ToolCall) -> None:
        """Judge a call ahead of its `call` or `admit`, so that a stop at any call of a reply keeps all from running."""
        with self._latch:
            self._judged[tool_call.tool_call_id] = (tool, tool_call), await self._judge.judge(tool, tool_call)

    async def admit(self, tool: Tool | None, tool_call: ToolCall) -> Ticket:
        """The first half of `call`, for a host that executes tools itself. Execute at once, and then `review`."""
        record = self._record
        with self._latch:
            judged, ticket = self._judged.pop(tool_call.tool_call_id, (None, None))
            if ticket is None or judged != (tool, tool_call):
                ticket = await self._judge.judge(tool, tool_call)
            await self._judge.confirm(ticket)
            refused = ticket.result is not None
            if "tool-started" in record.heard:
                await record.emit(
                    Event("tool-started", record.snapshot, tool_call=ticket.call, refused=refused or None)
                )
            await anyio.lowlevel.checkpoint_if_cancelled()
        if not refused:
            record.fates[tool_call.tool_call_id] = "The call was interrupted, and may have partly run."
            self._state.activity += 1
            ticket.result = _NOT_RUN if self._state.dry_run else None
        ticket._started = datetime.now(UTC), time.perf_counter()
        return ticket

    async def review(
        self,
        ticket: Ticket,
        result: ToolResult | None = None,
        *,
        timing: tuple[datetime, datetime, float] | None = None,
        can_deliver: Callable[[ToolResult], bool] | None = None,
    ) -> ToolResult:
        """The second half: pass the tool's `result`, or else the ticket's own, through `after_tool`.

        `timing` is `(started_at, ended_at, duration_ms)`, from a host that knows better than the gate's clock. If a
        plugin changes the result to one that the host says it cannot deliver, the run fails.
        """
        record, tool, call = self._record, ticket.tool, ticket.call
        result = ticket.result if ticket.refused or ticket.answered else result or ticket.result
        if not isinstance(result, ToolResult):
            raise ConfigError("review needs the tool's result, as ToolResult(output), unless the ticket has one.")
        self._state.activity += not (ticket.refused or ticket.answered)
        if tool is not None:
            record.fates[call.tool_call_id] = "The tool's output was withheld."
        with self._latch:
            if tool is not None:
                now, clock = datetime.now(UTC), time.perf_counter()
                started_at, started = ticket._started or (now, clock)
                timing = timing or (started_at, now, (clock - started) * 1000)
                answer = await self._hooks.after_tool(record.snapshot, tool, call, call.input, result, *timing)
                if answer is not None:
                    raise_if_stopped(answer)
                    if Printed in map(type, answer.contexts):
                        contexts = [await self._redacted(text, tool, call, timing) for text in answer.contexts]
                        answer = attrs.evolve(answer, contexts=tuple(contexts))
                    record.note(answer, call)
                    if can_deliver and answer.result not in (None, result) and not can_deliver(answer.result or result):
                        self._refuse(answer, "after_tool.result", "The host cannot replace this call's output.")
                    result = answer.result or result
                if tool.completes_run and not result.is_error:
                    record.completion = record.completion or result
            await record.add_result(call, result)
        return result

    async def _redacted(self, text: str, tool: Tool, call: ToolCall, timing: tuple[datetime, datetime, float]) -> str:
        """What a script printed passes the guards' `after_tool`, as any program's output does."""
        if not isinstance(text, Printed):
            return text
        answer = await self._hooks.redact(self._record.snapshot, tool, call, call.input, ToolResult(text), *timing)
        raise_if_stopped(answer)
        output = answer.result.output if answer and answer.result else text
        return output if isinstance(output, str) else json.dumps(output)

    async def _execute(self, tool: Tool, call: ToolCall) -> ToolResult:
        """Run the tool, with its updates delivered before its result."""
        state, record = self._state, self._record

        async def deliver(update: Json) -> None:
            await record.emit(Event("tool-updated", record.snapshot, tool_call=call, update=update))

        updates = Mailbox(tool.name, state.group, deliver)
        ids = state.session_id, record.run_id, call.tool_call_id
        context = ToolContext(
            *ids, state.workspace_root, record.snapshot, lambda it: state.loop.call(updates.put, freeze(it))
        )
        try:
            result = await run_tool(tool, call.input, context)
            await updates.flush()
            return result
        finally:
            await updates.close()

    def _obey(self, answer: Answer) -> None:
        """End the run if the answer says so, or if the host cannot do what it says."""
        raise_if_stopped(answer)
        if (limits := self._state.limits) is not None:
            for feature, reason in limits.lacks.items():
                self._refuse(answer, feature, reason)

    def _refuse(self, answer: Answer, feature: str, reason: str) -> None:
        """Fail the last plugin that used this feature in the answer, if any did."""
        hook, _, field = feature.partition(".")
        for decision in reversed(answer.decisions):
            if decision.hook == hook and field in decision.changed and decision.enforced:
                problem = f'{hook} answered "{field}", which this host cannot honour. {reason}'
                raise HookError(problem, decision.plugin, hook=hook)

    async def _emit_unless_held(self, event: Event) -> None:
        if not event.type.endswith("-delta"):
            await self._record.emit(event)

    def _hear(self, decision: Decision) -> None:
        """Latch before the observers are told, since that takes time. Only a wrapper can still overturn a stop."""
        self._record.decisions.append(decision)
        if not decision.enforced or decision.verdict not in ("error", "stop"):
            return
        plugin, impls = decision.plugin, self._hooks.impls.get(decision.hook, ())
        if decision.verdict == "error":
            self._latch.foresee(HookError(decision.reason or "", plugin, hook=decision.hook))
        elif any(impl.guard and impl.plugin == plugin for impl in impls) or not any(i.shape.is_wrapper for i in impls):
            self._latch.foresee(RunStopped(plugin, decision.reason))

    def _outcome(self, ending: BaseException | RunResult | None) -> RunResult:
        match ending:
            case RunResult():
                return ending
            case RunStopped():
                return RunResult("aborted", reason=ending.reason, stopped_by=ending.plugin)
            case Exception():
                return RunResult("failed", error=ending)
            case None if self.abort_reason is None:
                return RunResult("completed")
        return RunResult("aborted", reason=self.abort_reason or "The run was cancelled.")


def _with_unique_ids(reply: Message) -> Message:
    """Some servers leave ids out or repeat them, and a result must name exactly one call."""
    seen, parts = {""}, list(reply.content)
    for place, part in enumerate(parts):
        if isinstance(part, ToolCall):
            if (part.tool_call_id or "") in seen:
                parts[place] = attrs.evolve(part, tool_call_id=new_id("call"))
                reply = attrs.evolve(reply, content=parts)
            seen.add(part.tool_call_id)
    return reply
