"""A plugin's worker over time: deadlines, events that do not wait, and a new worker after a hang or a crash."""

from __future__ import annotations

import collections
import contextlib
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any

import anyio
from anyio.abc import TaskGroup

from .._util.deadlines import OverranError, await_within
from .._util.log import log
from .._util.tasks import GRACE_SECONDS
from ..data.errors import ClineHooksError, RelayedError
from .connection import Connection, Reply, WorkerLostError

_EVENT_WINDOW = 1024
"""How many events may be on their way before the stream has to wait for the observer."""
_MOST_RESTARTS_FOR_EVENTS = 3

Arguments = Mapping[str, Any] | None


class Remote:
    """Calls into one plugin's worker. `prepare(connection)` makes a new worker ready; `announce(text)` says so."""

    def __init__(
        self,
        name: str,
        group: TaskGroup,
        connect: Callable[[], Connection],
        prepare: Callable[[Connection], Awaitable[None]],
        announce: Callable[[str], Awaitable[None]],
    ) -> None:
        self.name = name
        self.hook_seconds: float = 30
        self._group = group
        self._connect = connect
        self._prepare = prepare
        self._announce = announce
        self._connection: Connection | None = None
        self._starting: Connection | None = None
        self._lock = anyio.Lock()
        self._events: collections.deque[Reply] = collections.deque()
        self._restarts = 0
        self._closed = False

    async def connection(self) -> Connection:
        """The live worker, which is started if need be."""
        if (old := self._connection) is not None:
            if old.cancelling:
                # A request sent to a stuck worker would be lost with it.
                for reply in list(old.cancelling):
                    await reply.ended()
            if old.lost is None:
                return old
        async with self._lock:
            old = self._connection
            if old is not None and old.lost is None:
                return old
            new = self._connection = await self._start()
        if old is not None:
            self._restarts += 1
            notice = f'Plugin "{self.name}" has a new worker, and its state was lost. The last one ended: {old.lost}.'
            log.warning("%s", notice)
            await self._announce(notice)
        return new

    async def _start(self) -> Connection:
        if self._closed:
            raise WorkerLostError("was called after its session had closed.")
        new = self._connect()
        # `run` outlives cancellation, so a cancelled `start` would wait for it for ever.
        with anyio.CancelScope(shield=True):
            await self._group.start(new.run)
        self._starting = new
        try:
            if self._closed:
                new.kill("the session ended")
            await self._prepare(new)
        except BaseException:
            await _end(new, "it could not be made ready")
            raise
        finally:
            self._starting = None
        return new

    async def call(self, method: str, params: dict[str, Any], *more: Any) -> Any:
        """`ask` the live worker. Waiting for earlier events or a new worker does not count towards the time limit."""
        if self._events:
            await self._wait_for_events(0)
        result = await ask(await self.connection(), method, params, *more)
        self._restarts = 0
        return result

    async def stream(self, method: str, params: dict[str, Any], arguments: Arguments) -> AsyncGenerator[Any, None]:
        """Make a request and yield its items."""
        connection = await self.connection()
        reply = connection.request(method, params, arguments)
        try:
            while reply.items or reply.final is None:
                if reply.items:
                    yield reply.items.popleft()
                else:
                    await reply.changed()
        finally:
            connection.cancel(reply)
        read_final(reply.final)

    async def post(self, params: dict[str, Any], arguments: Arguments, on_final: Callable[[Any], None]) -> None:
        """Send an event to a hook, and wait only if too many are on their way."""
        await self._wait_for_events(_EVENT_WINDOW - 1)
        if self._restarts >= _MOST_RESTARTS_FOR_EVENTS and self._connection and self._connection.lost:
            # Otherwise an observer that always crashes would cost a new process for every token.
            raise WorkerLostError("keeps losing its worker, so it gets no events until another of its hooks is called.")
        reply = (await self.connection()).request("hook", params, arguments)
        reply.on_final = on_final
        self._events.append(reply)

    async def close(self) -> None:
        """Let the worker see the last events and dispose of its plugin, then end it."""
        self._closed = True
        if self._starting is not None:
            await _end(self._starting, "the session ended")
        if (connection := self._connection) is None:
            return
        try:
            with anyio.move_on_after(GRACE_SECONDS, shield=True):
                await self._wait_for_events(0)
            with anyio.CancelScope(shield=True), contextlib.suppress(ClineHooksError, OverranError):
                await ask(connection, "close", {}, None, 2 * GRACE_SECONDS)
        finally:
            await _end(connection, "the session ended")

    async def _wait_for_events(self, most: int) -> None:
        """Wait until at most `most` events are unanswered. Each has its own deadline, from when it is next."""
        events = self._events
        while events:
            if events[0].final is not None:
                events.popleft()
            elif len(events) <= most:
                return
            else:
                try:
                    await await_within(self.hook_seconds, events[0].changed())
                except OverranError as error:
                    assert self._connection is not None
                    self._connection.kill(f"on_event gave {error}")


async def ask(
    connection: Connection,
    method: str,
    params: dict[str, Any],
    arguments: Arguments = None,
    seconds: float | None = None,
    on_item: Callable[[Any], None] | None = None,
) -> Any:
    """One request to one worker. A worker that overruns is ended: a plain `def` would never notice a cancellation."""
    reply = connection.request(method, params, arguments)
    sent_at = time.perf_counter()
    if connection.is_quick and reply.final is None:
        connection.glance()
        if reply.final is not None and not reply.items:
            return read_final(reply.final)
    deadline = math.inf if seconds is None else anyio.current_time() + seconds
    try:
        with anyio.CancelScope(deadline=deadline):
            while reply.items or reply.final is None:
                if not reply.items:
                    await reply.changed()
                elif on_item is not None:
                    on_item(reply.items.popleft())
                else:
                    reply.items.clear()
            return read_final(reply.final)
        raise OverranError(seconds or 0)
    finally:
        connection.is_quick = time.perf_counter() - sent_at < 0.001
        if reply.final is None and anyio.current_time() >= deadline:
            connection.kill(f"it gave no answer within {seconds:g} s")
        connection.cancel(reply)


def read_final(message: Mapping[str, Any]) -> Any:
    """A reply's result; or else raise what the worker reported, or that it was lost."""
    if "result" in message:
        return message["result"]
    if "lost" in message:
        raise WorkerLostError(f"lost its worker: {message['lost']}.")
    raise RelayedError(message["error"]["problem"], message["error"]["location"], message["error"]["type"])


async def _end(connection: Connection, why: str) -> None:
    connection.kill(why)
    with anyio.CancelScope(shield=True):
        await connection.ended.wait()
