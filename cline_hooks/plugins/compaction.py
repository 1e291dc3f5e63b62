"""A message builder that replaces the middle of a long history with a summary. It calls no model."""

from __future__ import annotations

import bisect
import collections
import itertools
import json
from collections.abc import Iterator, Sequence

import attrs

from cline_hooks import ConfigError, Manifest, Message, MessageBuilder, PluginApi, PluginContext, to_wire
from cline_hooks._util.images import split_images

_CHARS_PER_TOKEN = 3
_IMAGE_CHARS = 5_000
_EXCERPTS, _MOST_FILES = 6, 40
_EXCERPT_CHARS = {"user": 2_000, "assistant": 500}  # One of the user's is the task under way.


@attrs.frozen
class Settings:
    """Past about `max_tokens`, the opening and about the last `keep_tokens` are kept."""

    max_tokens: int = 90_000
    keep_tokens: int = 24_000


class Compaction:
    """Where it cuts depends only on earlier messages, so the prefix holds until the next compaction, as caches need."""

    name = "compaction"
    manifest = Manifest(capabilities=["messageBuilders"])

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Register the builder."""
        self._settings = settings = ctx.config_as(Settings)
        if not 0 < settings.keep_tokens < settings.max_tokens:
            raise ConfigError("config: keep_tokens must be above zero and below max_tokens.")
        self._sizes: dict[int, tuple[Message, int]] = {}
        self._summary: tuple[tuple[Message, ...], Message] | None = None
        api.register_message_builder(MessageBuilder(self.name, self._build))

    def _build(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        head = next((index + 1 for index, message in enumerate(messages) if message.role == "user"), 0)
        if (cut := self._find_cut(messages, head)) == head:
            return messages
        middle = messages[head:cut]
        if self._summary is None or self._summary[0] != middle:
            self._summary = middle, Message("user", "\n".join(_summarize(middle)))
        return (*messages[:head], self._summary[1], *messages[cut:])

    def _find_cut(self, messages: Sequence[Message], head: int) -> int:
        """Replay the history's growth, and move the cut each time that it would have overflowed."""
        self._sizes = {id(each): self._sizes.get(id(each)) or (each, _size(each)) for each in messages}
        before = [0, *itertools.accumulate(self._sizes[id(each)][1] for each in messages)]
        most, keep = (tokens * _CHARS_PER_TOKEN for tokens in (self._settings.max_tokens, self._settings.keep_tokens))
        # A long opening shrinks the tail in step, or there would be no room to grow, and every turn would compact.
        keep = keep * (most - before[head]) // most
        cut, replies = head, []
        for index in range(head, len(messages)):
            # Only a cut just before a reply is sure not to part a call from its result.
            if messages[index].role == "assistant":
                replies.append(index)
            if replies and before[head] + before[index + 1] - before[cut] > most:
                first = bisect.bisect_left(replies, before[index + 1] - keep, key=before.__getitem__)
                cut = max(cut, replies[min(first, len(replies) - 1)])
        return cut


def _size(message: Message) -> int:
    """In UTF-8 bytes, which follow tokens across alphabets better than characters do."""
    others = [to_wire(part) for part in message.content if part.type != "image"]
    images = len(message.content) - len(others)
    for part in others:
        if part["type"] == "tool-result":
            part["output"], found = split_images(part["output"])
            images += len(found)
    return images * _IMAGE_CHARS + len(json.dumps(others, ensure_ascii=False).encode(errors="replace"))


def _summarize(messages: Sequence[Message]) -> Iterator[str]:
    yield f"[{len(messages)} earlier messages were left out to save space. This summary is a record, not a request.]"
    calls = [call for message in messages for call in message.tool_calls]
    if tools := collections.Counter(call.tool_name for call in calls):
        yield "Tool calls: " + ", ".join(f"{name} {count}" for name, count in tools.most_common())
    if files := list(dict.fromkeys(path for call in calls for path in _paths(call.input))):
        yield "Files: " + ", ".join(files[-_MOST_FILES:])
    # Never a tool's output, which must not come to speak with the user's voice.
    for role, most in _EXCERPT_CHARS.items():
        texts = [each.text for each in messages if each.role == role and each.text and "<hook_context" not in each.text]
        yield from (f"The {role} said: {json.dumps(text[:most], ensure_ascii=False)}" for text in texts[-_EXCERPTS:])


def _paths(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("path"), str):
        yield value["path"][:200]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _paths(item)


plugin = Compaction
