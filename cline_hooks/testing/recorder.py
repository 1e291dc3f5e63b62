"""Turns a real run into a script."""

from __future__ import annotations

import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

from ..data.errors import ConfigError, ModelError
from ..data.events import Event
from ..data.files import write_text
from ..data.messages import Message, ReasoningPart, ToolResultPart
from ..data.runs import RunResult, Snapshot
from ..hooks.specs import hookimpl
from ..registry.manifest import Manifest

_NEVER_RAN = {"output": {"error": "The call did not run."}, "isError": True}


class Recorder:
    """A plugin that notes the model's turns, and each result as it entered the history: after every redactor.

    Every call gets an output, so that playing the script back never executes a tool.
    """

    name = "--record"
    manifest = Manifest(capabilities=["hooks"])

    def __init__(self, path: Path) -> None:
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise ConfigError(f"Cannot record to {path}. Name a file in a folder that exists.")
        self._path = path
        self._turns: list[dict[str, Any]] = []
        self._calls: dict[str, dict[str, Any]] = {}

    # The outermost wrapper, so that a reply which a plugin stops is recorded, and is stopped again on replay.
    @hookimpl(wrapper=True, tryfirst=True)
    def after_model(
        self, snapshot: Snapshot, assistant_message: Message, finish_reason: str
    ) -> Generator[None, Any, None]:
        """Note a turn."""
        if snapshot.parent_agent_id is None:
            self._calls = {
                call.tool_call_id: {"id": call.tool_call_id, "name": call.tool_name, "input": call.input, **_NEVER_RAN}
                for call in assistant_message.tool_calls
            }
            turn = {
                "reasoning": [part.text for part in assistant_message.content if isinstance(part, ReasoningPart)],
                "text": assistant_message.text,
                "toolCalls": list(self._calls.values()),
                "finishReason": finish_reason not in ("stop", "tool-calls") and finish_reason,
            }
            self._turns.append({key: value for key, value in turn.items() if value})
        yield

    @hookimpl
    def on_event(self, event: Event) -> None:
        """Note a result, or the model's failure."""
        if event.snapshot.parent_agent_id is not None:
            return
        match event:
            case Event(type="message-added", message=Message(content=[ToolResultPart() as result])):
                self._calls[result.tool_call_id].update(output=result.output, isError=result.is_error)
            case Event(type="run-failed", result=RunResult(error=ModelError() as error)):
                self._turns.append({"error": str(error)})

    def save(self) -> bool:
        """Write the script, unless the model never answered. Returns whether it did."""
        if self._turns:
            text = json.dumps(self._turns, indent=2, ensure_ascii=False)
            # A lone surrogate has no UTF-8 form, but its backslash form is valid JSON.
            write_text(self._path, text.encode(errors="backslashreplace").decode() + "\n")
        return bool(self._turns)
