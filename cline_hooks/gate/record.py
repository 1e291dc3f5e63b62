"""What plugins are told of one run: its snapshot, its events and its result. It decides nothing."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Literal

import attrs

from ..data.errors import describe
from ..data.events import Event
from ..data.messages import FinishReason, Message, Part, Role, ToolCall, ToolResultPart
from ..data.runs import Decision, RunResult, RunStatus, Snapshot, Usage, new_id
from ..hooks.answers import Answer
from ..hooks.contexts import render_contexts
from ..tools.tool import ToolResult, failure
from .state import GateState


class Record:
    """The messages that have passed the gate. However the run ends, each call among them has exactly one result."""

    def __init__(self, state: GateState, history: Iterable[Message]) -> None:
        self._state = state
        # With no listener, there is nothing to do but call the hook.
        self.emit: Callable[[Event], Awaitable[None]] = state.emit if state.listener else state.manager.hook.on_event
        self.heard = state.heard
        self.run_id = new_id("run")
        self.messages = tuple(history)
        self.usage = Usage()
        self.decisions: list[Decision] = []
        self.fates: dict[str, str] = {}
        """What to tell the model of a call, by id, if the run ends before it has a result."""
        self.completion: ToolResult | None = None
        """The first successful result of a tool that completes the run."""
        self._status: RunStatus | Literal["running"] = "running"
        self._iteration = 0
        self._is_answered = False
        self._output_text = ""
        self._serial = itertools.count(1)
        self._calls: dict[str, ToolCall] = {}
        self._results: dict[str, Message] = {}
        self._contexts: list[str] = []
        self._untaken: list[Message] = []
        self.refresh()

    @property
    def is_done(self) -> bool:
        """Whether no call waits, and the last reply had none or a tool has completed the run."""
        return not self._calls and (self.completion is not None or self._is_answered)

    def refresh(self) -> None:
        """Take a new snapshot. That is done when the state changes, never for an event."""
        state = self._state
        ids = state.session_id, state.agent_id, state.parent_agent_id, self.run_id
        progress = self._status, self._iteration, self.messages, tuple(self._calls)
        self.snapshot = Snapshot(*ids, *progress, self.usage, state.spent.usage)

    def stamp(self, role: Role, content: str | Sequence[Part]) -> Message:
        """A message of this run that is not yet in the record."""
        return Message(role, content, f"{self.run_id}_{next(self._serial)}", time.time_ns() // 1_000_000)

    def note(self, answer: Answer, call: ToolCall | None = None) -> None:
        """Keep an answer's context until no call waits for its result: nothing may come between the two."""
        if answer.contexts:
            self._contexts.append(render_contexts(answer, call))

    async def begin(self, prompt: Sequence[Message]) -> None:
        """Add the prompt, and the context for it."""
        await self.emit(Event("run-started", self.snapshot))
        await self._add(prompt)
        await self._add(self._settle())

    async def begin_turn(self, messages: Sequence[Message] | None) -> None:
        """Count a request. A host's own `messages` replace ours, but plugins' notes are never lost that way."""
        is_hosts = messages is not None and messages is not self.messages
        if self._calls:
            await self._end_turn()
        if is_hosts and messages is not None:
            self.messages = (*messages, *(note for note in self._untaken if note not in messages))
        self._iteration += 1
        self._untaken, self.completion, self._is_answered = [], None, False
        self.refresh()
        if "turn-started" in self.heard:
            await self.emit(Event("turn-started", self.snapshot))
        if self._state.steering:
            await self._add(self._steered())

    async def take_notes(self) -> list[Message]:
        """The messages from plugins that the host has not yet been given."""
        await self._add([] if self._calls else self._settle_contexts())
        await self._add(steered := [] if self._calls else self._steered())
        notes, self._untaken = [*self._untaken, *steered], []
        return notes

    async def add_reply(
        self, reply: Message, calls: Sequence[ToolCall], reason: FinishReason, feedback: str | None
    ) -> None:
        """Add a reply. One with no calls ends the turn, and the run too unless `feedback` follows it."""
        self._output_text = reply.text
        self._calls = {call.tool_call_id: call for call in calls}
        self._is_answered = not (calls or feedback)
        await self._add((reply,))
        if "assistant-message" in self.heard:
            await self.emit(Event("assistant-message", self.snapshot, message=reply, finish_reason=reason))
        if reason in ("max-tokens", "content-filter"):
            await self.emit(Event("status-notice", self.snapshot, f"The reply was cut short: {reason}."))
        if not calls:
            if feedback:
                self._untaken.append(self.stamp("user", feedback))
                await self._add(self._untaken[-1:])
            await self._end_turn()

    async def add_result(self, call: ToolCall, result: ToolResult) -> None:
        """Add a result. Those of one reply enter together and in its order, which ends the turn."""
        message = self._result_message(call, result)
        if is_awaited := call.tool_call_id in self._calls:
            self._results[call.tool_call_id] = message
        if "tool-finished" in self.heard:
            await self.emit(Event("tool-finished", self.snapshot, message=message, tool_call=call))
        if not is_awaited:
            await self._add([message] if self._calls else [message, *self._settle()])
        elif self._calls and len(self._results) == len(self._calls):
            await self._end_turn()

    def close(self, outcome: RunResult) -> tuple[RunResult, Sequence[Message]]:
        """The whole result, and the last messages, which are still to be announced. No cancellation can split this."""
        why = outcome.reason if outcome.error is None else f"The run failed: {describe(outcome.error)}"
        closing = self._settle(why or "") if self._calls else []
        self._status = outcome.status
        self.messages += tuple(closing)
        self.refresh()
        text = self._output_text
        if self.completion and outcome.status == "completed":
            output = self.completion.output
            text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, separators=(",", ":"))
        whole = RunResult(outcome.status, self._iteration, text, self.messages, self.usage, decisions=self.decisions)
        return attrs.evolve(whole, error=outcome.error, reason=outcome.reason, stopped_by=outcome.stopped_by), closing

    async def announce(self, messages: Sequence[Message]) -> None:
        """Emit an event for each of these new messages."""
        for message in messages if "message-added" in self.heard else ():
            await self.emit(Event("message-added", self.snapshot, message=message))

    async def _add(self, messages: Sequence[Message]) -> None:
        if messages:
            self.messages += tuple(messages)
            self.refresh()
            await self.announce(messages)

    async def _end_turn(self) -> None:
        await self._add(self._settle())
        if "turn-finished" in self.heard:
            await self.emit(Event("turn-finished", self.snapshot))

    def _settle(self, why: str = "") -> list[Message]:
        """One result for each call of the last reply, then the context that has waited for them."""
        messages = [
            self._results.get(id)
            or self._result_message(call, failure(f"{self.fates.get(id, 'The call did not run.')} {why}".strip()))
            for id, call in self._calls.items()
        ]
        self._calls, self._results, self.fates = {}, {}, {}
        return messages + self._settle_contexts() if self._contexts else messages

    def _settle_contexts(self) -> list[Message]:
        notes = [self.stamp("user", "\n\n".join(self._contexts))] if self._contexts else []
        self._untaken += notes
        self._contexts = []
        return notes

    def _steered(self) -> list[Message]:
        # Only what is queued now: a plugin that steers at every message must not keep the request waiting for ever.
        queue = self._state.steering
        return [self.stamp("user", queue.pop(0)) for _ in range(len(queue))]

    def _result_message(self, call: ToolCall, result: ToolResult) -> Message:
        return self.stamp("tool", (ToolResultPart(call.tool_call_id, call.tool_name, result.output, result.is_error),))


class Mirror(Record):
    """For an agent that makes its own snapshots, events, results and context blocks. The host sets `snapshot`."""

    def __init__(self, state: GateState, snapshot: Snapshot) -> None:
        super().__init__(state, snapshot.messages)
        self.snapshot, self.emit, self.heard = snapshot, _say_nothing, ()

    def refresh(self) -> None:
        """Leave the host's snapshot as it is."""

    def note(self, answer: Answer, call: ToolCall | None = None) -> None:
        """Pass each context on at once, as bare text."""
        self._untaken += [Message("user", text) for text in answer.contexts]

    async def add_reply(
        self, reply: Message, calls: Sequence[ToolCall], reason: FinishReason, feedback: str | None
    ) -> None:
        """Keep nothing."""

    def close(self, outcome: RunResult) -> tuple[RunResult, Sequence[Message]]:
        """The host's result is whole already."""
        return outcome, ()


async def _say_nothing(event: Event) -> None:
    pass
