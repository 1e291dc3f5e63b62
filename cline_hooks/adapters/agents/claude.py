"""Claude Code's hook protocol."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...data.frozen import Json
from ...gate.limits import HostLimits
from ...tools.tool import ToolResult, failure
from ..wording import text_of
from .agent import LACKS, NOTES, PARTLY, Agent, Moment, Raw, Verdict, block, halt, specific
from .client import OUTPUT_KEPT


class Claude(Agent):
    """It never gets an `allow`, which would waive its own question to the user."""

    limits = HostLimits(
        "Claude Code",
        lacks=LACKS,
        partly=PARTLY
        | dict.fromkeys(
            ["after_tool", "after_tool.result"],
            "A failed call's output cannot be replaced, and most others must keep their shape. If a plugin tries "
            "otherwise, the run stops, but the output stays in the conversation until you rewind or clear it.",
        ),
        notes=(
            *NOTES,
            "Files named with @ in a prompt, and commands that you type after !, pass no tool hook.",
            "`claude --bare` and the setting disableAllHooks turn all hooks off.",
        ),
        tools=("Agent", "Bash", "Edit", "Glob", "Grep", "Monitor", "NotebookEdit", "Read", "WebFetch", "Write"),
    )
    settings_file = ".claude/settings.json"
    local_file = ".claude/settings.local.json"
    folder_variable = "CLAUDE_CONFIG_DIR"
    events: ClassVar[Mapping[str, Moment]] = {
        **Agent.events,
        "PostToolUseFailure": "after_tool",
        "PostToolBatch": "after_batch",
    }
    steps = ("Start a new session, in the project's own folder: Claude Code does not search parent folders.",)

    def turned_off(self, settings: Raw) -> str | None:
        return "disableAllHooks" if settings.get("disableAllHooks") else None

    def read_result(self, event: Raw) -> ToolResult:
        return ToolResult(event["tool_response"]) if "tool_response" in event else failure(event.get("error", ""))

    def can_deliver(self, event: Raw, result: ToolResult) -> bool:
        return _fitted(event, result) is not None

    def write(self, moment: Moment, event: Raw, verdict: Verdict) -> dict[str, Any]:
        stop = verdict.stop
        match moment:
            case "before_tool":
                reason = stop or verdict.refusal or verdict.question
                decision = "deny" if stop or verdict.refusal else reason and "ask"
                fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
                return halt(stop) | specific(event, verdict, updatedInput=verdict.input, **fields)
            case "after_tool":
                output = verdict.result and _fitted(event, verdict.result)
                kept = {"systemMessage": OUTPUT_KEPT} if stop and output is None else {}
                return halt(stop) | kept | specific(event, verdict, updatedToolOutput=output)
            case "prompt" | "after_batch":
                return block(stop) | specific(event, verdict)
        return halt(stop) | block(verdict.feedback)


def _fitted(event: Raw, result: ToolResult) -> Json:
    """`result` in the shape of the tool's own output, or `None`. Claude ignores any other shape in silence."""
    text = text_of(result)
    match event.get("tool_response"):
        case None:
            return None
        case original if _is_shaped_like(original, result.output):
            return result.output
        case _ if str(event.get("tool_name")).startswith("mcp__"):
            return [{"type": "text", "text": text}]
        case {"stdout": str(), "stderr": str()} as original:
            return {"stdout": text, "stderr": "", "interrupted": original.get("interrupted", False)}
        case {"type": "text", "file": {"content": str()} as file}:
            return {"type": "text", "file": {**file, "content": text}}
    return None


def _is_shaped_like(original: Json, new: Json) -> bool:
    if isinstance(original, dict):
        same_keys = isinstance(new, dict) and new.keys() == original.keys()
        return same_keys and all(_is_shaped_like(value, new[key]) for key, value in original.items())
    if isinstance(original, list):
        return isinstance(new, list) and all(any(_is_shaped_like(old, item) for old in original) for item in new)
    return type(original) is type(new)
