"""`cline-hooks run -i`: one turn after another, until the input ends or a signal ends it."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import anyio
import anyio.lowlevel

from ..data.errors import ConfigError
from ..host.config import SessionConfig
from .conversation import Conversation
from .interrupts import TERMINATING_SIGNALS
from .terminal import MAX_PROMPT_BYTES, Exit, decode_prompt, is_interactive, say, show_error
from .views import Transcript, View

_ReadLine = Callable[[], Awaitable[str | None]]


async def chat(config: SessionConfig, view: View, first: str | None) -> Exit:
    """Hold a chat that starts with `first`, if that is given."""
    async with Conversation.open(config, view) as conversation:
        conversation.warn_of_shadowed()
        read = _choose_reader(conversation, view)
        status = Exit.INTERRUPTED
        with _receive_signals() as signals:
            async with anyio.create_task_group() as group:
                group.start_soon(_obey, signals, conversation, group.cancel_scope)
                status = await _take_turns(conversation, read, first)
                group.cancel_scope.cancel()
        return status


async def _take_turns(conversation: Conversation, read: _ReadLine, first: str | None) -> Exit:
    status = await conversation.submit(first) if first else Exit.COMPLETED
    while not conversation.is_over:
        try:
            line = await read()
        except ConfigError as error:  # The line is too long, and may never end.
            show_error(error)
            return Exit.USAGE
        if line is None:
            break
        if line.strip():
            status = await conversation.submit(line) or status
    # A person has seen each failure; a program that pipes lines in has only the status.
    return Exit.COMPLETED if is_interactive() else status


def _choose_reader(conversation: Conversation, view: View) -> _ReadLine:
    if not (is_interactive() and sys.stderr.isatty() and isinstance(view, Transcript)):
        return _PlainLines().read
    from .line_editor import LineEditor

    say("/help lists the commands. Ctrl-C aborts a run, and Ctrl-D ends the chat.", "dim", err=True)
    return LineEditor(conversation.commands.values()).read


class _PlainLines:
    """Standard input, read without a thread: one that waits on an open pipe would keep Python from exiting."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    async def read(self) -> str | None:
        await anyio.lowlevel.checkpoint()
        is_whole = b"\n" in self._buffer
        while not is_whole and len(self._buffer) <= MAX_PROMPT_BYTES and (chunk := await self._read_chunk()):
            self._buffer += chunk
            is_whole = b"\n" in chunk
        if not self._buffer:
            return None
        line, _, self._buffer = self._buffer.partition(b"\n")
        return decode_prompt(line).removesuffix("\r")

    async def _read_chunk(self) -> bytes:
        if sys.stdin is None:
            return b""
        # An event loop refuses to wait on a file, which is always ready.
        if not select.select([sys.stdin], [], [], 0)[0]:
            await anyio.wait_readable(sys.stdin.fileno())
        return os.read(sys.stdin.fileno(), 65536)


async def _obey(signals: AsyncIterator[signal.Signals], conversation: Conversation, whole: anyio.CancelScope) -> None:
    async for number in signals:
        if number == signal.SIGINT and is_interactive():
            conversation.interrupt()
        else:
            whole.cancel()


@contextlib.contextmanager
def _receive_signals() -> Iterator[AsyncIterator[signal.Signals]]:
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, *TERMINATING_SIGNALS)}
    wanted = [number for number, handler in handlers.items() if handler is not signal.SIG_IGN]
    try:
        with anyio.open_signal_receiver(*wanted) as signals:
            yield signals
    finally:
        # asyncio leaves the defaults behind, under which a signal would cut the plugins' disposal short.
        for number in wanted:
            signal.signal(number, handlers[number])
