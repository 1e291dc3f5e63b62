"""What each hook adds to the common rules of a chain."""

from __future__ import annotations

from typing import Any

import attrs

from ..data.frozen import Json, same_json
from ..data.messages import FinishReason, Message, Messages, ToolCall, with_text
from ..data.runs import Snapshot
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
    read_answer,
)
from .chains import Chain, SteeringChain, Wiring
from .impls import Impl

REQUEST_FIELDS = ("messages", "tools", "options", "system_prompt")


class BeforeRunChain(SteeringChain):
    """Passes the prompt from hook to hook, as the snapshot's last message."""

    answer_class = BeforeRunResult
    rewrites = parameters = ("snapshot",)

    def _apply(self, impl: Impl, fields: dict[str, Any], wrapped: Any) -> tuple[str, ...]:
        self._set(prompt=(text := fields["prompt"]))
        *history, prompt = self.snapshot.messages or [Message("user", "")]
        if prompt.text == text:
            return ()
        self.snapshot = attrs.evolve(self.snapshot, messages=(*history, with_text(prompt, text)))
        return ("prompt",)


class AfterModelChain(SteeringChain):
    """Passes the reply from hook to hook, and collects the feedback of those that want another turn."""

    answer_class = AfterModelResult
    needs = parameters = ("snapshot", "assistant_message", "finish_reason")
    rewrites = ("assistant_message", "finish_reason")

    _feedback: tuple[str, ...] = ()

    def __init__(self, wiring: Wiring, snapshot: Snapshot, reply: Message, finish_reason: FinishReason) -> None:
        super().__init__(wiring, snapshot)
        self.assistant_message = reply
        self.finish_reason = finish_reason

    def _apply(self, impl: Impl, fields: dict[str, Any], wrapped: Any) -> tuple[str, ...]:
        changed, old = [], self.assistant_message
        if (given := fields.get("message")) is not None:
            new = with_text(old, given) if isinstance(given, str) else attrs.evolve(old, content=given.content)
            if new != old and given != old.text:
                self.assistant_message, self.finish_reason = new, finish_reason_of(new, self.finish_reason)
                changed.append("message")
            self._set(message=self.assistant_message)
        feedback = fields.get("feedback")
        is_new = feedback not in (None, wrapped and wrapped.feedback, *self._feedback)
        if is_new and not self.assistant_message.tool_calls:
            self._feedback += (fields["feedback"],)
            self._set(feedback="\n\n".join(self._feedback))
            changed.append("feedback")
        return tuple(changed)


class BeforeModelChain(SteeringChain):
    """Passes the request from hook to hook."""

    answer_class = BeforeModelResult
    needs = parameters = ("snapshot", "request")
    rewrites = ("request",)

    def __init__(self, wiring: Wiring, snapshot: Snapshot, request: ModelRequest) -> None:
        super().__init__(wiring, snapshot)
        self.request = request

    def _apply(self, impl: Impl, fields: dict[str, Any], wrapped: Any) -> tuple[str, ...]:
        before = self.request
        new = {name: fields[name] for name in REQUEST_FIELDS if name in fields}
        if "options" in new:
            new["options"] = _merged_options(before.options, new["options"])
        if "messages" in new:
            new["messages"] = Messages(new["messages"])
        self.request = attrs.evolve(before, **new)
        self._set(**{name: getattr(self.request, name) for name in new})
        return tuple([name for name in new if getattr(before, name) != getattr(self.request, name)])


class AfterToolChain(SteeringChain):
    """Passes the result from hook to hook."""

    answer_class = AfterToolResult
    needs = ("snapshot", "tool_call", "result")
    rewrites = ("result",)

    def __init__(self, wiring: Wiring, snapshot: Snapshot, tool_call: ToolCall, result: ToolResult) -> None:
        super().__init__(wiring, snapshot)
        self.tool_call = tool_call
        self.result = result

    def _apply(self, impl: Impl, fields: dict[str, Any], wrapped: Any) -> tuple[str, ...]:
        before, self.result = self.result, fields["result"]
        self._set(result=self.result)
        same = before.is_error == self.result.is_error and same_json(before.output, self.result.output)
        return () if same else ("result",)


class BeforeToolChain(SteeringChain):
    """Passes the input from hook to hook, keeps the strictest policy, and has the guards check each rewrite."""

    answer_class = BeforeToolResult
    needs = ("snapshot", "tool", "tool_call", "input")
    parameters = needs
    rewrites = ("tool_call", "input")

    tool_call: ToolCall
    _rewritten: tuple[ToolCall, ...] = ()
    _policy = ToolPolicy()
    _reasons: tuple[str, ...] = ()
    _has_guards_result = False

    def __init__(self, wiring: Wiring, snapshot: Snapshot, tool: Tool, tool_call: ToolCall, input: Json) -> None:
        self._wiring, self.snapshot, self._entries = wiring, snapshot, []
        self.tool, self.tool_call, self.input = tool, tool_call, input

    async def _check_rewrites(self) -> Answer | None:
        """The guards see each rewrite, and not only the last."""
        final, waived = self.tool_call, self._policy.auto_approve
        for call in self._rewritten:
            self.tool_call, self.input = call, call.input
            if self._decider is None and self._failure is None:
                await self.check_again(self._entries)
            if call is not final and self._policy.auto_approve:
                self._set_policy(self._policy.enabled, waived)  # A guard's waiver holds only for the input that it saw.
        self._is_unchecked = False
        return await self.finish()

    def _read(self, impl: Impl, answer: object) -> dict[str, Any]:
        fields = read_answer(answer, BeforeToolResult)
        if impl.guard and "input" in fields:
            raise NonsenseError("may not rewrite the input, since it is a guard. Move the rewrite to another plugin.")
        return fields

    def _apply(self, impl: Impl, fields: dict[str, Any], wrapped: BeforeToolResult | None) -> tuple[str, ...]:
        changed = []
        if "input" in fields:
            self._set(input=fields["input"])
            if not same_json(fields["input"], self.input):
                self.tool_call = ToolCall(self.tool_call.tool_call_id, self.tool_call.tool_name, fields["input"])
                self.input, self._rewritten = self.tool_call.input, (*self._rewritten, self.tool_call)
                self._is_unchecked = self._wiring.guards is not None
                # A waiver and a result were for another input.
                self._set_policy(self._policy.enabled, False if self._policy.auto_approve is False else None)
                self._set(result=None)
                self._has_guards_result = False
                changed.append("input")
        # A wrapper that copies the inner answer does not renew the waiver or the result in it.
        if (policy := fields.get("policy")) is not None and not (wrapped and policy is wrapped.policy):
            old = self._policy
            self._set_policy(_strictest(old.enabled, policy.enabled), _strictest(old.auto_approve, policy.auto_approve))
            is_strict = policy.auto_approve is False or policy.enabled is False
            if is_strict and fields.get("reason") not in (None, *self._reasons):
                self._reasons += (fields["reason"],)
                self._set(reason="\n".join(self._reasons))
            changed.append("policy")
        result = fields.get("result") if impl.guard or not self._has_guards_result else None
        if result is not None and not (wrapped and result is wrapped.result):
            self._has_guards_result = impl.guard
            self._set(result=result)
            changed.append("result")
        return tuple(changed)

    def _set_policy(self, enabled: bool | None, auto_approve: bool | None) -> None:
        self._policy = ToolPolicy(enabled, auto_approve)
        self._set(policy=None if enabled is None and auto_approve is None else self._policy)


def finish_reason_of(reply: Message, reason: FinishReason) -> FinishReason:
    """The reason that suits a reply which may have gained or lost its calls."""
    return reason if reason not in ("stop", "tool-calls") else "tool-calls" if reply.tool_calls else "stop"


def _merged_options(old: Json, new: Json) -> Json:
    """As in Cline, `metadata` is merged key by key, and any other option is replaced."""
    both = all(isinstance(options.get("metadata"), dict) for options in (old, new))
    return {**old, **new, **({"metadata": {**old["metadata"], **new["metadata"]}} if both else {})}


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
