"""Runs a command's event loop so that Ctrl-C and SIGTERM end it in good order."""

from __future__ import annotations

import signal
import threading
from collections.abc import Awaitable, Callable
from types import FrameType
from typing import TypeVar

import anyio

T = TypeVar("T")

TERMINATING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_PATIENCE_SECONDS = 1


def run_interruptibly(main: Callable[..., Awaitable[T]], *args: object, loop: str) -> T:
    """Run `main` on the event loop named `loop`. Either signal raises `KeyboardInterrupt`."""
    if threading.current_thread() is threading.main_thread():
        _treat_termination_as_interrupt()
        if loop == "trio" and hasattr(signal, "alarm"):
            return anyio.run(_cancel_on_interrupt, main, args, backend=loop)
    return anyio.run(main, *args, backend=loop)


def _treat_termination_as_interrupt() -> None:
    """Commands run in process groups of their own, which only an orderly exit will end."""

    def interrupt(*_: object) -> None:
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            raise KeyboardInterrupt
        signal.raise_signal(signal.SIGINT)

    for number in TERMINATING_SIGNALS:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, interrupt)


async def _cancel_on_interrupt(main: Callable[..., Awaitable[T]], args: tuple[object, ...]) -> T:
    """Have Ctrl-C cancel `main`, as it does under asyncio.

    trio would raise it on whatever line of a task is running. In a finalizer it is then lost, and in `subprocess` it
    can leave a lock held for ever. That is kept for a second Ctrl-C, and for code that goes on blocking the loop.
    """
    import trio

    interrupt, scope = signal.getsignal(signal.SIGINT), trio.CancelScope()
    if not callable(interrupt):
        return await main(*args)

    def handle(number: int, frame: FrameType | None) -> None:
        if scope.cancel_called or trio.lowlevel.currently_ki_protected():
            interrupt(signal.SIGINT, frame)
        else:
            scope.cancel()
            signal.signal(signal.SIGALRM, handle)
            signal.alarm(_PATIENCE_SECONDS)
            trio.lowlevel.current_trio_token().run_sync_soon(signal.alarm, 0)

    signal.signal(signal.SIGINT, handle)
    try:
        with scope:
            result = await main(*args)
    finally:
        signal.signal(signal.SIGINT, interrupt)
    if scope.cancel_called:
        raise KeyboardInterrupt
    return result
