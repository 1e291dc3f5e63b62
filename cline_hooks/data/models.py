"""What a model is asked, and the chunks that it answers with."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Literal, Protocol, TypeAlias

import attrs

from .frozen import EMPTY, Json, as_tuple, freeze
from .messages import Message, ToolCall
from .runs import Usage
from .tools import Tool

FinishReason: TypeAlias = Literal["stop", "tool-calls", "max-tokens", "content-filter", "aborted", "error"]


@attrs.frozen
class ModelRequest:
    """One request to a model. `options` go to the provider under its own names, such as `temperature`."""

    system_prompt: str = ""
    messages: tuple[Message, ...] = attrs.field(default=(), converter=as_tuple)
    tools: tuple[Tool, ...] = attrs.field(default=(), converter=as_tuple)
    options: Json = attrs.field(default=EMPTY, converter=freeze)


@attrs.frozen
class TextDelta:
    """The next piece of a reply's text."""

    text: str


@attrs.frozen
class ReasoningDelta:
    """The next piece of a model's reasoning. A `signature` seals the reasoning so far as one part."""

    text: str
    signature: str | None = None


@attrs.frozen
class Finish:
    """The end of a reply. A stream without one counts as cut off, and none of its tool calls run."""

    reason: FinishReason


Chunk: TypeAlias = TextDelta | ReasoningDelta | ToolCall | Usage | Finish


class Model(Protocol):
    """Anything that streams replies. It may also have `provider_id`, `model_id` and `async aclose()`."""

    def stream(self, request: ModelRequest) -> AsyncIterator[Chunk]:
        """Yield the reply to `request`: deltas, whole tool calls, usage, and a `Finish`."""
