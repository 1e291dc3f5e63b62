"""Gemini CLI's hook protocol."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ...gate.limits import HostLimits
from ...tools.tool import ToolResult
from .agent import LACKS, NOTES, PARTLY, Agent, Moment, Raw, Verdict, block, halt, specific


class Gemini(Agent):
    """Its hooks around the model are left unused: they show text alone, with no calls and no results."""

    limits = HostLimits(
        "Gemini CLI",
        lacks=LACKS,
        partly=PARTLY
        | {
            "after_tool.result": "The model is shown a changed output as an error.",
            "approval": "Under `gemini -p` there is nobody to ask, so it quits before the call, without a word.",
        },
        notes=(
            *NOTES,
            "Files named with @ in a prompt pass no tool hook.",
            "An untrusted folder, `gemini --skip-trust` and the setting hooksConfig.enabled turn hooks off.",
        ),
        tools=(
            *("glob", "grep_search", "invoke_agent", "list_directory", "read_file", "replace", "run_shell_command"),
            *("web_fetch", "write_file"),
        ),
    )
    settings_file = ".gemini/settings.json"
    folder_variable = "GEMINI_CLI_HOME"
    events: ClassVar[Mapping[str, Moment]] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "AfterAgent": "reply",
        "SessionEnd": "end",
    }
    steps = ("Start a new session in the project's own folder, and trust that folder when Gemini CLI asks.",)
    reply_field = "prompt_response"
    repeats_prompt = True
    takes_context_before_tool = False

    def user_settings(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home(), self.settings_file)

    def entry(self, command: str, seconds: int, *, strict: bool) -> dict[str, Any]:
        return {"name": "cline-hooks", "type": "command", "command": command, "timeout": seconds * 1000}

    def turned_off(self, settings: Raw) -> str | None:
        match settings:
            case {"hooksConfig": {"enabled": False}}:
                return "hooksConfig.enabled"
            case {"hooksConfig": {"disabled": list(names)}} if "cline-hooks" in names:
                return "hooksConfig.disabled"
        return None

    def read_result(self, event: Raw) -> ToolResult:
        match event.get("tool_response"):
            case {"error": {"message": message}, **rest}:
                return ToolResult({"error": message, "output": rest.get("llmContent")}, is_error=True)
            case {"llmContent": output} | output:
                return ToolResult(output)

    def write(self, moment: Moment, event: Raw, verdict: Verdict) -> dict[str, Any]:
        answer = halt(verdict.stop) | specific(event, verdict, tool_input=verdict.input)
        match moment:
            case "before_tool" if reason := verdict.stop or verdict.refusal:
                return answer | {"decision": "deny", "reason": reason}
            case "before_tool" if verdict.question:
                return answer | {"decision": "ask", "reason": verdict.question, "systemMessage": verdict.question}
            case "after_tool":
                return answer | block(verdict.replacement)
        return answer | block(verdict.feedback)
