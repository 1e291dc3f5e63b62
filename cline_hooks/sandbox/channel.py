"""JSON Lines over a pair of pipes.

A request is `{"id", "method", "params"}`. Its reply is any number of `{"id", "item"}`, then `{"id", "result"}` or
`{"id", "error": {"type", "problem", "location"}}`. A notification is a request with no `id`, and gets no reply.
"""

from __future__ import annotations

import json
import os
import select
import threading
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ..data.errors import WireError
from ..data.files import MAX_BYTES

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_TOO_LARGE = "a message between the plugin and its host is larger than 64 MiB. Send less at a time."


def _line(message: dict[str, Any]) -> bytes:
    if len(text := _encode(message)) > MAX_BYTES:
        raise WireError(_TOO_LARGE)
    return f"{text}\n".encode()


class Inbox:
    """Reads messages from a pipe."""

    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._partial = bytearray()
        self._poll = select.poll()
        self._poll.register(fd, select.POLLIN)

    async def receive(self) -> list[dict[str, Any]]:
        """The messages that have arrived: at least one, or none once the other side has closed the pipe."""
        while True:
            await anyio.wait_readable(self._fd)
            if (messages := self._read()) != []:
                return messages or []

    def receive_within(self, milliseconds: int) -> list[dict[str, Any]]:
        """Block for a moment, and return any messages that arrive."""
        return (self._poll.poll(milliseconds) and self._read()) or []

    def _read(self) -> list[dict[str, Any]] | None:
        """The whole lines that can be read now, or `None` at the end of the pipe."""
        try:
            data = os.read(self._fd, 1 << 16)
        except BlockingIOError:
            return []
        self._partial += data
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            return [json.loads(line.decode()) for line in lines]
        if len(self._partial) > MAX_BYTES:
            raise WireError(_TOO_LARGE)
        return [] if data else None


class Outbox:
    """The host's way to write: it never blocks, and a message is queued whole or not at all."""

    def __init__(self, fd: int, group: TaskGroup) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._group = group
        self._backlog = bytearray()

    def send(self, message: dict[str, Any]) -> None:
        """Write what the pipe will take now, and the rest in the background."""
        was_idle = not self._backlog
        self._backlog += _line(message)
        if was_idle and self._write_some():
            self._group.start_soon(self._write_backlog)

    def _write_some(self) -> bool:
        """Returns whether more is left."""
        try:
            del self._backlog[: os.write(self._fd, self._backlog)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._backlog.clear()  # The reader will see that the worker has gone.
        return bool(self._backlog)

    async def _write_backlog(self) -> None:
        while True:
            await anyio.wait_writable(self._fd)
            if not self._write_some():
                return


class BlockingOutbox:
    """A worker's way to write, from any thread. Its host is always reading, so it never blocks for long."""

    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, True)
        self._fd = fd
        self._lock = threading.Lock()

    def send(self, message: dict[str, Any]) -> None:
        """Write one message."""
        data = memoryview(_line(message))
        with self._lock:
            while data:
                data = data[os.write(self._fd, data) :]
