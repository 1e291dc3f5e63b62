"""What the runs of one gate share."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
from anyio.abc import TaskGroup

from .._util.callables import call
from ..data.events import EVENT_TYPES, Event
from ..data.runs import Decision, Snapshot, Usage, new_id
from ..hooks.impls import Impl
from ..registry.mailbox import LoopThread
from ..registry.manager import PluginManager
from ..tools.tool import ApprovalRequest, Tool, ToolPolicy
from .limits import HostLimits

if TYPE_CHECKING:
    from .run import GateRun

_Approval: TypeAlias = bool | Mapping[str, Any]
Approver: TypeAlias = Callable[[ApprovalRequest], _Approval | Awaitable[_Approval]]


@attrs.define
class Spent:
    """The tokens of a session and of all its sub-agents, which share this."""

    usage: Usage = attrs.Factory(Usage)


@attrs.define(kw_only=True, eq=False)
class GateState:
    """The host's terms, and the way from a plugin to the run that it speaks of. It exists before the plugins do."""

    session_id: str
    agent_id: str = attrs.Factory(lambda: new_id("agent"))
    parent_agent_id: str | None
    workspace_root: Path | None
    group: TaskGroup
    policies: Mapping[str, ToolPolicy]
    approve: Approver | None
    listener: Impl | None
    dry_run: bool
    max_continues: int
    spent: Spent
    limits: HostLimits | None = None
    on_first_request: Callable[[Sequence[Tool]], object] | None = None
    """Learns of the tools of a host that brings them only then."""

    manager: PluginManager = attrs.field(init=False)
    loop: LoopThread = attrs.Factory(LoopThread)
    tools: tuple[Tool, ...] = ()
    steering: list[str] = attrs.Factory(list)
    """The texts from `ctx.steer`, for the next request of any run."""
    runs: dict[str, GateRun] = attrs.Factory(dict)
    """The open runs, by id."""
    activity: int = 0
    """Rises whenever a tool starts or ends. A guard's answer from before that may be out of date."""

    @functools.cached_property
    def heard(self) -> Container[str]:
        """The types of event that anybody listens for. The others need not be made."""
        return frozenset(EVENT_TYPES) if self.listener else self.manager.hook.heard

    def allows(self, tool: Tool, field: str, default: bool) -> bool:
        """One field of the host's policy for `tool`: from its own entry, else from `"*"`, else the `default`."""
        for name in (tool.name, "*") if self.policies else ():
            if (flag := getattr(self.policies.get(name), field, None)) is not None:
                return bool(flag)
        return default

    async def emit(self, event: Event) -> None:
        """Tell the host's listener, whose failures are only logged, and then the plugins."""
        if (listener := self.listener) is not None:
            try:
                await call(listener.function, event)
            except Exception as error:
                listener.log(listener.blame(error))
        await self.manager.hook.on_event(event)

    def report(self, snapshot: Snapshot, decision: Decision) -> Awaitable[None] | None:
        """Tell a decision to its run, and then to the observers."""
        if (run := self.runs.get(snapshot.run_id)) is not None:
            run._hear(decision)
        return self.emit(Event("hook-decision", snapshot, decision=decision)) if "hook-decision" in self.heard else None

    async def announce(self, text: str) -> None:
        """Emit a `status-notice` in each open run."""
        for run in list(self.runs.values()):
            await run.emit(Event("status-notice", run.snapshot, text))

    async def close(self) -> None:
        """End the runs that their host has left open, and then the plugins."""
        for run in list(self.runs.values()):
            run.abort_reason = run.abort_reason or "The gate was closed."
            await run.finish()
        await self.manager.aclose()
