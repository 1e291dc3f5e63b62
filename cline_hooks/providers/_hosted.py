"""What the models behind an HTTP API share: settings, connections, and the course of a request."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic
from urllib.parse import urlsplit

import anyio
from anyio.lowlevel import RunVar

from ..data.errors import ConfigError, import_extra
from ..data.frozen import EMPTY, Json, as_text, freeze
from ._api import Api, Client, Refusal, Reply
from ._failures import TRY_AGAIN, Failures
from ._refused import blame, without
from ._turns import read_turns, seal
from .model import Chunk, Finish, ModelRequest

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from httpx2 import Response, ServerSentEvent
    from openai import AsyncOpenAI

_CLOSE_SECONDS = 1
# The statuses with which servers object to what a request holds. For an image, OpenRouter's is 404 and llama.cpp's 500.
_OBJECTIONS = (400, 404, 405, 413, 422, 500)


class HostedModel(Generic[Client]):
    """A model reached through its provider's SDK, which has the same name as `provider_id`."""

    provider_id: ClassVar[str]
    _client_class: ClassVar[str]
    _first_api: ClassVar[type[Api[Any]]]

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
        key_variable = f"{name.upper()}_API_KEY"
        key = (api_key or os.environ.get(key_variable, "")).strip()
        base_url = base_url or os.environ.get(f"{name.upper()}_BASE_URL") or None
        if not key and not base_url:
            raise ConfigError(
                f'The "{name}" provider has no API key. Set {key_variable} or pass api_key; '
                "for a server that needs no key, give its base URL."
            )
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(f"The API key holds a line break or a non-ASCII character. Check {key_variable}.")
        self.model_id = model_id
        label = f'Model "{name}:{model_id}"' + (f" at {_origin(base_url)}" if base_url else "")
        self._failures = Failures(label, key, key_variable)
        self._options = freeze(options)
        self._api: Api[Client] = self._first_api(model_id)
        self._refused: set[int] = set()
        # The SDKs insist on a key, even for a server that takes none.
        self._settings: dict[str, Any] = {
            "api_key": key or "no-key",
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

        reply = Reply()
        try:
            async with self._borrow_client() as client:
                api, response = await self._ask(client, request)
                async with _events(response) as events:
                    async for event in events:
                        for delta in api.read(self._decode(event), reply):
                            yield delta
        except (self._sdk.APIError, httpx2.RequestError, OSError) as error:
            # Not chained, because a traceback would show the server's words with the key unmasked.
            raise self._failures.explain(error, self._sdk) from None
        for chunk in self._conclude(api, reply):
            yield chunk

    async def aclose(self) -> None:
        """Close the connections. Replies under way finish first, and a later request connects afresh."""
        idle = self._idle.get([])
        self._idle.set([])
        while idle:
            await _close(idle.pop())

    async def _ask(self, client: Client, request: ModelRequest) -> tuple[Api[Client], Response]:
        """Send the request, and again for as long as each refusal shows something else to change."""
        given = {**self._options, **request.options}
        options = {name: self._sdk.omit if value is None else value for name, value in given.items()}
        api = first = self._api
        turns = without(list(read_turns(request.messages)), self._refused)
        refused: set[int] = set()
        while True:
            body = _encodable(api.body(request, turns))
            try:
                response = await api.send(client, body, options)
            except self._sdk.APIStatusError as error:
                if error.status_code not in _OBJECTIONS:
                    raise
                refusal = Refusal(error.status_code, as_text(error.body), body)
                if other := api.adjusted(refusal):
                    api = other
                elif blamed := blame(turns, refusal):
                    turns = without(turns, blamed)
                    refused |= blamed
                else:
                    raise
            else:
                # Only a change that has helped is kept for later requests.
                self._refused |= refused
                if api is not first:
                    self._api = api
                return api, response

    def _conclude(self, api: Api[Client], reply: Reply) -> Iterator[Chunk]:
        fail = self._failures.error
        if reply.ending is None:
            raise fail("broke off its reply", TRY_AGAIN, reply.error)
        if reply.reason is None or reply.error:
            if reply.counts:
                yield api.usage(reply.counts)
            raise fail("broke off its reply", TRY_AGAIN, reply.error or f'the finish reason is "{reply.ending}"')
        if reply.kept:
            yield seal(self.model_id, reply.kept)
        yield api.usage(reply.counts)
        # Even arguments that parse may be partial: some servers close the brackets of a truncated call.
        if reply.calls and reply.reason == "max-tokens":
            raise fail("ran out of tokens in a tool call", "Raise the option max_tokens, or ask for smaller steps.")
        if reply.calls and reply.reason == "content-filter":
            raise fail("was stopped by a content filter in a tool call", "Reword the prompt.")
        yield from (call.complete() for call in reply.calls)
        yield Finish("tool-calls" if reply.calls else reply.reason)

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
            raise self._failures.error("sent an event that is not JSON", TRY_AGAIN) from None
        if event.event == "error" or (isinstance(data, dict) and (data.get("error") or data.get("type") == "error")):
            raise self._failures.error("failed in the middle of its reply", TRY_AGAIN, data)
        return data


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
