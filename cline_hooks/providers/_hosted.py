"""What the models behind an HTTP API share: settings, connections, the reading of a reply, and errors."""

from __future__ import annotations

import abc
import contextlib
import itertools
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar
from urllib.parse import urlsplit

import anyio
import attrs
from anyio.lowlevel import RunVar

from ..data.errors import ConfigError, ModelError, WireError, describe, import_extra
from ..data.files import parse_json
from ..data.frozen import EMPTY, Json, as_text, freeze
from ..data.messages import FinishReason, ImagePart, Message, Part, ReasoningPart, TextPart, ToolCall
from ..data.runs import Usage
from .model import Chunk, Finish, ModelRequest

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from httpx2 import Response, ServerSentEvent
    from openai import AsyncOpenAI

Client = TypeVar("Client", bound="AsyncAnthropic | AsyncOpenAI")

_CLOSE_SECONDS = 1
_MAX_DETAIL_CHARS = 500
# How each format's first bytes look in base64.
_IMAGE_MARKS = {"/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


@attrs.define
class PartialCall:
    """A tool call whose arguments are still arriving. `index` is its place in the provider's stream."""

    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""

    def complete(self) -> ToolCall:
        """The whole call. Arguments that are not JSON stay text, so that the schema check tells the model."""
        try:
            input = freeze(parse_json(self.arguments.strip() or "{}", "arguments"))
        except WireError:
            input = self.arguments
        return ToolCall(self.id or f"call_{os.urandom(8).hex()}", self.name, input)


@attrs.define
class Reply:
    """The parts of a reply that are held back until it has ended. `counts` is usage in the provider's terms."""

    calls: list[PartialCall] = attrs.Factory(list)
    counts: dict[str, Any] = attrs.Factory(dict)
    reason: FinishReason | None = None

    def call_at(self, index: int | None) -> PartialCall | None:
        """The latest call that began at `index`."""
        return next((call for call in reversed(self.calls) if call.index == index), None)


class HostedModel(abc.ABC, Generic[Client]):
    """A model reached through its provider's SDK, which has the same name as `provider_id`."""

    provider_id: ClassVar[str]
    _client_class: ClassVar[str]

    def __init__(
        self,
        model_id: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] = EMPTY,
        timeout: float = 600,
        max_retries: int = 2,
    ) -> None:
        name = self.provider_id
        self._sdk = import_extra(name, name, name)
        self._key_variable = f"{name.upper()}_API_KEY"
        self._key = (api_key or os.environ.get(self._key_variable, "")).strip()
        base_url = base_url or os.environ.get(f"{name.upper()}_BASE_URL") or None
        if not self._key and not base_url:
            raise ConfigError(
                f'The "{name}" provider has no API key. Set {self._key_variable} or pass api_key; '
                "for a server that needs no key, give its base URL."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise ConfigError(f"The API key holds a line break or a non-ASCII character. Check {self._key_variable}.")
        self.model_id = model_id
        self._label = f'Model "{name}:{model_id}"' + (f" at {_origin(base_url)}" if base_url else "")
        self._options = freeze(options)
        # The SDKs insist on a key, even for a server that takes none.
        self._settings: dict[str, Any] = {
            "api_key": self._key or "no-key",
            "base_url": base_url,
            "timeout": timeout,
            "max_retries": max_retries,
        }
        # A connection belongs to the event loop that opened it.
        self._idle: RunVar[list[Client]] = RunVar("idle clients")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model_id!r})"

    async def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        """Yield deltas as they come; then, once the reply is known to be whole, usage, tool calls and a `Finish`."""
        import httpx2

        body = _encodable(self._body(request))
        reply = Reply()
        try:
            async with self._borrow_client() as client:
                response = await self._send(client, body, {**self._options, **request.options})
                async with _events(response) as events:
                    async for event in events:
                        for delta in self._read(self._decode(event), reply):
                            yield delta
        except (self._sdk.APIError, httpx2.RequestError, OSError) as error:
            # Not chained, because a traceback would show the server's words with the key unmasked.
            raise self._explain(error) from None

        if reply.reason in (None, "error"):
            raise self._error("broke off its reply", "Try again, or see the server's log.")
        yield self._usage(reply.counts)
        # Even arguments that parse may be partial: some servers close the brackets of a truncated call.
        if reply.calls and reply.reason == "max-tokens":
            raise self._error("ran out of tokens in a tool call", "Raise the token limit, or ask for smaller steps.")
        if reply.calls and reply.reason == "content-filter":
            raise self._error("was stopped by a content filter in a tool call", "Reword the prompt.")
        for call in reply.calls:
            yield call.complete()
        yield Finish("tool-calls" if reply.calls else reply.reason)

    async def aclose(self) -> None:
        """Close the connections. Replies under way finish first, and a later request connects afresh."""
        idle = self._idle.get([])
        self._idle.set([])
        while idle:
            await _close(idle.pop())

    @abc.abstractmethod
    def _body(self, request: ModelRequest) -> dict[str, Any]:
        """`request`, without its options, in the provider's format."""

    @abc.abstractmethod
    async def _send(self, client: Client, body: dict[str, Any], options: dict[str, Any]) -> Response:
        """Ask for a streamed reply, and return it unread."""

    @abc.abstractmethod
    def _read(self, event: Json, reply: Reply) -> Iterator[Chunk]:
        """Yield the deltas in one event, and note the rest of it in `reply`."""

    @abc.abstractmethod
    def _usage(self, counts: dict[str, Any]) -> Usage:
        """The provider's token counts as ours."""

    @contextlib.asynccontextmanager
    async def _borrow_client(self) -> AsyncIterator[Client]:
        """Each stream has a client to itself, so that one session's `aclose` cannot cut off another's reply."""
        self._idle.set(idle := self._idle.get([]))
        client = idle.pop() if idle else getattr(self._sdk, self._client_class)(**self._settings)
        try:
            yield client
        finally:
            if idle is self._idle.get():
                idle.append(client)
            else:
                await _close(client)

    def _decode(self, event: ServerSentEvent) -> Json:
        if event.data.strip() in ("", "[DONE]"):
            return None
        try:
            data = json.loads(event.data)
        except ValueError:
            raise self._error("sent an event that is not JSON", "Try again, or see the server's log.") from None
        if event.event == "error" or (isinstance(data, dict) and data.get("error")):
            raise self._error("failed in the middle of its reply", "Try again, or see the server's log.", data)
        return data

    def _explain(self, error: Exception) -> ModelError:
        import httpx2

        if isinstance(error, self._sdk.APITimeoutError | httpx2.TimeoutException):
            return self._error("did not answer in time", "Try again, or raise the model's timeout.")
        if isinstance(error, httpx2.SSEError):
            return self._error("did not answer with a stream", "Check the base URL.", str(error))
        if not isinstance(error, self._sdk.APIStatusError):
            fix = "Check the network, the base URL and that the server is running."
            return self._error("could not be reached, or hung up", fix, describe(error.__cause__ or error))
        match status := error.status_code:
            case 401 | 403:
                problem, fix = "denied access", f"Put a valid key in {self._key_variable}, or pass api_key."
            case 404:
                problem, fix = "was not found", "Check the model's id, and the path of the base URL."
            case 429:
                problem, fix = "is over a rate limit or quota", "Wait and try again, or check the account's limits."
            case _ if status >= 500:
                problem, fix = "had a server error", "Try again later, or see the server's log."
            case _:
                problem, fix = "refused the request", "Check the options, and the length of the conversation."
        return self._error(f"{problem} (HTTP {status})", fix, error.body)

    def _error(self, problem: str, fix: str, detail: Json = None) -> ModelError:
        """Word a failure. `detail` is what the server or the network said, which may quote the key."""
        for wrapper in ("error", "message"):
            if isinstance(detail, dict):
                detail = detail.get(wrapper, detail)
        if detail:
            said = as_text(detail).replace(self._key, "[key]") if self._key else as_text(detail)
            problem += ": " + " ".join(said.split())[:_MAX_DETAIL_CHARS].rstrip(".")
        return ModelError(f"{self._label} {problem}. {fix}")


def turns(messages: Iterable[Message]) -> Iterator[tuple[str, list[Part]]]:
    """The conversation as alternating `user` and `assistant` turns, without the blanks that servers refuse."""
    spoken = [message for message in messages if not all(map(_is_silent, message.content))]
    for role, group in itertools.groupby(spoken, lambda message: "user" if message.role == "tool" else message.role):
        parts = [part for message in group for part in message.content]
        yield role, [part for part in parts if isinstance(part, ReasoningPart) or not _is_silent(part)]


def input_object(call: ToolCall) -> Json:
    """A call's input as an object, since servers refuse a history that holds any other kind."""
    return call.input if isinstance(call.input, dict) else {"invalid_input": call.input}


def image_url(part: ImagePart) -> str:
    """An image's own URL, or a `data:` URL for its bytes."""
    if part.image.startswith(("http://", "https://", "data:")):
        return part.image
    guess = next((kind for mark, kind in _IMAGE_MARKS.items() if part.image.startswith(mark)), "image/png")
    return f"data:{part.media_type or guess};base64,{part.image}"


def _is_silent(part: Part) -> bool:
    return isinstance(part, ReasoningPart) or (isinstance(part, TextPart) and not part.text.strip())


def _encodable(body: dict[str, Any]) -> Any:
    """Replace lone surrogates: one, from a file name say, would fail every later request of its session."""
    return json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))


def _origin(base_url: str) -> str:
    """The scheme, host and port of a base URL, which is checked. The rest may hold a secret."""
    with contextlib.suppress(ValueError):
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and base_url.isprintable():
            return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    raise ConfigError("The base URL is not valid. Give one such as http://localhost:8080.")


@contextlib.asynccontextmanager
async def _events(response: Response) -> AsyncIterator[AsyncIterator[ServerSentEvent]]:
    """A response's events. The SDKs' own iterators abandon suspended generators when a reply reports an error."""
    import httpx2

    events = aiter(httpx2.EventSource(response, max_event_size=None))
    try:
        yield events
    finally:
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True), contextlib.suppress(Exception):
            await response.aclose()
            # `aclose` would miss the generators nested in this one. Reading on from the closed socket unwinds them all.
            async for _ in events:
                pass


async def _close(client: AsyncAnthropic | AsyncOpenAI) -> None:
    with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
        await client.close()
