"""Models behind OpenAI's Chat Completions API, which most other servers speak too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..data.frozen import Json, as_text
from ..data.messages import FinishReason, ImagePart, Part, ReasoningPart, TextPart, ToolCall, ToolResultPart
from ..data.runs import Usage
from ..tools.tool import Tool
from ._hosted import HostedModel, PartialCall, Reply, image_url, input_object, turns
from .model import Chunk, ModelRequest, ReasoningDelta, TextDelta

if TYPE_CHECKING:
    from httpx2 import Response
    from openai import AsyncOpenAI

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_REASONS: dict[str, FinishReason] = {
    "length": "max-tokens",
    "content_filter": "content-filter",
    "error": "error",
    "abort": "error",
}


class OpenAIModel(HostedModel["AsyncOpenAI"]):
    """A model at OpenAI or, with `base_url`, on llama.cpp, Ollama, vLLM or OpenRouter. Needs the `openai` extra.

    `api_key` and `base_url` default to `OPENAI_API_KEY` and `OPENAI_BASE_URL`; with a base URL, the key is
    optional. `options` go into every request, under the request's own. `timeout` is the longest silence, in seconds.
    """

    provider_id = "openai"
    _client_class = "AsyncOpenAI"

    # Reasoning is no part of the standard: some servers want it back, and others refuse a field that they do not
    # know. So it goes back only under a name that this server has used itself.
    _reasoning_field: str | None = None

    def _body(self, request: ModelRequest) -> dict[str, Any]:
        messages = [{"role": "system", "content": request.system_prompt}] if request.system_prompt.strip() else []
        for role, parts in turns(request.messages):
            messages += _user_turn(parts) if role == "user" else [_assistant_turn(parts, self._reasoning_field)]
        body = {"model": self.model_id, "messages": messages, "stream_options": {"include_usage": True}}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        return body

    async def _send(self, client: AsyncOpenAI, body: dict[str, Any], options: dict[str, Any]) -> Response:
        stream = await client.chat.completions.create(**body, stream=True, extra_body=options)
        response: Response = stream.response
        return response

    def _read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
        match event:
            case {"choices": [dict(choice), *_]} if not choice.get("index"):
                yield from self._read_delta(choice.get("delta") or {}, reply)
                if reason := choice.get("finish_reason"):
                    reply.reason = _REASONS.get(reason, "stop")
        match event:
            case {"usage": dict(counts)}:
                reply.counts = counts

    def _read_delta(self, delta: Json, reply: Reply) -> Iterator[Chunk]:
        if field := next(filter(delta.get, _REASONING_FIELDS), None):
            self._reasoning_field = field
            yield ReasoningDelta(as_text(delta[field]))
        if text := delta.get("content") or delta.get("refusal"):
            yield TextDelta(as_text(text))
        for piece in delta.get("tool_calls") or ():
            index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
            call = reply.call_at(index)
            # Some servers give every call the same index, and only a new id tells them apart.
            if call is None or (call_id and call_id != call.id):
                reply.calls.append(call := PartialCall(index, call_id))
            call.name = function.get("name") or call.name
            call.arguments += as_text(function.get("arguments") or "")

    def _usage(self, counts: dict[str, Any]) -> Usage:
        cache = counts.get("prompt_tokens_details") or {}
        return Usage(
            counts.get("prompt_tokens") or 0,
            counts.get("completion_tokens") or 0,
            cache.get("cached_tokens") or 0,
            cache.get("cache_write_tokens") or 0,
        )


def _tool(tool: Tool) -> Json:
    parameters = {"type": "object", "properties": {}, **tool.input_schema}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _user_turn(parts: list[Part]) -> Iterator[Json]:
    """A message for each result, since those must directly follow their calls; then one for all the rest."""
    yield from (_result(part) for part in parts if isinstance(part, ToolResultPart))
    if any(isinstance(part, ImagePart) for part in parts):
        yield {"role": "user", "content": [_block(part) for part in parts if isinstance(part, TextPart | ImagePart)]}
    elif text := _joined(parts, TextPart):
        yield {"role": "user", "content": text}


def _assistant_turn(parts: list[Part], reasoning_field: str | None) -> Json:
    message: dict[str, Json] = {"role": "assistant", "content": _joined(parts, TextPart)}
    if reasoning_field and (reasoning := _joined(parts, ReasoningPart)):
        message[reasoning_field] = reasoning
    if calls := [_call(part) for part in parts if isinstance(part, ToolCall)]:
        message["tool_calls"] = calls
    return message


def _joined(parts: list[Part], kind: type[TextPart | ReasoningPart]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, kind))


def _block(part: TextPart | ImagePart) -> Json:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": image_url(part)}}


def _call(call: ToolCall) -> Json:
    function = {"name": call.tool_name, "arguments": as_text(input_object(call))}
    return {"type": "function", "id": call.tool_call_id, "function": function}


def _result(part: ToolResultPart) -> Json:
    output = part.output
    # The format has no flag for a failure, so the output itself has to say it.
    if part.is_error and not (isinstance(output, dict) and "error" in output):
        output = {"error": output}
    return {"role": "tool", "tool_call_id": part.tool_call_id, "content": as_text(output)}
