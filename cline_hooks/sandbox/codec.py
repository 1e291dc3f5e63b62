"""Hook arguments across a pipe. Each side remembers what has crossed, so history is sent only as it grows."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any, get_args

import attrs

from .._util.sequences import shared_prefix
from ..data.events import Event
from ..data.frozen import freeze
from ..data.messages import Message, Messages, ToolCall
from ..data.runs import RunResult, Snapshot
from ..data.wire import from_wire, to_wire
from ..providers.model import Chunk, ModelRequest
from ..tools.tool import Tool, ToolResult

History = tuple[Message, ...]

CHUNKS: dict[str, type] = {cls.__name__: cls for cls in get_args(Chunk)}
_CLASSES: dict[str, Any] = {"tool": Tool, "assistant_message": Message}


def encode_growth(old: History, new: History) -> dict[str, Any]:
    """`new`, as how much of `old` to keep and what to add."""
    keep = shared_prefix(old, new)
    return {"keep": keep, "add": to_wire(list(new[keep:])) if keep < len(new) else []}


def decode_growth(old: History, growth: Mapping[str, Any]) -> History:
    """The reverse of `encode_growth`."""
    added = from_wire(growth["add"], History) if growth["add"] else ()
    return Messages((*old[: growth["keep"]], *added))


class _Memory:
    """What has crossed. Requests have a lane of their own, as builders make them differ from the history."""

    def __init__(self) -> None:
        self._lanes: dict[str, History] = {"history": (), "request": (), "builder": ()}
        self._snapshot = Snapshot()


class Encoder(_Memory):
    """The host's side. Whatever it encodes must be sent, in that order."""

    def arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Encode arguments by their names."""
        return {name: self._value(value) for name, value in arguments.items()}

    def _value(self, value: Any) -> Any:
        match value:
            case dict() | str() | float() | int():
                return value
            case ToolCall():
                return {"toolCallId": value.tool_call_id, "toolName": value.tool_name, "input": value.input}
            case Snapshot():
                was_sent, self._snapshot = value is self._snapshot, value
                return None if was_sent else self._with_messages(value, "history")
            case Event(snapshot=snapshot, result=result):
                # Every streamed token is an event, so the fields that are not set are skipped early.
                rest = {k: v for k, v in vars(value).items() if v is not None and k not in ("snapshot", "result")}
                fields = {name: field if isinstance(field, str) else to_wire(field) for name, field in rest.items()}
                return fields | {"snapshot": self._value(snapshot), "result": result and self._value(result)}
            case ModelRequest():
                return self._with_messages(value, "request")
            case RunResult():
                return self._with_messages(value, "history")
            case tuple():
                return self._growth(value, "builder")
            case datetime():
                return value.isoformat()
        return to_wire(value)

    def _with_messages(self, holder: Snapshot | ModelRequest | RunResult, lane: str) -> Any:
        return to_wire(attrs.evolve(holder, messages=())) | {"messages": self._growth(holder.messages, lane)}

    def _growth(self, messages: History, lane: str) -> dict[str, Any]:
        old, self._lanes[lane] = self._lanes[lane], messages
        return encode_growth(old, messages)


class Decoder(_Memory):
    """The worker's side. It must see everything that was encoded, in that order."""

    def arguments(self, wire: Mapping[str, Any]) -> dict[str, Any]:
        """Decode what `Encoder.arguments` made."""
        return {name: self._value(name, value) for name, value in wire.items()}

    def _value(self, name: str, wire: Any) -> Any:
        match name:
            case "tool_call":
                return ToolCall(wire["toolCallId"], wire["toolName"], wire["input"])
            case "snapshot":
                if wire is not None:
                    self._snapshot = self._with_messages(wire, Snapshot, "history")
                return self._snapshot
            case "event":
                snapshot = self._value("snapshot", wire["snapshot"])
                result = wire["result"] and self._value("result", wire["result"])
                event = from_wire(wire | {"snapshot": snapshot, "result": result}, Event)
                return event if event.update is None else attrs.evolve(event, update=freeze(event.update))
            case "request":
                return self._with_messages(wire, ModelRequest, "request")
            case "result":
                return (
                    self._with_messages(wire, RunResult, "history") if "status" in wire else from_wire(wire, ToolResult)
                )
            case "messages":
                return self._growth(wire, "builder")
            case "started_at" | "ended_at":
                return datetime.fromisoformat(wire)
        return from_wire(wire, _CLASSES[name]) if name in _CLASSES else freeze(wire)

    def _with_messages(self, wire: dict[str, Any], cls: Any, lane: str) -> Any:
        return attrs.evolve(from_wire(wire | {"messages": []}, cls), messages=self._growth(wire["messages"], lane))

    def _growth(self, growth: Mapping[str, Any], lane: str) -> History:
        self._lanes[lane] = decode_growth(self._lanes[lane], growth)
        return self._lanes[lane]
