"""What a hosted model needs to know of one HTTP API: how to word a request, and how to read the reply."""

from __future__ import annotations

import abc
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import attrs

from ..data.errors import WireError
from ..data.files import parse_json
from ..data.frozen import Json, freeze
from ..data.messages import FinishReason, ToolCall
from ..data.runs import Usage
from ._turns import Turn
from .model import Chunk, ModelRequest

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from httpx2 import Response
    from openai import AsyncOpenAI

Client = TypeVar("Client", bound="AsyncAnthropic | AsyncOpenAI")

# One table for every API, since gateways pass on the word of the service behind them.
_ENDINGS: dict[FinishReason, str] = {
    "stop": "stop stop_sequence end end_turn eos eos_token eot complete completed finished "
    "tool_call tool_calls tool_use function_call",
    "max-tokens": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content-filter": "content_filter refusal safety sensitive",
}
_REASONS = {word: reason for reason, words in _ENDINGS.items() for word in words.split()}


def _or_new_id(given: str | None) -> str:
    return given or f"call_{os.urandom(8).hex()}"


@attrs.define
class PartialCall:
    """A tool call whose arguments are still arriving. `index` is its place in the provider's stream."""

    index: int | None
    id: str = attrs.field(converter=_or_new_id)
    name: str = ""
    arguments: str = ""

    def complete(self) -> ToolCall:
        """The whole call. Arguments that are not JSON stay text, so that the schema check tells the model."""
        try:
            input = freeze(parse_json(self.arguments.strip() or "{}", "arguments"))
        except WireError:
            input = self.arguments
        return ToolCall(self.id, self.name, input)


@attrs.define
class Reply:
    """The parts of a reply that are held back until it has ended, in the provider's own terms."""

    calls: list[PartialCall] = attrs.Factory(list)
    counts: dict[str, Any] = attrs.Factory(dict)
    ending: str | None = None
    error: Json = None
    kept: dict[str, Any] = attrs.Factory(dict)
    """What the server will want back with this reply in later requests."""

    @property
    def reason(self) -> FinishReason | None:
        """Our word for the `ending`, if it is one that is known not to report a failure."""
        return _REASONS.get((self.ending or "").lower())

    def call_at(self, index: int | None) -> PartialCall | None:
        """The latest call that began at `index`."""
        return next((call for call in reversed(self.calls) if call.index == index), None)


class Refusal(NamedTuple):
    """An HTTP error: its status, its whole body as text, and the body of the request that got it."""

    status: int
    words: str
    sent: dict[str, Any]


@attrs.define
class Api(abc.ABC, Generic[Client]):
    """One way to talk to one model. A subclass's fields hold what it has learned about the server."""

    model_id: str

    @abc.abstractmethod
    def body(self, request: ModelRequest, turns: list[Turn]) -> dict[str, Any]:
        """`request` in the API's format, without its options, and with `turns` in place of its messages."""

    @abc.abstractmethod
    async def send(self, client: Client, body: dict[str, Any], options: dict[str, Any]) -> Response:
        """Ask for a streamed reply, and return it unread."""

    @abc.abstractmethod
    def read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
        """Yield the deltas in one event, and note the rest of it in `reply`."""

    @abc.abstractmethod
    def usage(self, counts: dict[str, Any]) -> Usage:
        """The provider's token counts as ours."""

    @abc.abstractmethod
    def adjusted(self, refusal: Refusal) -> Api[Client] | None:
        """Another way to ask, if the refusal points to one. It must never lead back to a way already tried."""
