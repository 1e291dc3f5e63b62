"""Codex CLI's hook protocol."""

from __future__ import annotations

from typing import Any

from ...gate.limits import HostLimits
from ...tools.tool import ToolResult
from .agent import LACKS, NOTES, PARTLY, Agent, Moment, Raw, Verdict, block, halt, specific


class Codex(Agent):
    """It never gets a stop at a tool, where one would void a refusal."""

    limits = HostLimits(
        "Codex",
        lacks=LACKS | {"approval": "Codex lets no hook ask you, so a call that needs approval is refused."},
        partly=PARTLY
        | dict.fromkeys(
            ["after_tool", "after_tool.result"],
            "No hook sees the output of a command that is still running, of a failed patch or of a failed MCP call.",
        )
        | {"stop": "A hook cannot end the turn, so every later call is refused until your next prompt."},
        notes=(
            *NOTES,
            "What the model types into a program that it has started, such as `sh`, passes no hook.",
            "The hosted web search passes no hook.",
            "The setting features.hooks = false, in a config.toml, turns all hooks off.",
            "`codex exec` says that a hook has refused a prompt or stopped the run, but does not print the reason.",
        ),
        tools=("Bash", "apply_patch", "spawn_agent", "view_image"),
    )
    settings_file = ".codex/hooks.json"
    folder_variable = "CODEX_HOME"
    steps = (
        "Start Codex, trust the project, and approve each new hook under /hooks. Until then Codex skips them, and does "
        "not say so. Approve them again after each install that changes them.",
    )

    def read_result(self, event: Raw) -> ToolResult:
        output = event.get("tool_response")
        return ToolResult(output, isinstance(output, dict) and output.get("isError") is True)

    def write(self, moment: Moment, event: Raw, verdict: Verdict) -> dict[str, Any]:
        match moment:
            case "before_tool" if reason := verdict.stop or verdict.refusal:
                return specific(event, verdict, permissionDecision="deny", permissionDecisionReason=reason)
            case "before_tool":  # A rewrite needs an `allow`, which here waives no question.
                allow = None if verdict.input is None else "allow"
                return specific(event, verdict, permissionDecision=allow, updatedInput=verdict.input)
            case "after_tool":
                return block(verdict.replacement) | specific(event, verdict)
            case "prompt":
                return block(verdict.stop) | specific(event, verdict)
        return halt(verdict.stop) | block(verdict.feedback)
