"""What an agent keeps between runs, and what a run keeps while it goes."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import anyio
import attrs
from anyio.abc import TaskGroup

from .._util.callables import call
from ..data.events import Event, EventType
from ..data.messages import Message, Part, Role, ToolCall
from ..data.runs import Decision, Snapshot, Usage
from ..hooks.answers import Answer
from ..hooks.impls import Impl
from ..providers.model import Model
from ..registry.mailbox import LoopThread
from ..registry.manager import PluginManager
from ..tools.tool import ApprovalRequest, Tool, ToolPolicy, ToolResult
from .safety import SafetyBuilder


def new_id(kind: str) -> str:
    """A fresh id, such as `run_3f9c0a1be24d`."""
    return f"{kind}_{os.urandom(6).hex()}"


@attrs.define(kw_only=True, eq=False)
class Agent:
    """One conversation, and all that its runs need."""

    manager: PluginManager
    model: Model
    group: TaskGroup
    safety: SafetyBuilder
    session_id: str
    agent_id: str
    parent_agent_id: str | None
    workspace_root: Path | None
    system_prompt: str
    tools: dict[str, Tool]
    policies: dict[str, ToolPolicy]
    """The host's settled policy for each tool."""
    request_approval: Callable[[ApprovalRequest], Any] | None
    listener: Impl | None
    max_iterations: int | None
    history: tuple[Message, ...]
    steering: list[str]
    stand_in: Callable[[ToolCall], ToolResult | None] | None
    """Gives a result in place of running the tool, as a script may."""
    dry_run: bool

    async def emit(self, event: Event) -> None:
        """Tell the host's listener, then the plugins."""
        if (listener := self.listener) is not None:
            try:
                await call(listener.function, event)
            except Exception as error:
                listener.log(listener.blame(error))
        await self.manager.hook.on_event(event)


def as_listener(function: Callable[[Event], Any] | None) -> Impl | None:
    """The host's own listener. Like any observer's, its failures are only logged."""
    return Impl("the host", "on_event", function, math.inf) if function else None


class StoppedError(Exception):
    """A hook answered `stop`."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.reason or f'Stopped by plugin "{answer.decided_by}".')
        self.plugin = answer.decided_by


def raise_if_stopped(answer: Answer | None) -> None:
    """End the run if the combined answer says so."""
    if answer is not None and answer.stop:
        raise StoppedError(answer)


class Run:
    """One prompt's progress. `snapshot` is rebuilt when the state changes, never for an event."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.hooks = agent.manager.hook
        # With no listener, there is nothing to do but call the hook.
        self.emit: Callable[[Event], Awaitable[None]] = agent.emit if agent.listener else self.hooks.on_event
        self.loop = LoopThread()
        self._serial = itertools.count(1)
        self.run_id = new_id("run")
        self.status: Literal["running", "completed", "aborted", "failed"] = "running"
        self.iteration = 0
        self.usage = Usage()
        self.pending: tuple[str, ...] = ()
        self.decisions: list[Decision] = []
        self.scope = anyio.CancelScope()
        self.abort_reason: str | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take a new snapshot."""
        agent = self.agent
        self.snapshot = Snapshot(
            agent.session_id,
            agent.agent_id,
            agent.parent_agent_id,
            self.run_id,
            self.status,
            self.iteration,
            agent.history,
            self.pending,
            self.usage,
        )

    def abort(self, reason: str) -> None:
        """End the run at its next step."""
        self.abort_reason = self.abort_reason or reason
        self.scope.cancel()

    def message(self, role: Role, content: str | Sequence[Part]) -> Message:
        """A stamped message that is not yet in the history."""
        return Message(role, content, f"{self.run_id}_{next(self._serial)}", time.time_ns() // 1_000_000)

    def append(self, *messages: Message) -> None:
        """Add to the history in one step, which no cancellation can split."""
        self.agent.history += messages
        self.refresh()

    async def add(self, *messages: Message) -> None:
        """Add to the history, and say so."""
        self.append(*messages)
        await self.announce_messages(messages)

    async def announce_messages(self, messages: Sequence[Message]) -> None:
        """Emit an event for each of these new messages."""
        for message in messages:
            await self.emit(Event("message-added", self.snapshot, message=message))

    async def announce(self, type: EventType) -> None:
        """Emit an event that has no subject."""
        await self.emit(Event(type, self.snapshot))
