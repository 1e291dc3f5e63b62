"""Each provider's side of the wire: the events of a reply, and its rule for answering tool calls."""

import itertools

from cline_hooks.providers.anthropic import AnthropicModel
from cline_hooks.providers.openai import OpenAIModel


class Messages:
    model = AnthropicModel
    prefix, paths = "", ["/v1/messages"]
    reasons = {"stop": "end_turn", "tools": "tool_use", "length": "max_tokens", "filter": "refusal"}

    @staticmethod
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    @classmethod
    def reply(cls, text=(), calls=(), finish="stop"):
        """`calls` holds (id, name, pieces of the arguments). Without a `finish`, the reply is cut off."""
        usage = {"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 2}
        events = [{"type": "message_start", "message": {"role": "assistant", "usage": usage}}, {"type": "ping"}]
        events += cls.block(0, {"type": "text", "text": ""}, *({"type": "text_delta", "text": t} for t in text))
        for index, (call_id, name, pieces) in enumerate(calls, 1):
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            events += cls.block(index, {"type": "tool_use", "id": call_id, "name": name, "input": {}}, *deltas)
        if finish:
            usage = {"input_tokens": None, "output_tokens": 7}
            events.append(
                {"type": "message_delta", "delta": {"stop_reason": cls.reasons.get(finish, finish)}, "usage": usage}
            )
            events.append({"type": "message_stop"})
        return events

    @staticmethod
    def error(message):
        return {"type": "error", "error": {"type": "api_error", "message": message}}

    @staticmethod
    def calls_are_answered(messages):
        for message, following in itertools.pairwise([{"content": []}, *messages, {"content": []}]):
            asked = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
            opening = itertools.takewhile(lambda block: block["type"] == "tool_result", following["content"])
            if asked != [block["tool_use_id"] for block in opening]:
                return False
        return True


class ChatCompletions:
    model = OpenAIModel
    prefix, paths = "/v1", ["/v1/chat/completions", "/v1/responses"]
    reasons = {"stop": "stop", "tools": "tool_calls", "length": "length", "filter": "content_filter"}

    @staticmethod
    def chunk(finish_reason=None, **delta):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], "usage": None}

    @classmethod
    def reply(cls, text=(), calls=(), finish="stop"):
        events = [cls.chunk(role="assistant", content=""), *(cls.chunk(content=piece) for piece in text)]
        for index, (call_id, name, pieces) in enumerate(calls):
            events.append(cls.chunk(tool_calls=[{"index": index, "id": call_id, "function": {"name": name}}]))
            events += [cls.chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]) for piece in pieces]
        if finish:
            cache = {"cached_tokens": 3, "cache_write_tokens": 2}
            usage = {"prompt_tokens": 10, "completion_tokens": 7, "prompt_tokens_details": cache}
            events += [cls.chunk(cls.reasons.get(finish, finish)), {"choices": [], "usage": usage}, "[DONE]"]
        return events

    @staticmethod
    def error(message):
        return {"error": {"type": "server_error", "message": message}}

    @staticmethod
    def calls_are_answered(messages):
        waiting = []
        for message in messages:
            if message.get("tool_call_id") != (waiting.pop(0) if waiting else None):
                return False
            waiting += [call["id"] for call in message.get("tool_calls", ())]
        return not waiting
