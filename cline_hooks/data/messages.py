"""Messages and their parts."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import attrs

from .frozen import EMPTY, Json, freeze

Role: TypeAlias = Literal["user", "assistant", "tool"]
FinishReason: TypeAlias = Literal["stop", "tool-calls", "max-tokens", "content-filter", "aborted", "error"]


@attrs.frozen
class TextPart:
    """Text from the user or the model."""

    type: ClassVar[Literal["text"]] = "text"
    text: str


@attrs.frozen
class ReasoningPart:
    """A model's reasoning. `signature` is the provider's seal, without which some will not take it back."""

    type: ClassVar[Literal["reasoning"]] = "reasoning"
    text: str
    signature: str | None = None


@attrs.frozen
class ImagePart:
    """An image, as base64 data or a URL."""

    type: ClassVar[Literal["image"]] = "image"
    image: str
    media_type: str | None = None


@attrs.frozen
class ToolCall:
    """A model's request to run a tool: a part of a message, and a chunk of a stream."""

    type: ClassVar[Literal["tool-call"]] = "tool-call"
    tool_call_id: str
    tool_name: str
    input: Json = attrs.field(default=EMPTY, converter=freeze)


@attrs.frozen
class ToolResultPart:
    """The answer to one `ToolCall`. A failed tool's `output` is `{"error": text}`."""

    type: ClassVar[Literal["tool-result"]] = "tool-result"
    tool_call_id: str
    tool_name: str
    output: Json = attrs.field(converter=freeze)
    is_error: bool = False


Part: TypeAlias = TextPart | ReasoningPart | ImagePart | ToolCall | ToolResultPart
_PARTS = get_args(Part)  # `isinstance` takes a tuple more quickly than a union.


def _role(role: Role) -> Role:
    if role not in ("user", "assistant", "tool"):
        raise ValueError('a Message\'s role is "user", "assistant" or "tool". For the system prompt, register a Rule.')
    return role


def _parts(content: str | Iterable[Part]) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (TextPart(content),)
    parts = tuple(content)
    for part in parts:
        if not isinstance(part, _PARTS):
            raise TypeError(
                f"a Message holds parts such as TextPart, not a {type(part).__name__}. "
                "To read wire data, use from_wire(data, Message)."
            )
    return parts


@attrs.frozen
class Message:
    """One entry of a conversation. `content` may be given as a plain string.

    `id` and `created_at` (milliseconds since the epoch) are stamped by a session, and play no part in equality.
    """

    role: Role = attrs.field(converter=_role)
    content: tuple[Part, ...] = attrs.field(converter=_parts)
    id: str | None = attrs.field(default=None, eq=False, repr=False)
    created_at: int | None = attrs.field(default=None, eq=False, repr=False)

    @property
    def text(self) -> str:
        """The text parts, joined."""
        return "".join([part.text for part in self.content if isinstance(part, TextPart)])

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The tool calls, in order."""
        return tuple([part for part in self.content if isinstance(part, ToolCall)])


class Messages(tuple[Message, ...]):
    """A tuple that can also be joined to a list, as in `messages[:1] + [summary]`."""

    __slots__ = ()

    def __add__(self, other: Iterable[Any]) -> Messages:
        return Messages((*self, *other))

    def __radd__(self, other: Iterable[Any]) -> Messages:
        return Messages((*other, *self))

    def __getitem__(self, place: Any) -> Any:
        found = tuple.__getitem__(self, place)
        return Messages(found) if isinstance(place, slice) else found


def with_text(message: Message, text: str) -> Message:
    """`message` with `text` in place of its text parts. Its other parts stay."""
    thoughts = list(itertools.takewhile(lambda part: isinstance(part, ReasoningPart), message.content))
    rest = [part for part in message.content[len(thoughts) :] if not isinstance(part, TextPart)]
    parts = [*thoughts, *([TextPart(text)] if text else []), *rest]
    return attrs.evolve(message, content=parts)
