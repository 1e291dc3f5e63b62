"""What the three agents have in common, and what each must say for itself."""

from __future__ import annotations

import abc
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

import attrs

from ...data.frozen import Json
from ...gate.limits import HostLimits
from ...tools.tool import ToolResult
from ..wording import text_of

Raw: TypeAlias = Mapping[str, Any]
Moment: TypeAlias = Literal["start", "prompt", "before_tool", "after_tool", "after_batch", "reply", "end"]

LACKS = {
    "before_run.prompt": "The agent lets no hook change the prompt.",
    **dict.fromkeys(
        [
            *("before_model", "before_model.messages", "before_model.tools", "before_model.system_prompt"),
            *("before_model.options", "messageBuilders"),
        ],
        "Plugins see no request to the model. They count no tokens, and check only prompts and tools' output.",
    ),
    **dict.fromkeys(["after_model.message", "hold_stream", "deltas"], "A reply is shown before any hook sees it."),
    **dict.fromkeys(
        ["tools", "completes_run", "commands", "mcp", "skills", "providers", "automationEvents"],
        "A hook can add nothing to the agent. Use the agent's own settings for that.",
    ),
}
PARTLY = {
    "after_model": "It sees only a run's final reply, once that has been shown.",
    "before_tool.result": "The tool does not run, and the model gets the result as a refusal.",
    "on_event": "There are no events for requests, tokens or replies with calls.",
}
NOTES = (
    "An agent that may edit its own settings, or your plugins, can turn the guards off.",
    "A sub-agent's prompt does not pass before_run.",
    "Calls may run in parallel, so a guard cannot see what another call changes after its check.",
    "The agent's schemas are not known here, so it is the agent that checks a rewritten input.",
)


@attrs.frozen(kw_only=True)
class Verdict:
    """What the plugins made of one event, in no agent's words.

    `stop` ends the run, and `refusal` only the call. `question` is why the user is to be asked, and `feedback` why the
    model is to go on. `input` and `result` are set only if they have changed.
    """

    stop: str | None = None
    refusal: str | None = None
    question: str | None = None
    feedback: str | None = None
    input: Json = None
    result: ToolResult | None = None
    context: str = ""

    @property
    def replacement(self) -> str | None:
        """The `result` as text, which is never blank: an agent would ignore that."""
        return None if self.result is None else text_of(self.result).strip() or "(no output)"


class Agent(abc.ABC):
    """One agent's hook protocol."""

    limits: ClassVar[HostLimits]
    settings_file: ClassVar[str]
    """Under the project or the home folder."""
    local_file: ClassVar[str | None] = None
    """More settings in a project, which are only read."""
    folder_variable: ClassVar[str]
    """The environment variable that moves the user's own settings."""
    events: ClassVar[Mapping[str, Moment]] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "Stop": "reply",
        "SessionEnd": "end",
    }
    steps: ClassVar[tuple[str, ...]]
    """What the user must do after an install."""
    reply_field: ClassVar[str] = "last_assistant_message"
    repeats_prompt: ClassVar[bool] = False
    """Whether a plugin's feedback on a final reply comes back as a prompt."""
    takes_context_before_tool: ClassVar[bool] = True

    def user_settings(self) -> Path:
        """The settings file that holds in every project."""
        moved = os.environ.get(self.folder_variable)
        return Path(moved, Path(self.settings_file).name) if moved else Path.home() / self.settings_file

    def entry(self, command: str, seconds: int, *, strict: bool) -> dict[str, Any]:
        """A hook in the settings file. If a `strict` one fails, the agent must not go on."""
        return {"type": "command", "command": command, "timeout": seconds} | ({"onFailure": "block"} if strict else {})

    def turned_off(self, settings: Raw) -> str | None:
        """The setting, if there is one, that keeps all hooks from running."""
        return None

    def can_deliver(self, event: Raw, result: ToolResult) -> bool:
        """Whether the agent can show its model `result` in place of this event's output."""
        return True

    @abc.abstractmethod
    def read_result(self, event: Raw) -> ToolResult:
        """The output in an event after a tool."""

    @abc.abstractmethod
    def write(self, moment: Moment, event: Raw, verdict: Verdict) -> dict[str, Any]:
        """The answer to an event."""


def specific(event: Raw, verdict: Verdict, **fields: Any) -> dict[str, Any]:
    """The part of an answer that belongs to its event: the verdict's context, and those `fields` that are set."""
    fields["additionalContext"] = verdict.context or None
    given = {name: value for name, value in fields.items() if value is not None}
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **given}} if given else {}


def block(reason: str | None) -> dict[str, Any]:
    """If there is a reason: refuse a prompt, or at a final reply, keep the model working."""
    return {} if reason is None else {"decision": "block", "reason": reason}


def halt(reason: str | None) -> dict[str, Any]:
    """If there is a reason, end the agent's turn."""
    return {} if reason is None else {"continue": False, "stopReason": reason}
