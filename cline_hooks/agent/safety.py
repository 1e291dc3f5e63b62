"""The last message builder: makes any list of messages into a request that a provider will accept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from .._util.images import read_image, split_images
from .._util.sequences import shared_prefix
from ..data.frozen import Json, as_text
from ..data.messages import Message, Part, TextPart, ToolCall, ToolResultPart

SKILLS_TOOL = "skills"
"""Its results are instructions, which mislead if a part is missing."""

_LEAST = 100
_AT_LEAST = [attrs.validators.instance_of(int), attrs.validators.ge(_LEAST)]


@attrs.frozen(kw_only=True)
class SafetyLimits:
    """How many characters a request may hold of one string in a tool result, one whole result, and one assistant text.

    What is longer loses its middle, and gets a marker there. Each limit is at least 100. Images, and the results of the
    `skills` tool, are never cut. An image's data does not count towards the limits.
    """

    max_result_string_chars: int = attrs.field(default=8_000, validator=_AT_LEAST)
    max_result_chars: int = attrs.field(default=100_000, validator=_AT_LEAST)
    max_assistant_chars: int = attrs.field(default=200_000, validator=_AT_LEAST)


class _Mark(NamedTuple):
    """A point between exchanges that a later build can resume from."""

    read: int
    written: int
    unchanged: bool


class SafetyBuilder:
    """Pairs each tool call with one result, and cuts what is too long. It remembers its work on earlier messages."""

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self._seen: tuple[Message, ...] = ()
        self._built: list[Message] = []
        self._marks = [_Mark(0, 0, True)]

    def build(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """Return `messages` fixed, or the same tuple if it needs no fixing."""
        start, written, unchanged = self._rewind(messages)
        del self._built[written:]
        for exchange in _exchanges(messages[start:]):
            fixed = [self._cut_message(message) for message in _pair(exchange)]
            unchanged = unchanged and fixed == exchange
            start += len(exchange)
            self._built += fixed
            self._marks.append(_Mark(start, len(self._built), unchanged))
        self._seen = messages
        return messages if unchanged else tuple(self._built)

    def _rewind(self, messages: tuple[Message, ...]) -> _Mark:
        """Go back to the last mark up to which `messages` are the ones seen before."""
        shared = shared_prefix(self._seen, messages)
        while len(self._marks) > 1:
            read = self._marks[-1].read
            if read <= shared and read < len(messages) and messages[read].role == "assistant":
                break
            self._marks.pop()
        return self._marks[-1]

    def _cut_message(self, message: Message) -> Message:
        if message.role != "user":
            for part in message.content:
                if self._cut_part(part) is not part:
                    parts = tuple(map(self._cut_part, message.content))
                    return message if parts == message.content else attrs.evolve(message, content=parts)
        return message

    def _cut_part(self, part: Part) -> Part:
        limits = self._limits
        if isinstance(part, TextPart) and len(part.text) > limits.max_assistant_chars:
            return TextPart(cut_middle(part.text, limits.max_assistant_chars))
        if not isinstance(part, ToolResultPart) or part.tool_name == SKILLS_TOOL:
            return part
        if _most_chars(part.output) <= min(limits.max_result_string_chars, limits.max_result_chars):
            return part
        return attrs.evolve(part, output=_cut_output(part.output, limits))


def _exchanges(messages: Sequence[Message]) -> list[list[Message]]:
    """An exchange runs from one assistant message to the next."""
    exchanges: list[list[Message]] = []
    for message in messages:
        if message.role == "assistant" or not exchanges:
            exchanges.append([])
        exchanges[-1].append(message)
    return exchanges


def _pair(exchange: Sequence[Message]) -> Iterator[Message]:
    """Put one result for each call right after the assistant's message. Drop stray calls and results."""
    asked = exchange[0].role == "assistant"
    unanswered: dict[str, ToolCall] = {}
    if asked:
        kept = [part for part in exchange[0].content if _belongs_in_reply(part, unanswered)]
        yield exchange[0] if len(kept) == len(exchange[0].content) else attrs.evolve(exchange[0], content=kept)
    others = []
    for message in exchange[asked:]:
        results: list[Part] = []
        rest: list[Part] = []
        for part in message.content:
            if isinstance(part, ToolResultPart):
                if unanswered.pop(part.tool_call_id, None) is not None:
                    results.append(part)
            elif not isinstance(part, ToolCall):
                rest.append(part)
        if results:
            whole = message.role == "tool" and len(results) == len(message.content)
            yield message if whole else Message("tool", results)
        if rest:
            whole = message.role == "user" and len(rest) == len(message.content)
            others.append(message if whole else Message("user", rest))
    for call in unanswered.values():
        missing = {"error": "The result of this call is not available."}
        yield Message("tool", [ToolResultPart(call.tool_call_id, call.tool_name, missing, is_error=True)])
    yield from others


def _belongs_in_reply(part: Part, calls: dict[str, ToolCall]) -> bool:
    """Whether an assistant's message may hold `part`. A call that it may hold is added to `calls`."""
    if not isinstance(part, ToolCall):
        return not isinstance(part, ToolResultPart)
    is_new = part.tool_call_id not in calls
    calls.setdefault(part.tool_call_id, part)
    return is_new


def _most_chars(value: Json) -> int:
    """An upper bound on the length of `value` as JSON, which is much quicker to find than the length."""
    if isinstance(value, str):
        return 6 * len(value) + 2
    if isinstance(value, dict):
        return sum([6 * len(key) + 6 + _most_chars(item) for key, item in value.items()]) + 2
    if isinstance(value, list):
        return sum(map(_most_chars, value)) + 2 * len(value) + 2
    return len(str(value))


def _cut_output(output: Json, limits: SafetyLimits) -> Json:
    """Cut the strings ever shorter until the whole fits, so that the structure survives if it can."""
    limit = longest = min(limits.max_result_string_chars, limits.max_result_chars)
    words, images = split_images(output)
    while len(as_text(_cut_strings(words, limit))) > limits.max_result_chars:
        if limit == _LEAST:
            text = cut_middle(as_text(words), longest)
            blocks = [{"type": "image", "data": image.data, "mediaType": image.media_type} for image in images]
            return [text, *blocks] if blocks else text
        limit = max(limit // 2, _LEAST)
    return _cut_strings(output, limit)


def _cut_strings(value: Json, limit: int) -> Json:
    if isinstance(value, str):
        return cut_middle(value, limit)
    if isinstance(value, dict):
        whole = "data" if read_image(value) else None
        return {key: item if key == whole else _cut_strings(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_strings(item, limit) for item in value]
    return value


def cut_middle(text: str, limit: int) -> str:
    """`text` within `limit` characters, marker included, keeping its start and its end."""
    if len(text) <= limit:
        return text
    marker = "\n[... {} characters truncated ...]\n"
    kept = limit - len(marker.format(len(text)))
    return text[: kept - kept // 2] + marker.format(len(text) - kept) + text[len(text) - kept // 2 :]
