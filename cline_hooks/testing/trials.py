"""One scripted run, and the model that plays it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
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


class Watched(Mapping[str, Any]):
    """A trial's plugins. It notes the names of those that a check has `read`, and whether it `was_used` at all."""

    def __init__(self, plugins: Mapping[str, Any]) -> None:
        self._plugins = plugins
        self.read: set[str] = set()
        self.was_used = False

    def __getitem__(self, name: str) -> Any:
        self.was_used = True
        self.read.add(name)
        return self._plugins[name]

    def __iter__(self) -> Iterator[str]:
        self.was_used = True
        return iter(self._plugins)

    def __len__(self) -> int:
        return len(self._plugins)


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
