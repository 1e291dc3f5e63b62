"""LangChain's messages as ours, and back again."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from ..data.frozen import Json, as_text, thaw
from ..data.messages import (
    ImagePart,
    Part,
    ReasoningPart,
    Role,
    TextPart,
    ToolCall,
    ToolResultPart,
)
from ..tools.tool import ToolResult
from .transcripts import Dialect, Transcript

_COPIES_OF_CALLS = ("tool_calls", "function_call")


class _LangChain(Dialect):
    """A block is a block of content, one of our `ToolCall`s, or a whole `ToolMessage`."""

    def split(self, raw: BaseMessage) -> tuple[Role, Sequence[Any]]:
        if isinstance(raw, ToolMessage):
            return "tool", [raw]
        if isinstance(raw, AIMessage):
            return "assistant", [*blocks_of(raw), *map(read_call, raw.tool_calls)]
        return "user", blocks_of(raw)

    def stamp(self, raw: BaseMessage) -> tuple[str | None, int | None]:
        return raw.id, None

    def read_part(self, block: Any) -> Part | None:
        match block:
            case ToolCall():
                return block
            case ToolMessage():
                result = read_result(block)
                return ToolResultPart(block.tool_call_id, block.name or "", result.output, result.is_error)
            case str(text) | {"type": "text", "text": str(text)}:
                return TextPart(text)
            case {"type": "reasoning", "reasoning": str(text)} | {"type": "thinking", "thinking": str(text)}:
                return ReasoningPart(text, block.get("signature"))
            case {"type": "image", "url": str(image)} | {"type": "image", "base64": str(image)}:
                return ImagePart(image, block.get("mime_type"))
            case {"type": "image_url", "image_url": str(image) | {"url": str(image)}}:
                return ImagePart(image)
        return None

    def write_part(self, part: Part, old: Any | None) -> Any:
        kept = old if isinstance(old, dict) else {}
        match part:
            case TextPart():
                return {**kept, "type": "text", "text": part.text} if kept else part.text
            case ReasoningPart():
                kind = kept.get("type", "reasoning")
                sealed = {"signature": part.signature} if part.signature or "signature" in kept else {}
                return {**kept, "type": kind, kind: part.text, **sealed}
            case ImagePart():
                media = {"mime_type": part.media_type} if part.media_type else {}
                return {"type": "image", "url" if ":" in part.image else "base64": part.image, **media}
            case ToolResultPart():
                call = ToolCall(part.tool_call_id, part.tool_name)
                return write_result(call, ToolResult(part.output, part.is_error), old)
        return part

    def join(self, role: Role, blocks: list[Any], old: Any | None) -> Sequence[BaseMessage]:
        results = [block for block in blocks if isinstance(block, ToolMessage)]
        calls = [block for block in blocks if isinstance(block, ToolCall)]
        content = [block for block in blocks if not isinstance(block, ToolMessage | ToolCall)]
        if role == "tool" or (results and not content):
            return [*results, HumanMessage(content_of(content))] if content else results
        if old is None or self.split(old)[0] != role:
            old = AIMessage("") if role == "assistant" else HumanMessage("")
        changes: dict[str, Any] = {}
        if isinstance(old, AIMessage) and calls != (before := [*map(read_call, old.tool_calls)]):
            # Providers keep copies of a call in the content and the extras, and may send those in its place.
            stale = {call.tool_call_id for call in before if call not in calls}
            content = [it for it in content if isinstance(it, str) or it.get("call_id", it.get("id")) not in stale]
            extras = {key: it for key, it in old.additional_kwargs.items() if key not in _COPIES_OF_CALLS}
            changes = {"tool_calls": [*map(write_call, calls)], "additional_kwargs": extras}
        return [*results, old.model_copy(update={"content": content_of(content), **changes})]


DIALECT = _LangChain()


def blocks_of(message: BaseMessage) -> list[Any]:
    """A message's content as a list."""
    return [*filter(None, [message.content])] if isinstance(message.content, str) else message.content


def content_of(blocks: list[Any]) -> str | list[Any]:
    """Blocks as a message's content, which is plain text where it can be."""
    if len(blocks) < 2 and all(isinstance(block, str) for block in blocks):
        return "".join(blocks)
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]


def is_system(message: BaseMessage) -> bool:
    """Whether this is a system message."""
    return isinstance(message, SystemMessage)


def transcript(messages: Iterable[BaseMessage] = ()) -> Transcript:
    """A history, without the system messages at its head: those count as the system prompt."""
    return Transcript(DIALECT, itertools.dropwhile(is_system, messages))


def read_call(call: Any) -> ToolCall:
    """One of LangChain's calls as ours."""
    return ToolCall(call["id"] or "", call["name"], call["args"])


def write_call(call: ToolCall) -> Any:
    """One of our calls as LangChain's."""
    return {"type": "tool_call", "id": call.tool_call_id, "name": call.tool_name, "args": thaw(call.input)}


def read_result(message: ToolMessage) -> ToolResult:
    """What a message says of its call."""
    return ToolResult({"error": message.content}, True) if message.status == "error" else ToolResult(message.content)


def write_result(call: ToolCall, result: ToolResult, old: ToolMessage | None = None) -> ToolMessage:
    """The message that answers a call, with all else that `old` had."""
    old = old or ToolMessage("", tool_call_id=call.tool_call_id, name=call.tool_name)
    output = result.output["error"] if isinstance(result.output, dict) and [*result.output] == ["error"] else None
    content = content_like(old, output if result.is_error and output is not None else result.output)
    status = "error" if result.is_error else "success"
    return old.model_copy(update={"content": content, "status": status, "tool_call_id": call.tool_call_id})


def content_like(old: BaseMessage, output: Json) -> Any:
    """Blocks stay blocks, so that a redactor does not turn an image into text."""
    had_blocks = isinstance(old.content, list) and isinstance(output, list)
    if had_blocks and all(isinstance(it, str) or (isinstance(it, dict) and "type" in it) for it in output):
        return thaw(output)
    return as_text(output)
