"""Whether one call may run: the schema, the plugins, the policy, the approval, and the guards once more."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime

import anyio.lowlevel
import attrs

from .._util.callables import call as call_user
from .._util.spelling import suggest
from ..data.errors import ConfigError, WireError
from ..data.messages import ToolCall
from ..hooks.answers import BeforeToolResult
from ..tools.tool import ApprovalRequest, Tool, ToolPolicy, ToolResult, failure
from .latch import Latch, raise_if_stopped
from .record import Record
from .state import GateState

_NO_POLICY = ToolPolicy()


@attrs.define(eq=False)
class Ticket:
    """One call on its way through the gate. Unless it has a `result` already, the tool may run with `call.input`.

    `tool` is `None` if the call is unfit for hooks to see: its tool is unknown, or its input fails the schema.
    `approved` says that the approver said yes, `reason` why a plugin had it asked, and `waived` that a plugin spared
    it the question. If it is `answered`, its `result` is a plugin's, such as a cache's.
    """

    tool: Tool | None
    call: ToolCall
    result: ToolResult | None = None
    approved: bool = False
    waived: bool = False
    answered: bool = False
    reason: str | None = None
    _answer: BeforeToolResult | None = attrs.field(default=None, init=False, repr=False)
    _activity: int = attrs.field(default=0, init=False, repr=False)
    _started: tuple[datetime, float] | None = attrs.field(default=None, init=False, repr=False)

    @property
    def refused(self) -> bool:
        """Whether its `result` is a refusal, rather than a plugin's answer or a dry run's."""
        return self.result is not None and self.result.is_error and not self.answered


def misfit(tool: Tool, call: ToolCall) -> ToolResult | None:
    """The refusal of a call whose input fails its tool's schema."""
    problem = tool.check_input(call.input)
    return failure(f'Invalid input for tool "{tool.name}": {problem}') if problem else None


def _decoded(tool: Tool, call: ToolCall) -> ToolCall | None:
    """The call, if it fits once decoded. Models often send an array or an object as JSON text."""
    try:
        decoded = ToolCall(call.tool_call_id, call.tool_name, tool._schema.decode(call.input))
    except WireError:  # It is nested too deeply now.
        return None
    return None if misfit(tool, decoded) else decoded


class Judge:
    """Judges the calls of one run. `offered` names the tools in its last request, if the gate saw one."""

    offered: Collection[str] | None = None

    def __init__(self, state: GateState, record: Record, latch: Latch) -> None:
        self._state = state
        self._hooks = state.manager.hook
        self._record = record
        self._latch = latch

    async def judge(self, tool: Tool | None, call: ToolCall) -> Ticket:
        """The first look at a call."""
        if tool is None:
            return Ticket(None, call, failure(self._unknown(call.tool_name)))
        if tool.name != call.tool_name:
            raise ConfigError(f'The call is for "{call.tool_name}", but the tool is "{tool.name}". Pass the right one.')
        if refusal := misfit(tool, call):
            if (decoded := _decoded(tool, call)) is None:
                return Ticket(None, call, refusal)
            call = decoded
        ticket = Ticket(tool, call)
        ticket._activity = self._state.activity
        ticket._answer = await self._hooks.before_tool(self._record.snapshot, tool, call, call.input)
        await self._obey(
            ticket, tool, ticket._answer, self._state.allows(tool, "auto_approve", not tool.needs_approval)
        )
        return ticket

    async def confirm(self, ticket: Ticket) -> None:
        """If any tool has been at work since the guards judged this call, they judge it again."""
        if ticket.tool is not None and not ticket.refused and ticket._activity != self._state.activity:
            answer = await self._hooks.recheck_tool(self._record.snapshot, ticket.tool, ticket.call, ticket._answer)
            if answer is not None:
                # The call has passed the host's policy already; only a guard's new demand can need an approval now.
                await self._obey(ticket, ticket.tool, answer, auto_approve=True)

    def _unknown(self, name: str) -> str:
        offered = [tool.name for tool in self._state.tools] if self.offered is None else self.offered
        if name in offered:
            return f'Tool "{name}" cannot run: a before_model hook offered it, but nobody called register_tool for it.'
        return f'There is no tool "{name}". {suggest(name, offered)}'

    async def _obey(self, ticket: Ticket, tool: Tool, answer: BeforeToolResult | None, auto_approve: bool) -> None:
        """Act on what the plugins answered, then on the policy."""
        problem, policy, reason = None, _NO_POLICY, answer.reason if answer else None
        if answer is not None:
            raise_if_stopped(answer)
            self._record.note(answer, ticket.call)
            problem, policy = _apply(ticket, tool, answer), answer.policy or policy
        if problem := problem or self._forbidden(tool, policy, reason):
            ticket.result, ticket.answered = failure(problem), False
            return
        if answer is not None and answer.result is not None:
            # Nothing will run, so only a plugin's own demand needs an approval.
            ticket.result, ticket.answered, auto_approve = answer.result, True, True
        if policy.auto_approve:
            ticket.waived = True
        elif not (ticket.approved or (auto_approve and policy.auto_approve is None)):
            refusal = await self._ask(ticket, tool, reason)
            if refusal:
                ticket.result, ticket.answered = failure(refusal), False

    def _forbidden(self, tool: Tool, plugins: ToolPolicy, reason: str | None) -> str | None:
        if plugins.enabled is False and reason:
            return f'Tool "{tool.name}" is disabled by policy. {reason}'
        if plugins.enabled is False or not self._state.allows(tool, "enabled", True):
            return f'Tool "{tool.name}" is disabled by policy.'
        if self.offered is not None and tool.name not in self.offered:
            return f'Tool "{tool.name}" is not available in this turn.'
        return None

    async def _ask(self, ticket: Ticket, tool: Tool, reason: str | None) -> str | None:
        """Returns why the call is refused, if it is."""
        state, call = self._state, ticket.call
        if state.approve is None:
            return f'Tool "{tool.name}" needs approval, and there is nobody to ask. {reason or ""}'.strip()
        # Nobody is asked about a run that has been stopped or aborted meanwhile.
        await anyio.lowlevel.checkpoint_if_cancelled()
        self._latch.check()
        request = ApprovalRequest(tool.name, call.input, call.tool_call_id, state.session_id, reason)
        reply = await call_user(state.approve, request)
        verdict, why = (reply.get("approved"), reply.get("reason")) if isinstance(reply, Mapping) else (reply, None)
        ticket.reason = reason
        ticket.approved = verdict is True  # Not merely truthy: "no" must never count as a yes.
        return None if ticket.approved else f'The call of "{tool.name}" was not approved. {why or ""}'.strip()


def _apply(ticket: Ticket, tool: Tool, answer: BeforeToolResult) -> str | None:
    """Give the ticket the final input. Returns why the call is refused, if it is."""
    if answer.input is not None:
        ticket.call = ToolCall(ticket.call.tool_call_id, tool.name, answer.input)
    if answer.skip:
        return answer.reason or f'Plugin "{answer.decided_by}" refused this call.'
    if answer.input is not None and (problem := tool.check_input(answer.input)):
        ticket.tool = None
        rewriter = [each.plugin for each in answer.decisions if each.enforced and "input" in each.changed][-1]
        blame = "The fault is in how it rewrote the input, not in the call."
        return f'Plugin "{rewriter}" made the input of "{tool.name}" invalid: {problem.rstrip(".")}. {blame}'
    return None
