"""How Cline spells messages: in one way for hooks, and in another for builders."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from ...data.frozen import thaw
from ...data.messages import ImagePart, Message, Part, ReasoningPart, Role, TextPart, ToolCall, ToolResultPart
from ..transcripts import Dialect, Transcript

Raw: TypeAlias = dict[str, Any]
_Blocks: TypeAlias = Mapping[str, tuple[type[Part], Mapping[str, str]]]


@attrs.frozen
class _Cline(Dialect):
    blocks: _Blocks
    """For each type of block: our class, and the block's key for each of its fields."""
    role_of_results: Role

    def split(self, raw: Raw) -> tuple[Role, Sequence[Raw]]:
        content = raw["content"]
        return raw["role"], [{"type": "text", "text": content}] if isinstance(content, str) else content

    def stamp(self, raw: Raw) -> tuple[str | None, int | None]:
        return raw.get("id"), raw.get("createdAt")

    def read_part(self, block: Raw) -> Any:
        if block["type"] not in self.blocks:
            return None
        cls, keys = self.blocks[block["type"]]
        fields = {name: block.get(key) for name, key in keys.items()}
        if "is_error" in fields:
            fields["is_error"] = bool(fields["is_error"])
        build: Any = cls
        return build(**fields)

    def write_part(self, part: Part, old: Raw | None) -> Raw:
        block = old or {"type": next(kind for kind, (cls, _) in self.blocks.items() if isinstance(part, cls))}
        _, keys = self.blocks[block["type"]]
        written = block | {key: thaw(getattr(part, name)) for name, key in keys.items()}
        if block["type"] == "tool_result" and not isinstance(written["content"], str | list):
            written["content"] = json.dumps(written["content"], ensure_ascii=False)
        return {key: value for key, value in written.items() if value is not None or key not in keys.values()}

    def join(self, role: Role, blocks: list[Raw], old: Raw | None) -> Sequence[Raw]:
        return [(old or {}) | {"role": self.role_of_results if role == "tool" else role, "content": blocks}]


# An attached file counts as text, so that a redactor sees it.
_TEXTS: _Blocks = {"text": (TextPart, {"text": "text"}), "file": (TextPart, {"text": "content"})}
_CALL = {"tool_call_id": "toolCallId", "tool_name": "toolName"}
_FOR_HOOKS: _Blocks = {
    **_TEXTS,
    "reasoning": (ReasoningPart, {"text": "text"}),
    "image": (ImagePart, {"image": "image", "media_type": "mediaType"}),
    "tool-call": (ToolCall, {**_CALL, "input": "input"}),
    "tool-result": (ToolResultPart, {**_CALL, "output": "output", "is_error": "isError"}),
}
_FOR_BUILDERS: _Blocks = {
    **_TEXTS,
    "thinking": (ReasoningPart, {"text": "thinking", "signature": "signature"}),
    "image": (ImagePart, {"image": "data", "media_type": "mediaType"}),
    "tool_use": (ToolCall, {"tool_call_id": "id", "tool_name": "name", "input": "input"}),
    "tool_result": (
        ToolResultPart,
        {"tool_call_id": "tool_use_id", "tool_name": "name", "output": "content", "is_error": "is_error"},
    ),
}
HOOKS, BUILDERS = _Cline(_FOR_HOOKS, "tool"), _Cline(_FOR_BUILDERS, "user")


def read_message(raw: Raw) -> Message:
    """A message that a hook is given, and cannot change."""
    return Transcript(HOOKS, [raw]).messages[0]
