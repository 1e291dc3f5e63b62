"""The JSON that Cline gives a script on stdin."""

from __future__ import annotations

import json
import os
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeAlias

from ..data.frozen import Json
from ..data.messages import ToolCall
from ..data.runs import Snapshot
from ..registry.context import PluginContext, WorkspaceInfo
from ..tools.tool import Tool, ToolResult

Payload: TypeAlias = dict[str, Any]


def encode(payload: Payload) -> bytes:
    """One line of UTF-8, as compact as Cline's, since scripts often match it with `grep`."""
    # A lone surrogate becomes the escape that JSON has for it.
    return f"{_compact(payload)}\n".encode(errors="backslashreplace")


def common(hook_name: str, snapshot: Snapshot, ctx: PluginContext) -> Payload:
    """The keys that every event has."""
    workspace, root_session_id = ctx.workspace_info, ctx.session and ctx.session.root_session_id
    return {
        "clineVersion": os.environ.get("CLINE_VERSION", ""),
        "timestamp": _iso(datetime.now(UTC)),
        "taskId": snapshot.session_id,
        "sessionContext": {"rootSessionId": root_session_id or snapshot.session_id},
        "workspaceRoots": [str(workspace.root_path)] if workspace else [],
        **({"workspaceInfo": _workspace_info(workspace)} if workspace else {}),
        "userId": os.environ.get("CLINE_USER_ID") or os.environ.get("USER") or "unknown",
        "agent_id": snapshot.agent_id,
        "parent_agent_id": snapshot.parent_agent_id,
        "hookName": hook_name,
    }


def tool_call(tool: Tool, call: ToolCall) -> Payload:
    """The keys of `PreToolUse`."""
    return {
        "effects": _effects(tool, call),
        "tool_call": {"id": call.tool_call_id, "name": call.tool_name, "input": call.input},
        "preToolUse": {"toolName": call.tool_name, "parameters": _parameters(call.input)},
    }


def tool_result(
    tool: Tool, call: ToolCall, result: ToolResult, started_at: datetime, ended_at: datetime, duration_ms: float
) -> Payload:
    """The keys of `PostToolUse`."""
    output = result.output
    problem = output.get("error", output) if isinstance(output, Mapping) else output
    # Cline's tools take a batch, and report the failure of a command or a read in its own item.
    items = output if isinstance(output, list | tuple) else [output]
    failed = result.is_error or any(isinstance(item, Mapping) and item.get("success") is False for item in items)
    return {
        "effects": _effects(tool, call),
        "tool_result": {
            "id": call.tool_call_id,
            "name": call.tool_name,
            "input": call.input,
            "output": output,
            **({"error": _text(problem)} if result.is_error else {}),
            "durationMs": round(duration_ms),
            "startedAt": _iso(started_at),
            "endedAt": _iso(ended_at),
        },
        "postToolUse": {
            "toolName": call.tool_name,
            "parameters": _parameters(call.input),
            "result": _text(output),
            "success": not failed,
            "executionTimeMs": round(duration_ms),
        },
    }


def error(failure: BaseException) -> Payload:
    """The keys of `TaskError`."""
    # Without the chain, which may hold what an `after_tool` failure withheld.
    stack = "".join(traceback.format_exception(failure, chain=False))
    return {"error": {"name": type(failure).__name__, "message": str(failure), "stack": stack}}


def _effects(tool: Tool, call: ToolCall) -> Payload:
    effects = tool.effects(call.input)
    return {"commands": effects.commands, "reads": effects.reads, "writes": effects.writes, "known": effects.known}


def _workspace_info(workspace: WorkspaceInfo) -> Payload:
    known = {
        "rootPath": str(workspace.root_path),
        "hint": workspace.hint,
        "associatedRemoteUrls": workspace.associated_remote_urls,
        "latestGitCommitHash": workspace.latest_git_commit_hash,
        "latestGitBranchName": workspace.latest_git_branch_name,
    }
    return {key: value for key, value in known.items() if value}


def _parameters(input: Json) -> dict[str, str]:
    return {key: _text(value) for key, value in input.items()} if isinstance(input, Mapping) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else _compact(value)


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
