"""A host's messages as ours, and back again with everything that our format has no place for."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from ..data.messages import Message, Part, Role, ToolCall, ToolResultPart


class Dialect(abc.ABC):
    """How one host spells a message: as a role and some blocks, each of which may be one of our parts."""

    @abc.abstractmethod
    def split(self, raw: Any) -> tuple[Role, Sequence[Any]]:
        """A message's role and its blocks."""

    @abc.abstractmethod
    def read_part(self, block: Any) -> Part | None:
        """The part that `block` stands for, or `None` if we have no such part."""

    @abc.abstractmethod
    def write_part(self, part: Part, old: Any | None) -> Any:
        """The block for a part that is new, or that has changed since it was read from the block `old`."""

    @abc.abstractmethod
    def join(self, role: Role, blocks: list[Any], old: Any | None) -> Sequence[Any]:
        """The host's messages for one of ours that is new, or that has changed since it was read from `old`."""

    def stamp(self, raw: Any) -> tuple[str | None, int | None]:
        """A message's id and its time, if the host keeps them."""
        return None, None


@attrs.frozen
class _Original:
    """A message as it came, beside our reading of it."""

    raw: Any
    blocks: list[tuple[Any, Part | None]]
    message: Message


class Transcript:
    """The host's `raws`, read as `messages`. Only what a plugin has changed is ever converted back."""

    def __init__(self, dialect: Dialect, raws: Iterable[Any] = (), earlier: Sequence[_Original] = ()) -> None:
        self._dialect = dialect
        self._originals = [*earlier, *(self._read(raw, place) for place, raw in enumerate(raws, len(earlier)))]
        self.messages = tuple(original.message for original in self._originals)

    def grown(self, keep: int, raws: Iterable[Any]) -> Transcript:
        """The transcript of the first `keep` of these messages, and then `raws`."""
        return Transcript(self._dialect, raws, self._originals[:keep])

    def write(self, messages: Sequence[Message]) -> list[Any]:
        """What plugins made of these messages, in the host's form."""
        by_id = {original.message.id: original for original in self._originals}
        by_part = {_mark(part): original for original in self._originals for part in original.message.content}
        traced = [
            by_id.get(message.id) or next(filter(None, (by_part.get(_mark(part)) for part in message.content)), None)
            for message in messages
        ]
        if len(messages) == len(self._originals):
            # A message that was built anew, in the place of one that is gone, is an edit of it.
            taken = set(map(id, traced))
            traced = [
                found or (old if id(old) not in taken and old.message.role == new.role else None)
                for found, old, new in zip(traced, self._originals, messages, strict=True)
            ]
        return [raw for pair in zip(messages, traced, strict=True) for raw in self._write_message(*pair)]

    def _read(self, raw: Any, place: int) -> _Original:
        role, content = self._dialect.split(raw)
        blocks = [(block, self._dialect.read_part(block)) for block in content]
        parts = tuple(part for _, part in blocks if part is not None)
        # Many hosts give results the user's role.
        is_results = parts and all(isinstance(part, ToolResultPart) for part in parts)
        # The id is how an edited message is traced back, so each needs one.
        id, created_at = self._dialect.stamp(raw)
        return _Original(
            raw, blocks, Message("tool" if is_results else role, parts, id or f"message-{place}", created_at)
        )

    def _write_message(self, message: Message, original: _Original | None) -> Sequence[Any]:
        if original is not None and message == original.message:
            return [original.raw]
        blocks = original.blocks if original else []
        content = list(self._write_parts(message.content, blocks))
        for position, (block, part) in enumerate(blocks):
            if part is None:
                content.insert(position, block)
        return self._dialect.join(message.role, content, original and original.raw)

    def _write_parts(self, parts: Sequence[Part], blocks: list[tuple[Any, Part | None]]) -> Iterator[Any]:
        marked = {_mark(part): (block, part) for block, part in blocks if part is not None}
        kept = set(map(_mark, parts))
        replaced = [(block, old) for block, old in blocks if old is not None and _mark(old) not in kept]
        for part in parts:
            found = marked.get(_mark(part))
            if (
                found is None
                and (place := next((n for n, (_, old) in enumerate(replaced) if old.type == part.type), -1)) >= 0
            ):
                found = replaced.pop(place)
            block, old = found or (None, None)
            yield block if old == part else self._dialect.write_part(part, block)


def _mark(part: Part) -> object:
    """What tells a part from all others, through an edit if it belongs to a call."""
    return (part.type, part.tool_call_id) if isinstance(part, ToolCall | ToolResultPart) else id(part)
