"""Other spellings of a name, and what a misspelt one was meant to be."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known word that `word` most likely misspells, ignoring case and separators."""
    folded = {fold(name): name for name in known}
    matches = difflib.get_close_matches(fold(word), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def fold(word: str) -> str:
    """`word` without case or separators, so that `beforeTool` equals `before_tool`."""
    return word.lower().replace("_", "").replace("-", "").replace(" ", "")


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the likely spelling of `word`, or else all the choices."""
    choices = list(known)
    if match := closest(str(word), choices):
        return f'Did you mean "{match}"?'
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."


def camel(name: str) -> str:
    """`tool_call_id` as `toolCallId`."""
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
