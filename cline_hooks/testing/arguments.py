"""Sensible arguments for a hook, around the few that a test cares about."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from .._util.spelling import suggest
from ..data.errors import ConfigError, ModelError
from ..data.events import Event
from ..data.frozen import Json
from ..data.messages import Message, ToolCall, ToolResultPart
from ..data.runs import Decision, RunResult, Snapshot, Usage
from ..data.wire import from_wire
from ..hooks.answers import read_messages
from ..hooks.specs import PARAMETERS, TOOL_HOOKS
from ..providers.model import ModelRequest
from ..tools.tool import Tool, ToolResult

_SHORTHANDS = {"before_model": ("tools",), "after_model": ("text",), "after_tool": ("output", "is_error")}


def hook_arguments(
    hook: str, given: Mapping[str, Any], tools: Sequence[Tool], find_tool: Callable[[str], Tool]
) -> dict[str, Any]:
    """All of `hook`'s arguments, from any of its own or the shorthands. Objects may be given as wire data."""
    if hook not in PARAMETERS:
        raise ConfigError(f'There is no hook "{hook}". {suggest(hook, PARAMETERS)}')
    known = (*PARAMETERS[hook], "prompt", "messages", *_SHORTHANDS.get(hook, ()))
    for name in given:
        if name not in known:
            raise ConfigError(f'{hook} takes no "{name}". {suggest(name, known)}')

    messages = read_messages(given.get("messages", [Message("user", given.get("prompt", "Hello."))]))
    default = Snapshot("session", "agent", None, "run", "running", int(hook != "before_run"), messages)
    snapshot = from_wire(given.get("snapshot", default), Snapshot)
    found: dict[str, Any] = {"snapshot": snapshot}
    if hook in TOOL_HOOKS:
        found |= _call_arguments(given, find_tool)
    match hook:
        case "before_model":
            request = ModelRequest("", snapshot.messages, given.get("tools", tools))
            found["request"] = from_wire(given.get("request", request), ModelRequest)
        case "after_model":
            reply = from_wire(given.get("assistant_message", Message("assistant", given.get("text", "Done."))), Message)
            found["assistant_message"] = reply
            found["finish_reason"] = given.get("finish_reason", "tool-calls" if reply.tool_calls else "stop")
        case "after_tool":
            result = ToolResult(given.get("output", "ok"), given.get("is_error", False))
            found["result"] = from_wire(given.get("result", result), ToolResult)
            timing = {"started_at": (now := datetime.now(UTC)), "ended_at": now, "duration_ms": 0.0}
            found |= {name: given.get(name, value) for name, value in timing.items()}
        case "after_run":
            outcome = RunResult("completed", 1, "Done.", snapshot.messages)
            found["result"] = from_wire(given.get("result", outcome), RunResult)
        case "on_event":
            event = given.get("event", "run-started")
            if isinstance(event, str):
                event = {"type": event, "snapshot": snapshot, **_subject(event, find_tool)}
            return {"event": from_wire(event, Event)}
    return found


def _call_arguments(given: Mapping[str, Any], find_tool: Callable[[str], Tool]) -> dict[str, Any]:
    call = from_wire(given["tool_call"], ToolCall) if "tool_call" in given else None
    tool = given.get("tool", call.tool_name if call else "some_tool")
    if isinstance(tool, str):
        tool = find_tool(tool)
    input = given["input"] if "input" in given else call.input if call else least_value(tool.input_schema)
    call = ToolCall(call.tool_call_id if call else "call_1", tool.name, input)
    if ("input" in given or "tool_call" in given) and (problem := tool.check_input(call.input)):
        raise ConfigError(f'No hook would see this input, as it does not fit the schema of "{tool.name}": {problem}')
    return {"tool": tool, "tool_call": call, "input": call.input}


def _subject(event_type: str, find_tool: Callable[[str], Tool]) -> dict[str, Any]:
    """The fields that a real event of this type always has."""
    reply, call = Message("assistant", "Done."), _call_arguments({}, find_tool)["tool_call"]
    report = Message("tool", [ToolResultPart(call.tool_call_id, call.tool_name, "ok")])
    subjects: dict[str, dict[str, Any]] = {
        "message-added": {"message": reply},
        "assistant-text-delta": {"text": "Hello"},
        "assistant-reasoning-delta": {"text": "Hello"},
        "status-notice": {"text": "A notice."},
        "assistant-message": {"message": reply, "finish_reason": "stop"},
        "tool-started": {"tool_call": call},
        "tool-updated": {"tool_call": call, "update": "Working."},
        "tool-finished": {"tool_call": call, "message": report},
        "usage-updated": {"usage": Usage()},
        "run-finished": {"result": RunResult("completed", 1, reply.text)},
        "run-failed": {"result": RunResult("failed", 1, error=ModelError("The model failed."))},
        "hook-decision": {"decision": Decision("some-plugin", "before_run", "continue")},
    }
    return subjects.get(event_type, {})


def least_value(schema: Json) -> Json:
    """A small value with the types and required keys that `schema` asks for."""
    if not isinstance(schema, dict):
        return None
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return least_value(choices[0])
    kind = schema.get("type", "object")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {key: least_value(schema.get("properties", {}).get(key)) for key in schema.get("required", ())}
        case "array":
            return [least_value(schema.get("items"))] * max(1, schema.get("minItems", 1))
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "string":
            return "example"
        case "boolean":
            return False
    return None
