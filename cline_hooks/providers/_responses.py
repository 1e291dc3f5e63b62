"""OpenAI's Responses API, the only one on which its current models can both reason and call tools."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs

from ..data.frozen import Json, as_text
from ..data.messages import ImagePart, Part, TextPart, ToolCall
from ..data.runs import Usage
from ..tools.tool import Tool
from ._api import Api, PartialCall, Refusal, Reply
from ._schemas import flat_schema
from ._turns import Turn, image_url, input_object, seal, split_user_turn, unseal
from .model import Chunk, ModelRequest, ReasoningDelta, TextDelta

if TYPE_CHECKING:
    from httpx2 import Response
    from openai import AsyncOpenAI

_NO_SUCH_ROUTE = (404, 405)
# Where the options of Chat Completions go: users cannot know beforehand which API will be asked.
_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}


@attrs.define
class Responses(Api["AsyncOpenAI"]):
    """Each request holds the whole history, as plugins may have changed it, so the server is asked to store nothing."""

    fallback: Api[AsyncOpenAI]
    """For a gateway that passes on the advice to use this API, and does not have it."""

    def body(self, request: ModelRequest, turns: list[Turn]) -> dict[str, Any]:
        items: list[Json] = []
        for role, parts in turns:
            items += _user_turn(parts) if role == "user" else self._assistant_turn(parts)
        body = {"model": self.model_id, "input": items, "store": False, "include": ["reasoning.encrypted_content"]}
        if request.system_prompt.strip():
            body["instructions"] = request.system_prompt
        if request.tools:
            # Strict mode would have the model fill in every optional field.
            body["tools"] = [{"type": "function", **function_of(tool), "strict": False} for tool in request.tools]
        return body

    async def send(self, client: AsyncOpenAI, body: dict[str, Any], options: dict[str, Any]) -> Response:
        stream = await client.responses.create(**body, stream=True, extra_body=_translated(options))
        response: Response = stream.response
        return response

    def read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
        match event:
            case {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(text)}:
                yield TextDelta(text)
            case {
                "type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta",
                "delta": str(text),
            }:
                yield ReasoningDelta(text)
            case {"type": "response.output_item.done", "item": dict(item)}:
                yield from self._read_item(item, reply)
            case {
                "type": "response.completed" | "response.incomplete" | "response.failed" as kind,
                "response": dict(end),
            }:
                reply.ending = (end.get("incomplete_details") or {}).get("reason") or kind.removeprefix("response.")
                reply.counts, reply.error = end.get("usage") or {}, end.get("error")

    def usage(self, counts: dict[str, Any]) -> Usage:
        cache = counts.get("input_tokens_details") or {}
        return Usage(
            counts.get("input_tokens") or 0,
            counts.get("output_tokens") or 0,
            cache.get("cached_tokens") or 0,
            cache.get("cache_write_tokens") or 0,
        )

    def adjusted(self, refusal: Refusal) -> Api[AsyncOpenAI] | None:
        return self.fallback if refusal.status in _NO_SUCH_ROUTE else None

    def _read_item(self, item: Json, reply: Reply) -> Iterator[Chunk]:
        match item:
            case {"type": "function_call", "name": str(name)}:
                reply.calls.append(PartialCall(None, item.get("call_id"), name, item.get("arguments") or ""))
            case {"type": "reasoning", "encrypted_content": str()}:
                wanted = ("type", "id", "summary", "encrypted_content")
                yield seal(self.model_id, {"item": {key: item[key] for key in wanted if key in item}})
            case {"type": "message", "phase": str(phase)}:
                # The id only makes this seal unlike any other, so that a refusal of one is not held against all.
                yield seal(self.model_id, {"phase": phase, "id": item.get("id")})

    def _assistant_turn(self, parts: list[Part]) -> list[Json]:
        items: list[Json] = []
        for part in parts:
            match part, unseal(self.model_id, part):
                case TextPart(text), _:
                    items.append({"role": "assistant", "content": text})
                case ToolCall(call_id, name) as call, _:
                    arguments = as_text(input_object(call))
                    items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments})
                case _, {"item": item}:
                    items.append(item)
                case _, {"phase": phase} if items and "role" in items[-1]:
                    items[-1]["phase"] = phase
        return items


def function_of(tool: Tool) -> dict[str, Any]:
    """A tool as both of OpenAI's APIs describe it."""
    parameters = {"properties": {}, **flat_schema(tool.input_schema)}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _user_turn(parts: list[Part]) -> Iterator[Json]:
    results, rest = split_user_turn(parts)
    yield from ({"type": "function_call_output", "call_id": call_id, "output": text} for call_id, text in results)
    if rest:
        yield {"role": "user", "content": [_block(part) for part in rest]}


def _block(part: TextPart | ImagePart) -> Json:
    if isinstance(part, TextPart):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": image_url(part), "detail": "auto"}


def _translated(options: dict[str, Any]) -> dict[str, Any]:
    translated = {_RENAMED.get(name, name): _unwrapped(value) for name, value in options.items()}
    for name, (group, key) in _NESTED.items():
        if value := translated.pop(name, None):
            translated[group] = {key: value, **(translated.get(group) or {})}
    return translated


def _unwrapped(value: Json) -> Json:
    """Chat Completions nests the details of a tool choice or a format under its type, and this API does not."""
    match value:
        case {"type": "function" as kind, "function": dict(inner)} | {
            "type": "json_schema" as kind,
            "json_schema": dict(inner),
        }:
            return {"type": kind, **inner}
    return value
