"""The messages, results, requests and events of Strands as ours, and back again."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..data.errors import WireError
from ..data.events import Event
from ..data.frozen import Json, as_text, freeze, thaw
from ..data.messages import FinishReason, ImagePart, Part, ReasoningPart, Role, TextPart, ToolCall, ToolResultPart
from ..data.runs import Snapshot, Usage
from ..tools.tool import Tool, ToolResult
from .transcripts import Dialect, Transcript
from .wording import text_of

FINISH_REASONS: Mapping[str, FinishReason] = {
    "tool_use": "tool-calls",
    "max_tokens": "max-tokens",
    "model_context_window_exceeded": "max-tokens",
    "content_filtered": "content-filter",
    "guardrail_intervened": "content-filter",
    "refusal": "content-filter",
    "cancelled": "aborted",
}


class _Strands(Dialect):
    """Reads one conversation in order, since a result names only the id of its call."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def split(self, raw: Any) -> tuple[Role, Sequence[Any]]:
        return raw["role"], raw["content"]

    def stamp(self, raw: Any) -> tuple[str | None, int | None]:
        return raw.get("tracking_id"), None

    def read_part(self, block: Any) -> Part | None:
        match block:
            case {"text": str(text)} | {"injected": {"text": text}} | {"guardContent": {"text": {"text": text}}}:
                return TextPart(text)
            case {"citationsContent": {"content": pieces}}:
                return TextPart("".join(piece.get("text", "") for piece in pieces))
            case {"reasoningContent": {"reasoningText": thought}}:
                return ReasoningPart(thought.get("text", ""), thought.get("signature"))
            case {"image": {"format": kind, "source": {"bytes": bytes(data)}}}:
                return ImagePart(base64.b64encode(data).decode(), f"image/{kind}")
            case {"toolUse": use}:
                self._names[use["toolUseId"]] = use["name"]
                return ToolCall(use["toolUseId"], use["name"], use["input"])
            case {"toolResult": {"toolUseId": id} as raw}:
                result = read_result(raw)
                return ToolResultPart(id, self._names.get(id, ""), result.output, result.is_error)
        return None

    def write_part(self, part: Part, old: Any | None) -> Any:
        old = old or {}
        match part:
            case TextPart(text) if "injected" in old:
                return _put(old, "injected", text=text)
            case TextPart(text) if "guardContent" in old:
                return _put(old, "guardContent", text={**old["guardContent"]["text"], "text": text})
            case TextPart(text) if "citationsContent" in old:
                return _put(old, "citationsContent", content=[{"text": text}])
            case TextPart(text):
                return {**old, "text": text}
            case ReasoningPart(text, signature):
                seal = {"signature": signature} if signature else {}
                return _put(old, "reasoningContent", reasoningText={"text": text, **seal})
            case ImagePart(image, media_type):
                if "://" in image:
                    raise WireError("Strands takes no image by its URL. Give the ImagePart base64 data.")
                kind = (media_type or "png").removeprefix("image/")
                return _put(old, "image", format=kind, source={"bytes": base64.b64decode(image)})
            case ToolCall(id, name, input):
                return _put(old, "toolUse", toolUseId=id, name=name, input=thaw(input))
            case ToolResultPart(id, _, output, is_error):
                return {"toolResult": write_result(id, ToolResult(output, is_error), old.get("toolResult"))}

    def join(self, role: Role, blocks: list[Any], old: Any | None) -> Sequence[Any]:
        return [{**(old or {}), "role": "assistant" if role == "assistant" else "user", "content": blocks}]


def _put(block: Any, kind: str, **fields: object) -> Any:
    return {**block, kind: {**block.get(kind, {}), **fields}}


def read(raws: Iterable[Any] = ()) -> Transcript:
    """The transcript of some of Strands' messages, with one of ours for each result. `alternating` joins those."""
    return Transcript(_Strands(), (piece for raw in raws for piece in _pieces(raw)))


def _pieces(raw: Any) -> Iterator[Any]:
    groups: list[list[Any]] = [[]]
    for block in raw["content"]:
        is_apart = groups[-1] and ("toolResult" in block or "toolResult" in groups[-1][0])
        if is_apart and raw["role"] == "user" and "cachePoint" not in block:
            groups.append([])
        groups[-1].append(block)
    yield {**raw, "content": groups[0]}
    for group in groups[1:]:
        yield {"role": raw["role"], "content": group}


def alternating(raws: Iterable[Any]) -> list[Any]:
    """Join neighbours of one role, such as results and a note, since some providers insist on turns."""
    joined: list[Any] = []
    for raw in raws:
        if joined and joined[-1]["role"] == raw["role"]:
            joined[-1] = {**joined[-1], "content": [*joined[-1]["content"], *raw["content"]]}
        else:
            joined.append(raw)
    return joined


def _read_content(content: Sequence[Any]) -> list[Json]:
    """A value for each block. One that is not JSON gets a label, which a plugin keeps or drops in its place."""
    values = []
    for place, block in enumerate(content, 1):
        try:
            values.append(freeze(block.get("text", block.get("json", block))))
        except WireError:
            label = f"[Block {place} of this result: {', '.join(block)}]"
            values.append(json.dumps(block["json"], default=str) if "json" in block else label)
    return values


def read_result(raw: Any) -> ToolResult:
    """A tool's result. Its output is the value of its only block, or else a list of them."""
    values, is_error = _read_content(raw["content"]), raw.get("status") == "error"
    output = values[0] if len(values) == 1 else values
    return ToolResult({"error": output} if is_error and isinstance(output, str) else output, is_error)


def write_result(id: str, result: ToolResult, old: Any | None = None) -> Any:
    """The result of the call `id`, with each block of `old` whose value is still in the output."""
    blocks = old["content"] if old else []
    known = dict(zip(map(as_text, _read_content(blocks)), blocks, strict=True))
    is_several = len(blocks) > 1 and isinstance(result.output, list) and result.output
    texts = map(as_text, result.output) if is_several else [text_of(result)]
    content = [known.get(text, {"text": text}) for text in texts]
    return {**(old or {}), "toolUseId": id, "status": "error" if result.is_error else "success", "content": content}


def read_spec(spec: Any) -> tuple[str, str, Json]:
    """A tool's name, description and schema."""
    return spec["name"], spec.get("description", ""), spec["inputSchema"].get("json", spec["inputSchema"])


def write_spec(tool: Tool, old: Any | None = None) -> Any:
    """The spec for a tool that is new, or that may have changed since it was read from `old`."""
    schema = {"json": thaw(tool.input_schema)}
    return {**(old or {}), "name": tool.name, "description": tool.description, "inputSchema": schema}


def read_system_prompt(raw: Any) -> str:
    """The text of a system prompt."""
    return raw if isinstance(raw, str) else "\n".join(block["text"] for block in raw or () if "text" in block)


def write_system_prompt(text: str, old: Any) -> Any:
    """The system prompt `text`, with the cache points of `old`."""
    before = read_system_prompt(old)
    if text == before:
        return old
    if not text or not isinstance(old, list):
        return text or None
    if text.startswith(before + "\n"):  # Rules go after the cache points, so what was cached stays so.
        return [*old, {"text": text[len(before) + 1 :]}]
    return [{"text": text}, *(block for block in old if "text" not in block)]


def read_usage(raw: Any) -> Usage:
    """A reply's tokens. Only the total shows whether a provider counts cached ones as input."""
    given, output = raw["inputTokens"], raw["outputTokens"]
    cached = raw.get("cacheReadInputTokens", 0), raw.get("cacheWriteInputTokens", 0)
    return Usage(given if given + output == raw["totalTokens"] else given + sum(cached), output, *cached)


def read_delta(event: Mapping[str, Any], snapshot: Snapshot) -> Event | None:
    """Our event for a piece of a model's text or reasoning, if this is one."""
    if text := event.get("reasoningText"):
        return Event("assistant-reasoning-delta", snapshot, text)
    return Event("assistant-text-delta", snapshot, text) if (text := event.get("data")) else None


def read_update(event: Mapping[str, Any], snapshot: Snapshot, call: ToolCall) -> Event | None:
    """Our event for what a running tool has yielded, if that is JSON."""
    try:
        return Event("tool-updated", snapshot, tool_call=call, update=freeze(event["tool_stream_event"]["data"]))
    except (KeyError, WireError):
        return None
