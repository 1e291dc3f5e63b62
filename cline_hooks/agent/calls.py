"""The tool calls of one turn: every call is judged, then each is run."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

import anyio.lowlevel
import attrs

from .._util.callables import call as call_user
from .._util.spelling import suggest
from ..data.events import Event
from ..data.messages import Message, ToolCall, ToolResultPart
from ..hooks.answers import BeforeToolResult
from ..hooks.contexts import render_contexts
from ..tools.tool import ApprovalRequest, Tool, ToolPolicy, ToolResult, failure
from .execution import execute_call
from .state import Run, raise_if_stopped

_NO_POLICY = ToolPolicy()


def host_policy(tool: Tool, policies: Mapping[str, ToolPolicy]) -> ToolPolicy:
    """The host's policy for `tool`, field by field: its own entry, else `"*"`, else the tool's default."""
    layers = (
        policies.get(tool.name, _NO_POLICY),
        policies.get("*", _NO_POLICY),
        ToolPolicy(True, not tool.needs_approval),
    )
    return ToolPolicy(
        enabled=next(layer.enabled for layer in layers if layer.enabled is not None),
        auto_approve=next(layer.auto_approve for layer in layers if layer.auto_approve is not None),
    )


@attrs.define
class _Call:
    """One call on its way. `fate` is what to tell the model if the run ends before it has a `message`."""

    call: ToolCall
    tool: Tool | None
    """None once the call is unfit for hooks to see: its tool is unknown, or its input fails the schema."""
    refusal: str | None = None
    answer: BeforeToolResult | None = None
    approved: bool = False
    fate: str = "The call did not run."
    message: Message | None = None


class Batch:
    """The calls of one assistant message. However the run ends, `close` gives each exactly one result."""

    def __init__(self, run: Run, calls: Sequence[ToolCall], offered: Collection[str]) -> None:
        self._run = run
        self._offered = offered
        self._calls = [_Call(call, run.agent.tools.get(call.tool_name)) for call in calls]
        self._contexts: list[str] = []
        self._any_ran = False
        self.completion: ToolResult | None = None
        """The first successful result of a tool that completes the run."""

    async def process(self) -> None:
        """Judge all the calls, then run those that passed."""
        for entry in self._calls:
            await self._judge(entry)
        for entry in self._calls:
            await self._serve(entry)

    def close(self, why: str = "") -> list[Message]:
        """The messages to add: one result for each call, then any context."""
        messages = [
            entry.message or self._result_message(entry.call, failure(f"{entry.fate} {why}")) for entry in self._calls
        ]
        if context := "\n\n".join(filter(None, self._contexts)):
            messages.append(self._run.message("user", context))
        return messages

    async def _judge(self, entry: _Call) -> None:
        run, tool, call = self._run, entry.tool, entry.call
        if tool is None:
            entry.refusal = self._unknown(call.tool_name)
        elif problem := tool.check_input(call.input):
            entry.tool, entry.refusal = None, f'Invalid input for tool "{tool.name}": {problem}'
        else:
            entry.answer = await run.hooks.before_tool(run.snapshot, tool, call, call.input)
            await self._obey(entry, tool, entry.answer)

    def _unknown(self, name: str) -> str:
        if name in self._offered:
            return f'Tool "{name}" cannot run: a before_model hook offered it, but nobody called register_tool for it.'
        return f'There is no tool "{name}". {suggest(name, self._offered)}'

    async def _obey(self, entry: _Call, tool: Tool, answer: BeforeToolResult | None) -> None:
        """Act on what the plugins answered, then on the policy."""
        policy = _NO_POLICY
        if answer is not None:
            raise_if_stopped(answer)
            self._contexts.append(render_contexts(answer, entry.call))
            policy = answer.policy or policy
            if answer.input is not None:
                entry.call = ToolCall(entry.call.tool_call_id, tool.name, answer.input)
            if answer.skip:
                entry.refusal = answer.reason or f'Plugin "{answer.decided_by}" refused this call.'
                return
            if answer.input is not None and (problem := tool.check_input(answer.input)):
                rewriter = [decision.plugin for decision in answer.decisions if "input" in decision.changed][-1]
                entry.tool, entry.refusal = (
                    None,
                    f'Plugin "{rewriter}" made the input of "{tool.name}" invalid: {problem}',
                )
                return
        entry.refusal = await self._refusal_by_policy(entry, tool, policy)

    async def _refusal_by_policy(self, entry: _Call, tool: Tool, plugins: ToolPolicy) -> str | None:
        agent = self._run.agent
        host = agent.policies[tool.name]
        if not host.enabled or plugins.enabled is False:
            return f'Tool "{tool.name}" is disabled by policy.'
        if tool.name not in self._offered:
            return f'Tool "{tool.name}" is not available in this turn.'
        if entry.approved or (host.auto_approve if plugins.auto_approve is None else plugins.auto_approve):
            return None
        if agent.request_approval is None:
            return f'Tool "{tool.name}" needs approval, and there is nobody to ask.'
        await anyio.lowlevel.checkpoint_if_cancelled()  # Whoever aborted at one question must not get the next.
        request = ApprovalRequest(tool.name, entry.call.input, entry.call.tool_call_id, agent.session_id)
        # Not merely truthy: "no" must never count as a yes.
        entry.approved = await call_user(agent.request_approval, request) is True
        return None if entry.approved else f'The call of "{tool.name}" was not approved.'

    async def _serve(self, entry: _Call) -> None:
        run, tool = self._run, entry.tool
        if tool is not None and entry.refusal is None and self._any_ran:
            await self._recheck(entry, tool)
        call = entry.call
        await run.emit(Event("tool-started", run.snapshot, tool_call=call))

        started_at, started = datetime.now(UTC), time.perf_counter()
        if tool is None or entry.refusal is not None:
            result = failure(entry.refusal or "")
        else:
            await anyio.lowlevel.checkpoint_if_cancelled()
            entry.fate, self._any_ran = "The call was interrupted, and may have partly run.", True
            result = await execute_call(run, tool, call)

        if tool is not None:
            entry.fate = "The tool's output was withheld."
            duration_ms = (time.perf_counter() - started) * 1000
            answer = await run.hooks.after_tool(
                run.snapshot, tool, call, call.input, result, started_at, datetime.now(UTC), duration_ms
            )
            if answer is not None:
                raise_if_stopped(answer)
                self._contexts.append(render_contexts(answer, call))
                result = answer.result or result
            if tool.completes_run and not result.is_error and self.completion is None:
                self.completion = result
        entry.message = self._result_message(call, result)
        await run.emit(Event("tool-finished", run.snapshot, message=entry.message, tool_call=call))

    async def _recheck(self, entry: _Call, tool: Tool) -> None:
        """The world has changed since the guards judged this call, so they judge it again."""
        run = self._run
        answer = await run.hooks.recheck_tool(run.snapshot, tool, entry.call, entry.answer)
        if answer is not None:
            # The call has passed the host's policy already; only a guard's new demand can need an approval now.
            policy = answer.policy or _NO_POLICY
            policy = ToolPolicy(policy.enabled, policy.auto_approve is not False)
            await self._obey(entry, tool, attrs.evolve(answer, policy=policy))

    def _result_message(self, call: ToolCall, result: ToolResult) -> Message:
        part = ToolResultPart(call.tool_call_id, call.tool_name, result.output, result.is_error)
        return self._run.message("tool", (part,))
