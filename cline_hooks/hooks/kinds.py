"""What each hook adds to the common rules of a chain."""

from __future__ import annotations

from typing import Any

import attrs

from ..data.frozen import Json, same_json
from ..data.messages import ToolCall
from ..data.runs import Decision, Snapshot
from ..providers.model import ModelRequest
from ..tools.tool import Tool, ToolPolicy, ToolResult
from .answers import (
    AfterModelResult,
    AfterToolResult,
    Answer,
    BeforeModelResult,
    BeforeRunResult,
    BeforeToolResult,
    NonsenseError,
)
from .chains import Chain, SteeringChain, Wiring
from .impls import Impl


class BeforeRunChain(SteeringChain):
    """Collects context for the start of a run."""

    answer_class = BeforeRunResult


class AfterModelChain(SteeringChain):
    """Has verdicts only."""

    answer_class = AfterModelResult


class BeforeModelChain(SteeringChain):
    """Passes the request from hook to hook."""

    answer_class = BeforeModelResult
    needs = ("snapshot", "request")
    rewrites = ("request",)

    def __init__(self, wiring: Wiring, snapshot: Snapshot, request: ModelRequest) -> None:
        super().__init__(wiring, snapshot)
        self.request = request

    def _apply(self, fields: dict[str, Any], wrapped: Any) -> list[str]:
        if "options" in fields:
            fields["options"] = {**self.request.options, **fields["options"]}
        names = [name for name in ("messages", "tools", "options") if name in fields]
        before, self.request = self.request, attrs.evolve(self.request, **{name: fields[name] for name in names})
        self._changes |= {name: getattr(self.request, name) for name in names}
        return [name for name in names if getattr(before, name) != getattr(self.request, name)]


class AfterToolChain(SteeringChain):
    """Passes the result from hook to hook."""

    answer_class = AfterToolResult
    needs = ("snapshot", "tool_call", "result")
    rewrites = ("result",)

    def __init__(self, wiring: Wiring, snapshot: Snapshot, tool_call: ToolCall, result: ToolResult) -> None:
        super().__init__(wiring, snapshot)
        self.tool_call = tool_call
        self.result = result

    def _apply(self, fields: dict[str, Any], wrapped: Any) -> list[str]:
        if "result" not in fields:
            return []
        before, self.result = self.result, fields["result"]
        self._changes["result"] = self.result
        same = before.is_error == self.result.is_error and same_json(before.output, self.result.output)
        return [] if same else ["result"]


class BeforeToolChain(SteeringChain):
    """Passes the input from hook to hook, keeps the strictest policy, and has the guards check each rewrite."""

    answer_class = BeforeToolResult
    needs = ("snapshot", "tool", "tool_call")
    rewrites = ("tool_call", "input")

    tool_call: ToolCall
    _unchecked: tuple[ToolCall, ...] = ()
    _enabled: bool | None = None
    _auto_approve: bool | None = None

    def __init__(self, wiring: Wiring, snapshot: Snapshot, tool: Tool, tool_call: ToolCall) -> None:
        super().__init__(wiring, snapshot)
        self._tool = tool
        self.tool_call = tool_call

    @property
    def input(self) -> Json:
        """The input after the rewrites so far."""
        return self.tool_call.input

    async def finish(self) -> Answer | None:
        """Finish as any chain does; then, out of every wrapper's reach, let the guards see each rewrite."""
        answer = await super().finish()
        if not self._unchecked or self._wiring.guards is None:
            return answer
        final, waived = self.tool_call, self._auto_approve
        for call in self._unchecked:
            self.tool_call = call
            if self._decider is None and self._failure is None:
                await self.check_again(self._decisions)
            if call is not final and self._auto_approve:
                self._auto_approve = waived  # A guard's waiver holds only for the input that it saw.
        return await super().finish()

    async def check_again(self, earlier: list[Decision] | tuple[Decision, ...]) -> None:
        """Run the guards once more. One that has already given context adds no more."""
        if self._wiring.guards is not None:
            self._muted = frozenset(decision.plugin for decision in earlier if "append_context" in decision.changed)
            await self._wiring.guards(self._snapshot, self._tool, self.tool_call, self.input, self)

    def _read(self, impl: Impl, answer: object) -> dict[str, Any]:
        fields = super()._read(impl, answer)
        if impl.guard and "input" in fields:
            raise NonsenseError("may not rewrite the input, since it is a guard. Move the rewrite to another plugin.")
        return fields

    def _apply(self, fields: dict[str, Any], wrapped: BeforeToolResult | None) -> list[str]:
        changed = []
        if "input" in fields:
            self._changes["input"] = fields["input"]
            if not same_json(fields["input"], self.input):
                self.tool_call = ToolCall(self.tool_call.tool_call_id, self.tool_call.tool_name, fields["input"])
                self._unchecked += (self.tool_call,)
                if self._auto_approve:
                    self._auto_approve = None  # The waiver was for another input.
                changed.append("input")
        # A wrapper that copies the inner answer does not renew the waiver in it.
        if (policy := fields.get("policy")) is not None and not (wrapped and policy is wrapped.policy):
            self._enabled = _strictest(self._enabled, policy.enabled)
            self._auto_approve = _strictest(self._auto_approve, policy.auto_approve)
            changed.append("policy")
        return changed

    def _combined(self) -> Answer | None:
        undecided = self._enabled is None and self._auto_approve is None
        self._changes["policy"] = None if undecided else ToolPolicy(self._enabled, self._auto_approve)
        return super()._combined()


def _strictest(a: bool | None, b: bool | None) -> bool | None:
    return b if a is None else a if b is None else a and b


CHAINS: dict[str, type[Chain]] = {
    "before_run": BeforeRunChain,
    "before_model": BeforeModelChain,
    "after_model": AfterModelChain,
    "before_tool": BeforeToolChain,
    "after_tool": AfterToolChain,
    "after_run": Chain,
    "on_event": Chain,
}
