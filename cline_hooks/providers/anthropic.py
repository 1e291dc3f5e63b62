"""Models behind Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..data.frozen import Json, as_text
from ..data.messages import FinishReason, ImagePart, Part, ReasoningPart, TextPart, ToolCall, ToolResultPart
from ..data.runs import Usage
from ._hosted import HostedModel, PartialCall, Reply, image_url, input_object, turns
from .model import Chunk, ModelRequest, ReasoningDelta, TextDelta

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from httpx2 import Response

# The API has no default.
_MAX_TOKENS = 8192
# Encrypted reasoning must go back as it came, so it travels as a signature with this prefix.
_REDACTED = "redacted:"
_REASONS: dict[str, FinishReason] = {
    "max_tokens": "max-tokens",
    "model_context_window_exceeded": "max-tokens",
    "refusal": "content-filter",
    "schema_enforcement_failed": "error",
}


class AnthropicModel(HostedModel["AsyncAnthropic"]):
    """A Claude model, or one on any server that speaks the Messages API. Needs the `anthropic` extra.

    `api_key` and `base_url` default to `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`; with a base URL, the key is
    optional. `options` go into every request, under the request's own. `timeout` is the longest silence, in seconds.
    """

    provider_id = "anthropic"
    _client_class = "AsyncAnthropic"

    def _body(self, request: ModelRequest) -> dict[str, Any]:
        messages = [{"role": role, "content": _content(parts)} for role, parts in turns(request.messages)]
        body = {"model": self.model_id, "max_tokens": _MAX_TOKENS, "messages": messages}
        if request.system_prompt.strip():
            body["system"] = request.system_prompt
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": {"type": "object", **t.input_schema}}
                for t in request.tools
            ]
        return body

    async def _send(self, client: AsyncAnthropic, body: dict[str, Any], options: dict[str, Any]) -> Response:
        stream = await client.messages.create(**body, stream=True, extra_body=options)
        response: Response = stream.response
        return response

    def _read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
        match event:
            case {"content_block": {"type": "tool_use", "name": str(name)} as block, "index": index}:
                # Anthropic sends an empty input here, and the real one in pieces; other servers may send it whole.
                reply.calls.append(PartialCall(index, block.get("id"), name, as_text(block.get("input") or "")))
            case {"delta": {"partial_json": str(piece)}, "index": index} if call := reply.call_at(index):
                call.arguments += piece
            case {"content_block": {"type": "redacted_thinking", "data": str(data)}}:
                yield ReasoningDelta("", _REDACTED + data)
            case {"content_block": dict(block)} | {"type": "content_block_delta", "delta": dict(block)}:
                if text := block.get("text"):
                    yield TextDelta(text)
                if block.get("thinking") or block.get("signature"):
                    yield ReasoningDelta(block.get("thinking") or "", block.get("signature") or None)
            case {"delta": {"stop_reason": str(reason)}}:
                reply.reason = _REASONS.get(reason, "stop")
        match event:
            case {"usage": dict(counts)} | {"message": {"usage": dict(counts)}}:
                # The counts are running totals, and an event may leave out those that have not changed.
                reply.counts |= {name: count for name, count in counts.items() if count}

    def _usage(self, counts: dict[str, Any]) -> Usage:
        read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
        return Usage(counts.get("input_tokens", 0) + read + written, counts.get("output_tokens", 0), read, written)


def _content(parts: list[Part]) -> list[Json]:
    # Results must open their turn.
    ordered = sorted(parts, key=lambda part: not isinstance(part, ToolResultPart))
    return [block for part in ordered if (block := _block(part))]


def _block(part: Part) -> Json:
    match part:
        case TextPart(text):
            return {"type": "text", "text": text}
        case ReasoningPart(_, str(signature)) if signature.startswith(_REDACTED):
            return {"type": "redacted_thinking", "data": signature.removeprefix(_REDACTED)}
        case ReasoningPart(text, signature):
            # The API refuses reasoning that it did not sign.
            return {"type": "thinking", "thinking": text, "signature": signature} if signature else None
        case ImagePart():
            return {"type": "image", "source": _image_source(image_url(part))}
        case ToolCall(call_id, name):
            return {"type": "tool_use", "id": call_id, "name": name, "input": input_object(part)}
        case ToolResultPart(call_id, _, output, is_error):
            content = text if (text := as_text(output)).strip() else "(no output)"
            return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}


def _image_source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    header, _, data = url.removeprefix("data:").partition(",")
    return {"type": "base64", "media_type": header.partition(";")[0], "data": data}
