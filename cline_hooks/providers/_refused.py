"""Parts of a history that a server has refused, and that the conversation can go on without.

They stay in the history, so each would otherwise fail every later request. They are remembered by their hashes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Set

import attrs

from .._util.images import split_images
from .._util.log import log
from ..data.messages import Part, ReasoningPart, ToolResultPart
from ._api import Refusal
from ._turns import Turn

_REASONING = re.compile(
    r"""thinking\W* block|signature|encrypted|extra_content|reasoning(_content|_details|\\?['"`])""", re.IGNORECASE
)
_IMAGES = re.compile(r"image|vision|multi-?modal|content.{0,2} must be a string", re.IGNORECASE)
_PLACE = re.compile(r"messages\.(\d+)\.content")
_TOO_LARGE = 413
_NO_IMAGES = "The images are left out, because the model's server refused them."


def blame(turns: list[Turn], refusal: Refusal) -> set[int]:
    """The parts to leave out of the next attempt: none, unless the refusal speaks of reasoning or of images."""
    # Claude's reasoning is bound to all that precedes it, so what follows a stale block is stale too.
    start = int(place[1]) if (place := _PLACE.search(refusal.words)) else 0
    if _REASONING.search(refusal.words):
        # A gateway may number the messages in its own way.
        return _keys(turns[start:], ReasoningPart) or _keys(turns, ReasoningPart)
    if refusal.status == _TOO_LARGE or _IMAGES.search(refusal.words):
        found = _keys(turns[start : start + 1], ToolResultPart) if place else set()
        if found := found or _keys(turns, ToolResultPart):
            log.warning("The model's server refused a tool's image (HTTP %d). Asking without it.", refusal.status)
        return found
    return set()


def without(turns: list[Turn], refused: Set[int]) -> list[Turn]:
    """`turns` without the refused reasoning, and with a note in place of the refused images."""
    return [Turn(role, list(_kept(parts, refused))) for role, parts in turns] if refused else turns


def _kept(parts: list[Part], refused: Set[int]) -> Iterator[Part]:
    for part in parts:
        if _key(part) not in refused:
            yield part
        elif isinstance(part, ToolResultPart):
            yield attrs.evolve(part, output=[split_images(part.output)[0], _NO_IMAGES])


def _keys(turns: list[Turn], kind: type[Part]) -> set[int]:
    parts = [part for turn in turns for part in turn.parts if isinstance(part, kind)]
    return {key for key in map(_key, parts) if key is not None}


def _key(part: Part) -> int | None:
    if isinstance(part, ToolResultPart) and (images := split_images(part.output)[1]):
        return hash(tuple(images))
    return hash(part) if isinstance(part, ReasoningPart) else None
