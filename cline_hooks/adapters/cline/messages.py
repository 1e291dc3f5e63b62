"""Cline's messages as ours, and back again with everything that we do not model."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from ...data.frozen import thaw
from ...data.messages import ImagePart, Message, Part, ReasoningPart, TextPart, ToolCall, ToolResultPart

Raw: TypeAlias = dict[str, Any]
Dialect: TypeAlias = Mapping[str, tuple[type[Part], Mapping[str, str]]]
"""For each type of block: our class, and the block's key for each of its fields."""

# An attached file counts as text, so that a redactor sees it.
_TEXTS: Dialect = {"text": (TextPart, {"text": "text"}), "file": (TextPart, {"text": "content"})}
_CALL = {"tool_call_id": "toolCallId", "tool_name": "toolName"}
HOOKS: Dialect = {
    **_TEXTS,
    "reasoning": (ReasoningPart, {"text": "text"}),
    "image": (ImagePart, {"image": "image", "media_type": "mediaType"}),
    "tool-call": (ToolCall, {**_CALL, "input": "input"}),
    "tool-result": (ToolResultPart, {**_CALL, "output": "output", "is_error": "isError"}),
}
BUILDERS: Dialect = {
    **_TEXTS,
    "thinking": (ReasoningPart, {"text": "thinking", "signature": "signature"}),
    "image": (ImagePart, {"image": "data", "media_type": "mediaType"}),
    "tool_use": (ToolCall, {"tool_call_id": "id", "tool_name": "name", "input": "input"}),
    "tool_result": (
        ToolResultPart,
        {"tool_call_id": "tool_use_id", "tool_name": "name", "output": "content", "is_error": "is_error"},
    ),
}


def read_part(block: Raw, dialect: Dialect = HOOKS) -> Any:
    """The part that `block` stands for, or `None` if we have no such part."""
    if block["type"] not in dialect:
        return None
    cls, keys = dialect[block["type"]]
    fields = {name: block.get(key) for name, key in keys.items()}
    if "is_error" in fields:
        fields["is_error"] = bool(fields["is_error"])
    build: Any = cls
    return build(**fields)


def read_message(raw: Raw) -> Message:
    """A message that a hook is given, and cannot change."""
    return _Original.read(raw, HOOKS, 0).message


@attrs.frozen
class _Original:
    """A message as it came, beside our reading of it."""

    raw: Raw
    blocks: list[tuple[Raw, Part | None]]
    message: Message

    @classmethod
    def read(cls, raw: Raw, dialect: Dialect, position: int) -> _Original:
        content = [{"type": "text", "text": raw["content"]}] if isinstance(raw["content"], str) else raw["content"]
        blocks = [(block, read_part(block, dialect)) for block in content]
        parts = tuple(part for _, part in blocks if part is not None)
        # Builders get results in the user's role.
        is_results = parts and all(isinstance(part, ToolResultPart) for part in parts)
        # The id is how an edited message is traced back, so each needs one.
        identity = raw.get("id") or f"message-{position}"
        return cls(raw, blocks, Message("tool" if is_results else raw["role"], parts, identity, raw.get("createdAt")))


class Transcript:
    """One list of messages, which the shim sends only as it grows."""

    def __init__(self, dialect: Dialect, originals: Sequence[_Original] = ()) -> None:
        self._dialect = dialect
        self._originals = originals
        self.messages = tuple(original.message for original in originals)

    def grown(self, growth: Raw) -> Transcript:
        """The transcript with `growth["keep"]` of these messages, then those in `growth["add"]`."""
        keep = growth["keep"]
        added = (_Original.read(raw, self._dialect, position) for position, raw in enumerate(growth["add"], keep))
        return Transcript(self._dialect, [*self._originals[:keep], *added])

    def write(self, messages: Sequence[Message]) -> list[Raw]:
        """What plugins made of these messages, in Cline's form."""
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
        return [self._write_message(*pair) for pair in zip(messages, traced, strict=True)]

    def _write_message(self, message: Message, original: _Original | None) -> Raw:
        if original is not None and message == original.message:
            return original.raw
        role = "user" if message.role == "tool" and self._dialect is BUILDERS else message.role
        blocks = original.blocks if original else []
        content = list(self._write_parts(message.content, blocks))
        for position, (block, part) in enumerate(blocks):
            if part is None:
                content.insert(position, block)
        return (original.raw if original else {}) | {"role": role, "content": content}

    def _write_parts(self, parts: Sequence[Part], blocks: list[tuple[Raw, Part | None]]) -> Iterator[Raw]:
        marked = {_mark(part): block for block, part in blocks if part is not None}
        kept = set(map(_mark, parts))
        replaced = [(block, old) for block, old in blocks if old is not None and _mark(old) not in kept]
        for part in parts:
            block = marked.get(_mark(part))
            if block is None and (match := next((pair for pair in replaced if pair[1].type == part.type), None)):
                replaced.remove(match)
                block = match[0]
            yield self._write_part(part, block)

    def _write_part(self, part: Part, block: Raw | None) -> Raw:
        if block is None:
            block = {"type": next(kind for kind, (cls, _) in self._dialect.items() if isinstance(part, cls))}
        elif read_part(block, self._dialect) == part:
            return block
        _, keys = self._dialect[block["type"]]
        written = block | {key: thaw(getattr(part, name)) for name, key in keys.items()}
        if block["type"] == "tool_result" and not isinstance(written["content"], str | list):
            written["content"] = json.dumps(written["content"], ensure_ascii=False)
        return {key: value for key, value in written.items() if value is not None or key not in keys.values()}


def _mark(part: Part) -> object:
    """What tells a part from all others, through an edit if it belongs to a call."""
    return (part.type, part.tool_call_id) if isinstance(part, ToolCall | ToolResultPart) else id(part)
