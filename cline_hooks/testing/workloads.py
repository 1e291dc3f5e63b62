"""The conversations and calls that `bench` gives to the hooks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from ..data.frozen import thaw
from ..data.messages import Message, TextPart, ToolCall, ToolResultPart
from ..hooks.specs import TOOL_HOOKS
from ..providers.scripted import NO_OUTPUT, ScriptedCall, Turn

MOST_MESSAGES = 100_000
_OUTPUT = "A line of a tool's output, such as a test run or a file would give.\n" * 8


@attrs.frozen
class Workload:
    """`calls` are as `Harness.fire` takes them. The conversation has `size` messages, made by repeating the `turns`."""

    calls: Sequence[Mapping[str, Any]]
    turns: Sequence[Turn]
    size: int

    @classmethod
    def of(cls, call: Mapping[str, Any], script: Sequence[Turn] | None, size: int | None) -> Workload:
        """A script's own calls and length, if there is one; else `call`, and one message."""
        if script is None:
            scripted = ScriptedCall(call["tool"], call.get("input", {}), output=call.get("output", _OUTPUT))
            return cls([call], [Turn(("I will take a look.",), tool_calls=(scripted,))], size or 1)
        calls: list[Mapping[str, Any]] = [
            {"tool": each.name, "input": thaw(each.input), "output": thaw(_output(each))}
            for turn in script
            for each in turn.tool_calls
        ]
        return cls(calls or [call], script, size or 1 + sum(1 + len(turn.tool_calls) for turn in script))

    def messages(self) -> tuple[Message, ...]:
        """The conversation."""
        return tuple(itertools.islice(self._endless(), self.size))

    def given(self, hook: str) -> list[dict[str, Any]]:
        """What to fire `hook` with, in turn."""
        if hook == "on_event":
            return [{"event": "assistant-text-delta"}]  # By far the most frequent.
        if hook not in TOOL_HOOKS:
            return [{}]
        return [{key: value for key, value in c.items() if key != "output" or hook == "after_tool"} for c in self.calls]

    def _endless(self) -> Iterator[Message]:
        yield Message("user", "Hello.")
        for number, turn in enumerate(itertools.cycle(self.turns)):
            calls = [ToolCall(f"call_{number}_{at}", each.name, each.input) for at, each in enumerate(turn.tool_calls)]
            yield Message("assistant", [TextPart("".join(turn.text)), *calls])
            for call, each in zip(calls, turn.tool_calls, strict=True):
                yield Message("tool", [ToolResultPart(call.tool_call_id, each.name, _output(each), each.is_error)])


def _output(call: ScriptedCall) -> Any:
    return "ok" if call.output is NO_OUTPUT else call.output
