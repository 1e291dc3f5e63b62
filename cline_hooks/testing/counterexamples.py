"""Looks for a script that breaks an invariant: first each phrase in each tool, then what Hypothesis draws."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..data.runs import Usage
from ..providers.scripted import ScriptedCall, Turn
from ..tools.tool import Tool
from . import strategies
from .arguments import least_value
from .bystanders import inputs_with
from .drawing import smallest
from .phrases import phrases_in, phrases_of
from .search import Search
from .stand_ins import workspace_stand_ins
from .trials import closed_script

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_MOST_SPOTS = 3


def find_script(
    search: Search,
    scripts: SearchStrategy[Any] | None,
    phrases: list[str],
    invariant: object,
    breaks: Callable[[list[Turn]], bool],
    examples: int,
) -> tuple[list[Turn], list[list[Turn]]]:
    """The smallest script that `breaks` the invariant, if any does; and those that try each phrase."""
    sweep = []
    if scripts is None:
        tools = workspace_stand_ins() | {tool.name: tool for tool in search.tools}
        own = phrases or phrases_in(invariant)
        # An invariant that names tools is about those.
        chosen = [tool for name, tool in tools.items() if name in own] or list(tools.values())
        texts = [
            text
            for text in dict.fromkeys([*own, *([] if phrases else phrases_of(search.plugins))])
            if text not in tools
        ]
        sweep = list(_sweep(chosen, texts, examples * 2 // 3))
        if script := next(filter(breaks, sweep), None):
            return _fewest_calls(script, breaks), sweep
        scripts, examples = strategies.scripts(*chosen, phrases=texts), examples - len(sweep)
    return smallest(scripts.map(closed_script), breaks, examples, search.effort.seed) or [], sweep


def _sweep(tools: Sequence[Tool], phrases: Sequence[str], most: int) -> Iterator[list[Turn]]:
    """Up to `most` scripts that together have each phrase, as it is, in an input and an output of each tool."""
    for start in range(min(most, len(phrases))):
        calls = [
            ScriptedCall(tool.name, input, output=phrase)
            for phrase in phrases[start::most]
            for tool in tools
            for input in inputs_with(phrase, tool, least_value(tool.input_schema))[:_MOST_SPOTS]
        ]
        if calls:
            yield closed_script([Turn(tool_calls=(call,), usage=Usage(1, 1)) for call in calls])


def _fewest_calls(script: list[Turn], breaks: Callable[[list[Turn]], bool]) -> list[Turn]:
    for place in reversed(range(len(script) - 1)):
        if breaks(shorter := script[:place] + script[place + 1 :]):
            script = shorter
    return script
