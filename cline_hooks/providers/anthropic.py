"""Models behind Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs

from ..data.frozen import Json, as_text
from ..data.messages import ImagePart, Part, ReasoningPart, TextPart, ToolCall, ToolResultPart
from ..data.runs import Usage
from ._api import Api, PartialCall, Refusal, Reply
from ._hosted import HostedModel
from ._schemas import flat_schema
from ._turns import Turn, image_url, input_object, is_seal, split_result
from .model import Chunk, ModelRequest, ReasoningDelta, TextDelta

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from httpx2 import Response

# The API has no default. Thinking counts towards the limit, and a reply that reaches it fails the run.
_MAX_TOKENS = 32_000
_FEWER_TOKENS = 8192
_ABOUT_THE_LIMIT = re.compile(rf"max_\w*tokens|\b{_MAX_TOKENS}\b")
# Encrypted reasoning must go back as it came, so it travels as a signature with this prefix.
_REDACTED = "redacted:"


@attrs.define
class _Messages(Api["AsyncAnthropic"]):
    max_tokens: int = _MAX_TOKENS
    caches: bool = True

    def body(self, request: ModelRequest, turns: list[Turn]) -> dict[str, Any]:
        messages = [{"role": role, "content": _content(parts)} for role, parts in turns]
        body = {"model": self.model_id, "max_tokens": self.max_tokens, "messages": messages}
        if self.caches:
            body["cache_control"] = {"type": "ephemeral"}
        if request.system_prompt.strip():
            body["system"] = request.system_prompt
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": flat_schema(tool.input_schema)}
                for tool in request.tools
            ]
        return body

    async def send(self, client: AsyncAnthropic, body: dict[str, Any], options: dict[str, Any]) -> Response:
        stream = await client.messages.create(**body, stream=True, extra_body=options)
        response: Response = stream.response
        return response

    def read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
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
                reply.ending = reason
        match event:
            case {"usage": dict(counts)} | {"message": {"usage": dict(counts)}}:
                # The counts are running totals, and an event may leave out those that have not changed.
                reply.counts |= {name: count for name, count in counts.items() if count}

    def usage(self, counts: dict[str, Any]) -> Usage:
        read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
        return Usage(counts.get("input_tokens", 0) + read + written, counts.get("output_tokens", 0), read, written)

    def adjusted(self, refusal: Refusal) -> _Messages | None:
        if self.caches and "cache_control" in refusal.words:
            return attrs.evolve(self, caches=False)
        if self.max_tokens > _FEWER_TOKENS and _ABOUT_THE_LIMIT.search(refusal.words):
            return attrs.evolve(self, max_tokens=_FEWER_TOKENS)
        return None


class AnthropicModel(HostedModel["AsyncAnthropic"]):
    """A Claude model, or one on any server that speaks the Messages API. Needs the `anthropic` extra.

    `api_key` and `base_url` default to `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`; with a base URL, the key is
    optional. `options` go into every request, under the request's own, and one that is `None` removes its field:
    `{"cache_control": None}` turns prompt caching off. `timeout` is the longest silence, in seconds.
    """

    provider_id = "anthropic"
    _client_class = "AsyncAnthropic"
    _first_api = _Messages


def _content(parts: list[Part]) -> list[Json]:
    """Results must open their turn. One that reports an error may hold only text, so its images follow the results."""
    results = [part for part in parts if isinstance(part, ToolResultPart)]
    loose = [image for result in results if result.is_error for image in split_result(result)[1]]
    ordered = [*results, *loose, *(part for part in parts if not isinstance(part, ToolResultPart))]
    return [block for part in ordered if (block := _block(part))]


def _block(part: Part) -> Json:
    match part:
        case TextPart(text):
            return {"type": "text", "text": text}
        case ReasoningPart(_, str(signature)) if signature.startswith(_REDACTED):
            return {"type": "redacted_thinking", "data": signature.removeprefix(_REDACTED)}
        case ReasoningPart(text, signature):
            # The API refuses reasoning that it did not sign.
            is_signed = signature and not is_seal(signature)
            return {"type": "thinking", "thinking": text, "signature": signature} if is_signed else None
        case ImagePart():
            return {"type": "image", "source": _image_source(image_url(part))}
        case ToolCall(call_id, name):
            return {"type": "tool_use", "id": call_id, "name": name, "input": input_object(part)}
        case ToolResultPart(call_id, is_error=is_error):
            output, images = split_result(part)
            text = text if (text := as_text(output)).strip() else "(no output)"
            content = [_block(TextPart(text)), *map(_block, images)] if images and not is_error else text
            return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}


def _image_source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    header, _, data = url.removeprefix("data:").partition(",")
    return {"type": "base64", "media_type": header.partition(";")[0], "data": data}
