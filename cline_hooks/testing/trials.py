"""One scripted run, and the model that plays it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import attrs

from ..data.events import Event
from ..data.messages import ToolCall
from ..data.runs import RunResult, RunStatus
from ..data.wire import to_wire
from ..providers.model import ModelRequest
from ..providers.scripted import Script, ScriptedModel, Turn, read_turns
from ..registry.manifest import ANY_PROVIDER


@attrs.frozen
class Trial:
    """What happened in one scripted run.

    `executed` has each call that reached its tool, or its stand-in, with the input that the tool got. `plugins` has
    the live plugin objects by name, in the order that they ran.
    """

    result: RunResult
    executed: tuple[ToolCall, ...]
    requests: tuple[ModelRequest, ...] = attrs.field(repr=False)
    events: tuple[Event, ...] = attrs.field(repr=False)
    plugins: Mapping[str, Any] = attrs.field(repr=lambda plugins: repr(list(plugins)))

    @property
    def status(self) -> RunStatus:
        """How the run ended."""
        return self.result.status

    @property
    def sent(self) -> str:
        """Every request to the model as JSON text, to search for what must not be there."""
        return json.dumps(to_wire(self.requests), ensure_ascii=False)


def closed_script(script: Script) -> list[Turn]:
    """The script's turns, with a last reply added if it ends on tool calls."""
    turns = read_turns(script)
    return turns if turns and not turns[-1].tool_calls else [*turns, Turn(text=("Done.",))]


class Stage(ScriptedModel):
    """The model of a harness, which plays one script after another."""

    provider_id = model_id = ANY_PROVIDER

    def play(self, turns: list[Turn]) -> None:
        """Start on another script."""
        super().__init__(turns)
