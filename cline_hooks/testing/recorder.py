"""Turns a real run into a script."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

from ..data.errors import ModelError
from ..data.events import Event
from ..data.messages import Message, ReasoningPart, ToolResultPart
from ..data.runs import RunResult, Snapshot
from ..hooks.markers import hookimpl
from ..registry.manifest import Manifest
from .script_files import ScriptFile

_NEVER_RAN = {"output": {"error": "The call did not run."}, "isError": True}
_INTERRUPTED = {"text": "(The recorded run was interrupted here.)"}


class Recorder:
    """A plugin that notes the model's turns, and each result as it entered the history: after every redactor.

    Every call gets an output, so that playing the script back never executes a tool.
    """

    name = "--record"
    manifest = Manifest(capabilities=["hooks"])

    def __init__(self, path: Path) -> None:
        self._file = ScriptFile(path)
        self._turns: list[dict[str, Any]] = []
        self._calls: dict[str, dict[str, Any]] = {}
        self._streamed: list[str] | None = None
        """The text so far of the turn that a replay would ask for next, or `None` if it would ask for none."""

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
                "finishReason": finish_reason in ("max-tokens", "content-filter") and finish_reason,
            }
            self._turns.append({key: value for key, value in turn.items() if value})
            self._streamed = [] if self._calls else None
        yield

    @hookimpl
    def on_event(self, event: Event) -> None:
        """Note a result, the model's failure, and how far the run has come."""
        if event.snapshot.parent_agent_id is not None:
            return
        match event:
            case Event(type="message-added", message=Message(content=[ToolResultPart() as result])):
                self._calls[result.tool_call_id].update(output=result.output, isError=result.is_error)
            case Event(type="run-failed", result=RunResult(error=ModelError() as error)):
                if self._streamed is not None or not self._turns:  # Otherwise, the noted reply is what failed.
                    self._turns.append({})
                self._turns[-1]["error"] = str(error) or "The model failed."
                self._streamed = None
            case Event(type="run-started"):
                self._end_interrupted_run()
                self._streamed = []
            case Event(type="turn-started"):
                self._streamed = []
            case Event(type="assistant-text-delta", text=str(text)) if self._streamed is not None:
                self._streamed.append(text)
            case Event(result=RunResult() as ending) if ending.status != "aborted" or ending.stopped_by:
                self._streamed = None  # A replay comes to this end by itself.

    def save(self) -> bool:
        """Write the script, unless the model never answered. Returns whether it did."""
        self._end_interrupted_run()
        if has_answered := any(turn is not _INTERRUPTED for turn in self._turns):
            self._file.write(self._turns)
        return has_answered

    def _end_interrupted_run(self) -> None:
        """Nobody interrupts a replay, so it needs a last turn."""
        if self._streamed is not None:
            self._turns.append({"text": "".join(self._streamed)} if self._streamed else _INTERRUPTED)
            self._streamed = None
