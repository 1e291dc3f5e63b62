"""OpenAI's Chat Completions API, with the fields that other servers have added to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from ..data.frozen import Json, as_text
from ..data.messages import ImagePart, Part, ReasoningPart, TextPart, ToolCall
from ..data.runs import Usage
from ..tools.tool import Tool
from ._api import Api, PartialCall, Refusal, Reply
from ._responses import Responses, function_of
from ._turns import Turn, image_url, input_object, split_user_turn, unseal
from .model import Chunk, ModelRequest, ReasoningDelta, TextDelta

if TYPE_CHECKING:
    from httpx2 import Response
    from openai import AsyncOpenAI

_REASONING_FIELDS = ("reasoning_content", "reasoning")
# The kinds of OpenRouter's details that arrive in pieces, and the field that grows.
_GROWING = {"reasoning.text": "text", "reasoning.summary": "summary"}
# Google's documented signature for a call that Gemini did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@attrs.define
class ChatCompletions(Api["AsyncOpenAI"]):
    """Some servers want their own fields back and others refuse any they do not know, so none is sent unasked."""

    reasoning_field: str | None = None
    signs_calls: bool = False
    tools_exclude_reasoning: bool = False

    def body(self, request: ModelRequest, turns: list[Turn]) -> dict[str, Any]:
        kept = [{k: v for part in turn.parts for k, v in unseal(self.model_id, part).items()} for turn in turns]
        field = self.reasoning_field or next((each["field"] for each in kept if "field" in each), None)
        messages = [{"role": "system", "content": request.system_prompt}] if request.system_prompt.strip() else []
        for (role, parts), extras in zip(turns, kept, strict=True):
            messages += _user_turn(parts) if role == "user" else [self._assistant_turn(parts, field, extras)]
        body = {"model": self.model_id, "messages": messages, "stream_options": {"include_usage": True}}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
            if self.tools_exclude_reasoning:
                body["reasoning_effort"] = "none"
        return body

    async def send(self, client: AsyncOpenAI, body: dict[str, Any], options: dict[str, Any]) -> Response:
        stream = await client.chat.completions.create(**body, stream=True, extra_body=options)
        response: Response = stream.response
        return response

    def read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
        match event:
            case {"choices": [dict(choice), *_]} if not choice.get("index"):
                yield from self._read_delta(choice.get("delta") or {}, reply)
                reply.ending = as_text(choice.get("finish_reason") or "") or reply.ending
                reply.error = choice.get("error") or reply.error
        match event:
            case {"usage": dict(counts)}:
                reply.counts = counts

    def usage(self, counts: dict[str, Any]) -> Usage:
        cache = counts.get("prompt_tokens_details") or {}
        return Usage(
            counts.get("prompt_tokens") or 0,
            counts.get("completion_tokens") or 0,
            cache.get("cached_tokens") or 0,
            cache.get("cache_write_tokens") or 0,
        )

    def adjusted(self, refusal: Refusal) -> Api[AsyncOpenAI] | None:
        if "v1/responses" in refusal.words and not self.tools_exclude_reasoning:
            # The other way out, turning reasoning off, is the last resort: the newest models refuse it.
            return Responses(self.model_id, fallback=attrs.evolve(self, tools_exclude_reasoning=True))
        if "reasoning_content" in refusal.words and self.reasoning_field != "reasoning_content":
            was_sent = any("reasoning_content" in message for message in refusal.sent["messages"])
            return None if was_sent else attrs.evolve(self, reasoning_field="reasoning_content")
        if "thought_signature" in refusal.words and not self.signs_calls:
            return attrs.evolve(self, signs_calls=True)
        return None

    def _read_delta(self, delta: Json, reply: Reply) -> Iterator[Chunk]:
        if field := next(filter(delta.get, _REASONING_FIELDS), None):
            self.reasoning_field = reply.kept["field"] = field
            yield ReasoningDelta(as_text(delta[field]))
        for detail in delta.get("reasoning_details") or ():
            _add_detail(reply.kept.setdefault("reasoning_details", []), detail)
        if extra := delta.get("extra_content"):
            reply.kept["extra_content"] = extra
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
            if extra := piece.get("extra_content"):
                reply.kept.setdefault("calls", {})[call.id] = extra

    def _assistant_turn(self, parts: list[Part], field: str | None, kept: dict[str, Any]) -> Json:
        message: dict[str, Json] = {"role": "assistant", "content": _joined(parts, TextPart)}
        message |= {name: kept[name] for name in ("reasoning_details", "extra_content") if name in kept}
        if calls := [_call(part, kept.get("calls", {})) for part in parts if isinstance(part, ToolCall)]:
            message["tool_calls"] = calls
            if self.signs_calls:
                calls[0].setdefault("extra_content", _UNSIGNED)
        # DeepSeek wants the field on every turn with calls, even one that had no reasoning.
        if field and ((reasoning := _joined(parts, ReasoningPart)) or (calls and field == "reasoning_content")):
            message[field] = reasoning
        return message


def _add_detail(details: list[Json], piece: Json) -> None:
    """Join the pieces of one block, since its signature holds only for the whole text."""
    match details[-1:], piece:
        case [{"type": str(kind)} as last], dict() if (field := _GROWING.get(kind)) and not last.get("signature"):
            if (kind, last.get("index")) == (piece.get("type"), piece.get("index")):
                whole = (last.get(field) or "") + (piece.get(field) or "")
                last |= {key: value for key, value in piece.items() if value not in (None, "")} | {field: whole}
                return
    details.append(piece)


def _tool(tool: Tool) -> Json:
    return {"type": "function", "function": function_of(tool)}


def _user_turn(parts: list[Part]) -> Iterator[Json]:
    """A message for each result, since those must directly follow their calls; then one for all the rest."""
    results, rest = split_user_turn(parts)
    yield from ({"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in results)
    if any(isinstance(part, ImagePart) for part in rest):
        yield {"role": "user", "content": [_block(part) for part in rest]}
    elif rest:
        yield {"role": "user", "content": _joined(rest, TextPart)}


def _joined(parts: Sequence[Part], kind: type[TextPart | ReasoningPart]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, kind) and part.text)


def _block(part: TextPart | ImagePart) -> Json:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": image_url(part)}}


def _call(call: ToolCall, extras: dict[str, Json]) -> Json:
    function = {"name": call.tool_name, "arguments": as_text(input_object(call))}
    signed = {"extra_content": extras[call.tool_call_id]} if call.tool_call_id in extras else {}
    return {"type": "function", "id": call.tool_call_id, "function": function, **signed}
