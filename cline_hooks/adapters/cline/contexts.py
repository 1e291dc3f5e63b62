"""The contexts that Cline gives its hooks, as the arguments of ours."""

from __future__ import annotations

from typing import Any, TypeVar

import attrs

from ..._util.spelling import camel
from ...data.events import Event
from ...data.frozen import freeze
from ...data.messages import Message
from ...data.runs import RunResult, Snapshot, Usage
from ...data.wire import from_wire
from ...tools.tool import Tool
from .inputs import ClineTool
from .messages import HOOKS, Raw, read_message

T = TypeVar("T", bound=attrs.AttrsInstance)


def read_known(cls: type[T], raw: Raw, **fields: Any) -> T:
    """A `cls` from those keys of `raw` that it has, since Cline's objects have more. `fields` take their place."""
    keys = (camel(field.name) for field in attrs.fields(cls) if field.name not in fields)
    return from_wire({key: raw[key] for key in keys if raw.get(key) is not None} | fields, cls)


def read_tool(raw: Raw) -> Tool:
    """The definition of a tool, of which the shim may have sent only the name."""
    definition = {"description": "", "inputSchema": {"type": "object"}} | raw
    return read_known(ClineTool, definition, completes_run=bool(raw.get("lifecycle", {}).get("completesRun")))


def read_snapshot(raw: Raw, session_id: str, messages: tuple[Message, ...]) -> Snapshot:
    """A snapshot. Cline's is still `idle` as a run starts."""
    status = "running" if raw.get("status") in (None, "idle") else raw["status"]
    snapshot = read_known(Snapshot, raw, session_id=session_id, status=status, usage=_usage(raw))
    return attrs.evolve(snapshot, messages=messages)


def read_run_result(raw: Raw, snapshot: Snapshot) -> RunResult:
    """How a run ended. Its messages are the snapshot's, and do not cross twice."""
    return attrs.evolve(read_known(RunResult, raw, usage=_usage(raw)), messages=snapshot.messages)


def read_event(raw: Raw, snapshot: Snapshot) -> Event:
    """An event of one of `EVENT_TYPES`."""
    if raw["type"] == "status-notice":
        return Event("status-notice", snapshot, text=raw["message"])
    result = raw.get("result")
    if raw["type"] == "run-failed":
        result = {"status": "failed", "iterations": snapshot.iteration, "error": raw.get("error")}
    return Event(
        raw["type"],
        snapshot,
        text=raw.get("text"),
        message=read_message(raw["message"]) if "message" in raw else None,
        tool_call=HOOKS.read_part(raw["toolCall"]) if "toolCall" in raw else None,
        update=freeze(raw.get("update")),
        finish_reason=raw.get("finishReason"),
        usage=_usage(raw) if "usage" in raw else None,
        result=read_run_result(result, snapshot) if result else None,
    )


def _usage(holder: Raw) -> Usage:
    return read_known(Usage, holder.get("usage") or {})
