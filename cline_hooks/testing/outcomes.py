"""The part of a run that must not depend on load order."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs

from ..data.messages import Message, TextPart, ToolResultPart
from ..data.wire import to_wire
from ..hooks.answers import BeforeToolResult
from ..hooks.contexts import opening_tag
from ..providers.model import ModelRequest
from .trials import Trial

_BLOCK = re.compile(r"<hook_context .*?</hook_context>", re.DOTALL)
_CALL_ID = re.compile(r"\(call (\S+)\)$")
_SHOWN_CHARS = 160


class Difference(NamedTuple):
    """What differs first between two outcomes, and how it reads in each."""

    what: str
    ours: str
    theirs: str

    @property
    def fault(self) -> tuple[str, str]:
        """What stays the same while plugins that play no part are taken away."""
        return self.what, min(_CALL_ID.findall(self.ours) + _CALL_ID.findall(self.theirs), default="")

    def shown(self) -> tuple[str, str]:
        """Both texts on one line, cut to the stretch where they part."""
        a, b = self.ours, self.theirs
        parting = next((index for index, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), 0)
        start = max(0, parting - _SHOWN_CHARS // 2) if max(len(a), len(b)) > _SHOWN_CHARS else 0

        def show(text: str) -> str:
            cut = text[start : start + _SHOWN_CHARS].replace("\n", " ")
            return f"{'...' * (start > 0)}{cut}{'...' * (len(text) > start + _SHOWN_CHARS)}"

        return show(a), show(b)


@attrs.frozen
class Outcome:
    """All that the model and the tools got, as lines of text under a label for each kind, and the user's projection."""

    columns: Mapping[str, tuple[str, ...]]
    projection: Any = None

    def first_difference(self, other: Outcome) -> Difference | None:
        """`None` if there is none."""
        for what in {**self.columns, **other.columns}:
            pairs = itertools.zip_longest(self.columns.get(what, ()), other.columns.get(what, ()), fillvalue="(none)")
            for ours, theirs in pairs:
                if ours != theirs:
                    return Difference(what, ours, theirs)
        if self.projection == other.projection:
            return None
        return Difference("your projection", repr(self.projection), repr(other.projection))


def outcome_of(trial: Trial, projection: Any = None) -> Outcome:
    """Reduce a trial to what counts."""
    # The first verdict ends a chain, so who got to annotate a refused call always depends on the order.
    ran = {call.tool_call_id for call in trial.executed}
    calls = [call for message in trial.result.messages for call in message.tool_calls]
    refused = tuple(opening_tag(BeforeToolResult, call) for call in calls if call.tool_call_id not in ran)
    # Message builders may show the model something else than the history holds, so the requests count.
    seen = {id(message): message for request in trial.requests for message in request.messages}
    texts = {key: message_text(message, refused) for key, message in seen.items()}
    results = (
        f"{part.tool_name} gave {'the error ' * part.is_error}{_json(part.output)} (call {part.tool_call_id})"
        for message in seen.values()
        for part in message.content
        if isinstance(part, ToolResultPart)
    )
    last = trial.requests[-1].messages if trial.requests else ()
    blocks = (block for message in last if message.role == "user" for block in _BLOCK.findall(message.text))
    columns = {
        "the status": (trial.status,),
        "a call that executed": tuple(
            f"{c.tool_name} {_json(c.input)} (call {c.tool_call_id})" for c in trial.executed
        ),
        "a result that the model saw": tuple(dict.fromkeys(results)),
        "a context block": tuple(sorted(block for block in blocks if not block.startswith(refused))),
    }
    for number, request in enumerate(trial.requests, 1):
        columns |= {f"the {what} of request {number}": lines for what, lines in request_columns(request)}
        columns[f"a message of request {number}"] = tuple(filter(None, (texts[id(m)] for m in request.messages)))
    columns["the last reply"] = (trial.result.output_text,)
    return Outcome(columns, projection)


def request_columns(request: ModelRequest) -> Iterator[tuple[str, tuple[str, ...]]]:
    """All but its messages. Rules and tools come in load order, which says nothing, so they are sorted."""
    yield "system prompt", tuple(sorted(request.system_prompt.split("\n\n")))
    yield "tools", tuple(sorted(f"{t.name}: {t.description} {_json(t.input_schema)}" for t in request.tools))
    yield "options", (_json(request.options),)


def message_text(message: Message, ignored: tuple[str, ...] = ()) -> str:
    """A message with its context blocks sorted, less those with an `ignored` opening. Empty if nothing is left."""
    parts: list[str] = []
    for part in message.content:
        if isinstance(part, TextPart) and (blocks := _BLOCK.findall(part.text)):
            kept = sorted(block for block in blocks if not block.startswith(ignored))
            parts += filter(None, [_BLOCK.sub("", part.text).strip(), *kept])
        else:
            parts.append(_json(part.text if isinstance(part, TextPart) else to_wire(part)))
    return f"{message.role}: {' '.join(parts)}" if parts else ""


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
