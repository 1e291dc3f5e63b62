"""Runs a command's event loop so that Ctrl-C and SIGTERM end it in good order."""

from __future__ import annotations

import inspect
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
            return anyio.run(_interrupt_between_steps, main, args, backend=loop)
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


async def _interrupt_between_steps(main: Callable[..., Awaitable[T]], args: tuple[object, ...]) -> T:
    """Hold Ctrl-C back until the loop next turns, or until it is clear that some code is blocking the loop.

    trio raises it on whatever line is running. In a finalizer it is then lost, and in `subprocess` it can leave a lock
    held for ever.
    """
    import trio

    interrupt, token = signal.getsignal(signal.SIGINT), trio.lowlevel.current_trio_token()
    if not callable(interrupt):
        return await main(*args)
    is_held = False

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal is_held
        if not is_held:
            is_held = True
            signal.signal(signal.SIGALRM, release)
            signal.alarm(_PATIENCE_SECONDS)
            token.run_sync_soon(lambda: release(number, inspect.currentframe()))

    def release(number: int, frame: FrameType | None) -> None:
        nonlocal is_held
        if is_held:
            is_held = False
            signal.alarm(0)
            interrupt(signal.SIGINT, frame)

    signal.signal(signal.SIGINT, hold)
    try:
        return await main(*args)
    finally:
        signal.signal(signal.SIGINT, interrupt)
