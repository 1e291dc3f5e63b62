"""The part of a run that must not depend on load order."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import attrs

from ..data.messages import ToolResultPart
from ..hooks.answers import BeforeToolResult
from ..hooks.contexts import opening_tag
from .trials import Trial

_BLOCK = re.compile(r"<hook_context .*?</hook_context>", re.DOTALL)
_SHOWN_CHARS = 160


@attrs.frozen
class Outcome:
    """A run's status, the calls executed, the results and context that the model saw, and the user's projection."""

    status: str
    executed: tuple[str, ...]
    results: tuple[str, ...]
    contexts: tuple[str, ...]
    projection: Any = None

    def first_difference(self, other: Outcome) -> tuple[str, str, str]:
        """What differs first, and how it reads in each outcome."""
        for what, ours, theirs in zip(_LABELS, self._columns(), other._columns(), strict=True):
            for a, b in itertools.zip_longest(ours, theirs, fillvalue="(none)"):
                if a != b:
                    return what, *_around_difference(a, b)
        return _LABELS[-1], repr(self.projection), repr(other.projection)

    def _columns(self) -> tuple[tuple[str, ...], ...]:
        return (self.status,), self.executed, self.results, self.contexts, (repr(self.projection),)


_LABELS = ("the status", "a call that executed", "a result that the model saw", "a context block", "your projection")


def outcome_of(trial: Trial, projection: Any = None) -> Outcome:
    """Reduce a trial to what counts."""
    executed = tuple(f"{call.tool_name} {_json(call.input)} (call {call.tool_call_id})" for call in trial.executed)
    # Message builders may show the model something else than the history holds, so the requests count.
    seen = {id(message): message for request in trial.requests for message in request.messages}
    results = dict.fromkeys(
        f"{part.tool_name} gave {'the error ' * part.is_error}{_json(part.output)} (call {part.tool_call_id})"
        for message in seen.values()
        for part in message.content
        if isinstance(part, ToolResultPart)
    )
    return Outcome(trial.status, executed, tuple(results), tuple(sorted(_contexts(trial))), projection)


def _contexts(trial: Trial) -> Iterator[str]:
    # The first verdict ends a chain, so who got to annotate a refused call always depends on the order.
    ran = {call.tool_call_id for call in trial.executed}
    calls = [call for message in trial.result.messages for call in message.tool_calls]
    refused = tuple(opening_tag(BeforeToolResult, call) for call in calls if call.tool_call_id not in ran)
    for message in trial.requests[-1].messages if trial.requests else ():
        if message.role == "user":
            yield from (block for block in _BLOCK.findall(message.text) if not block.startswith(refused))


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _around_difference(a: str, b: str) -> tuple[str, str]:
    """Both texts on one line, cut to the stretch where they part."""
    parting = next((index for index, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), 0)
    start = max(0, parting - _SHOWN_CHARS // 2) if max(len(a), len(b)) > _SHOWN_CHARS else 0

    def show(text: str) -> str:
        cut = text[start : start + _SHOWN_CHARS].replace("\n", " ")
        return f"{'...' * (start > 0)}{cut}{'...' * (len(text) > start + _SHOWN_CHARS)}"

    return show(a), show(b)
