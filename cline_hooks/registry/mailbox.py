"""Gets values from plain code, in any thread, to async code on the event loop."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from .lifetime import Lifetime

MOST_WAITING = 10_000


class LoopThread:
    """The event loop that is running when this is made."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._token = anyio.lowlevel.current_token()

    def call(self, function: Callable[..., object], *args: object) -> None:
        """Call `function` on the loop, from any thread. Once the loop has ended, nothing happens."""
        if threading.get_ident() == self._thread:
            function(*args)
            return
        from anyio import from_thread  # Slow to import, and few plugins need it.

        with contextlib.suppress(anyio.RunFinishedError):
            from_thread.run_sync(function, *args, token=self._token)


class Mailbox:
    """Delivers values in order, from a task that exists only while some wait. Past 10,000, the oldest are dropped."""

    _waiting: collections.deque[Any]
    _lifetime: Lifetime | None = None
    _idle: anyio.Event | None = None
    _open = True

    def __init__(self, owner: str, group: TaskGroup, deliver: Callable[[Any], Awaitable[None]]) -> None:
        self._owner = owner
        self._group = group
        self._deliver = deliver

    @property
    def is_full(self) -> bool:
        """Whether the next value would push one out."""
        return self._idle is not None and len(self._waiting) == MOST_WAITING

    def put(self, value: object) -> None:
        """Queue `value`. Call this on the loop."""
        if not self._open:
            return
        if self._idle is None:
            self._idle, self._waiting = anyio.Event(), collections.deque(maxlen=MOST_WAITING)
            self._lifetime = self._lifetime or Lifetime(self._owner, self._group)
            self._lifetime.start_task(self._drain, self._idle)
        self._waiting.append(value)

    async def flush(self) -> None:
        """Take no more values, and wait for those that are queued."""
        self._open = False
        if self._idle is not None:
            await self._idle.wait()

    async def close(self) -> None:
        """Take no more values, and drop those that are queued."""
        self._open = False
        if self._lifetime is not None:
            await self._lifetime.end()

    async def _drain(self, idle: anyio.Event) -> None:
        try:
            while self._waiting:
                await self._deliver(self._waiting.popleft())
        finally:
            self._idle = None
            idle.set()
