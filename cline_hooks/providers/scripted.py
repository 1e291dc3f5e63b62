"""A model that follows a script, for tests and demos."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from ..data.errors import ModelError, WireError
from ..data.files import json_values, read_text
from ..data.frozen import EMPTY, Json, freeze
from ..data.messages import FinishReason, ToolCall, ToolResultPart
from ..data.runs import Usage
from ..data.wire import from_wire
from ..tools.tool import ToolResult
from .model import Chunk, Finish, ModelRequest, ReasoningDelta, TextDelta

NO_OUTPUT: Any = object()  # None will not do: a tool may return null.
_EXAMPLE = '{"text": "...", "toolCalls": [{"name": "...", "input": {}}]}'


def _freeze_output(output: object) -> Json:
    return output if output is NO_OUTPUT else freeze(output)


@attrs.frozen
class ScriptedCall:
    """A tool call in a script. If it has an `output`, that stands in for running the tool."""

    name: str
    input: Json = attrs.field(default=EMPTY, converter=freeze)
    id: str | None = None
    output: Json = attrs.field(default=NO_OUTPUT, converter=_freeze_output)
    is_error: bool = attrs.field(default=False)

    @is_error.validator
    def _has_output(self, field: object, is_error: bool) -> None:
        if is_error and self.output is NO_OUTPUT:
            raise WireError('"isError" needs an "output", or the tool would really run. Add one.')


@attrs.frozen
class Turn:
    """One reply in a script. An `error` is raised after the text and calls have streamed."""

    text: tuple[str, ...] = ()
    reasoning: tuple[str, ...] = ()
    tool_calls: tuple[ScriptedCall, ...] = ()
    usage: Usage | None = None
    finish_reason: FinishReason | None = None
    error: str | None = None


Script: TypeAlias = Iterable[Mapping[str, Any] | Turn] | str | os.PathLike[str]


def read_turn(data: object, where: str) -> Turn:
    """Read one turn. `where` names it in an error."""
    if isinstance(data, Mapping):
        # A lone string is one delta, and a null is as good as no key.
        data = {
            key: [value] if key in ("text", "reasoning") and isinstance(value, str) else value
            for key, value in data.items()
            if value is not None
        }
    try:
        return from_wire(data, Turn)
    except WireError as error:
        raise WireError(f"{where}: {error}\nA turn looks like {_EXAMPLE}.") from None


def read_script(path: Path) -> list[Turn]:
    """Read a JSON array of turns, or JSON Lines."""
    values = list(json_values(read_text(path), str(path)))
    if len(values) == 1 and isinstance(values[0][1], list):
        turns = [read_turn(turn, f"{path}: turn {number}") for number, turn in enumerate(values[0][1], 1)]
    else:
        turns = [read_turn(turn, f"{path}:{line}") for line, turn in values]
    if not turns:
        raise WireError(f"{path} has no turns. Add one, such as {_EXAMPLE}.")
    return turns


def read_turns(script: Script) -> list[Turn]:
    """Read a script in any of its forms."""
    if isinstance(script, str | os.PathLike):
        return read_script(Path(script))
    return [
        turn if isinstance(turn, Turn) else read_turn(turn, f"Turn {number} of the script")
        for number, turn in enumerate(script, 1)
    ]


class ScriptedModel:
    """Answers each request with the next of `turns`, and keeps what it was asked in `requests`.

    A turn is a dict with any of `text` (a string, or a list of deltas), `reasoning`, `toolCalls` (each with `name`,
    and optionally `input` and `id`), `usage`, `finishReason` and `error`. `turns` may also be a script file's path.
    A call with an `output`, and optionally `isError`, passes through every hook, but its tool does not run.
    """

    provider_id = "scripted"
    model_id = "script"

    def __init__(self, turns: Script) -> None:
        self.requests: list[ModelRequest] = []
        self._replies: list[list[Chunk | str]] = []
        for number, turn in enumerate(read_turns(turns), 1):
            self._replies.append(list(_chunks(turn, number)))

    def stand_in(self, call: ToolCall) -> ToolResult | None:
        """The output that the script gives for a call of the current turn, if it gives one."""
        for reply in self._replies[len(self.requests) - 1 : len(self.requests)]:
            for chunk in reply:
                if isinstance(chunk, ToolResultPart) and chunk.tool_call_id == call.tool_call_id:
                    return ToolResult(chunk.output, chunk.is_error)
        return None

    async def stream(self, request: ModelRequest) -> AsyncIterator[Chunk]:
        """Yield the next turn."""
        self.requests.append(request)
        if len(self.requests) > len(self._replies):
            raise ModelError(
                f"The script ran out of turns: it has {len(self._replies)}, and this is request {len(self.requests)}. "
                'Add a last turn with no tool calls, such as {"text": "Done."}.'
            )
        for chunk in self._replies[len(self.requests) - 1]:
            if isinstance(chunk, str):
                raise ModelError(chunk)
            yield chunk


def _chunks(turn: Turn, number: int) -> Iterator[Chunk | str]:
    """The turn's chunks, ending in a `Finish` or the text of its error."""
    yield from map(ReasoningDelta, turn.reasoning)
    yield from map(TextDelta, turn.text)
    ids = [call.id or f"call_{number}_{index}" for index, call in enumerate(turn.tool_calls, 1)]
    for id, call in zip(ids, turn.tool_calls, strict=True):
        yield ToolCall(id, call.name, call.input)
        if call.output is not NO_OUTPUT:
            if ids.count(id) > 1:
                raise WireError(f"Turn {number} of the script has two calls with one id. Give each its own.")
            yield ToolResultPart(id, call.name, call.output, call.is_error)
    if turn.usage is not None:
        yield turn.usage
    yield turn.error or Finish(turn.finish_reason or ("tool-calls" if turn.tool_calls else "stop"), scripted=True)
