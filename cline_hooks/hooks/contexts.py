"""The `<hook_context>` blocks that carry plugins' notes to the model."""

from __future__ import annotations

import re

from ..data.messages import ToolCall
from .answers import AfterModelResult, AfterToolResult, Answer, BeforeModelResult, BeforeRunResult, BeforeToolResult

_SOURCES: dict[type, str] = {
    BeforeRunResult: "RunStart",
    BeforeModelResult: "PreModel",
    AfterModelResult: "PostModel",
    BeforeToolResult: "PreToolUse",
    AfterToolResult: "PostToolUse",
}
_ATTRIBUTE_ESCAPES = str.maketrans({"_": "__", '"': "_q_", "<": "_lt_", ">": "_gt_"})
_OWN_TAG = re.compile("<(/?)hook_context", re.IGNORECASE)


def opening_tag(cls: type[Answer], tool_call: ToolCall | None) -> str:
    """How the blocks from one kind of answer, about one call, begin."""
    tag = f'<hook_context source="{_SOURCES[cls]}"'
    if tool_call is not None:
        tag += f' tool_name="{tool_call.tool_name.translate(_ATTRIBUTE_ESCAPES)}"'
        tag += f' tool_call_id="{tool_call.tool_call_id.translate(_ATTRIBUTE_ESCAPES)}"'
    return f"{tag}>"


def render_contexts(answer: Answer | None, tool_call: ToolCall | None = None) -> str:
    """Render a combined answer's `contexts` as text for a user message; `""` if there are none.

    Pass the `tool_call` for a tool hook's answer. Neither it nor the text can forge or close a block.
    """
    if answer is None or not answer.contexts:
        return ""
    opening = opening_tag(type(answer), tool_call)
    texts = (_OWN_TAG.sub(r"<\\\1hook_context", text.strip()) for text in answer.contexts)
    return "\n\n".join(f"{opening}\n{text}\n</hook_context>" for text in texts)
