"""Deadlines that cost almost nothing until the code that they watch really suspends."""

from __future__ import annotations

import contextlib
import inspect
import math
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any

import anyio


class OverranError(Exception):
    """Something outlasted its deadline. Unlike a `TimeoutError`, this never comes from the watched code."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer within {seconds:g} s")
        self.seconds = seconds


class Clock:
    """Times a series of coroutines, each against its own deadline. Call `release` when the series ends.

    A cancel scope costs many times a hook call, so coroutines share one until one of them suspends and uses it up.
    It must be open before a coroutine starts, or it would not nest with the coroutine's own scopes.
    """

    _scope: anyio.CancelScope | None = None

    @types.coroutine
    def wait(self, coroutine: Coroutine[Any, Any, Any], seconds: float) -> Generator[Any, Any, Any]:
        """Await `coroutine`; raise `OverranError` if it is still going `seconds` after it first suspends."""
        scope = self._scope
        if scope is None:
            scope = self._scope = anyio.CancelScope().__enter__()
        try:
            signal = coroutine.send(None)
        except StopIteration as done:
            return done.value
        self._scope = None
        with contextlib.ExitStack() as stack:
            stack.push(scope)
            scope.deadline = anyio.current_time() + seconds
            result = yield from _resume(coroutine, signal)
        # A coroutine that swallowed its cancellation is still late.
        if scope.cancel_called:
            raise OverranError(seconds)
        return result

    def release(self) -> None:
        """Leave the shared scope, if one is open."""
        if (scope := self._scope) is not None:
            self._scope = None
            scope.__exit__(None, None, None)


def _resume(coroutine: Coroutine[Any, Any, Any], signal: object) -> Generator[Any, Any, Any]:
    """`await`, for a coroutine that has already yielded its first `signal` to the event loop."""
    while True:
        try:
            step, value = coroutine.send, (yield signal)
        except BaseException as error:
            step, value = coroutine.throw, error
        try:
            signal = step(value)
        except StopIteration as done:
            return done.value


async def await_within(seconds: float | None, awaitable: Awaitable[Any]) -> Any:
    """Await one thing of any awaitable kind under a deadline."""
    coroutine = awaitable if isinstance(awaitable, types.CoroutineType) else _as_coroutine(awaitable)
    clock = Clock()
    try:
        return await clock.wait(coroutine, math.inf if seconds is None else seconds)
    finally:
        clock.release()


async def _as_coroutine(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


async def call_within(seconds: float | None, function: Callable[..., Any], *args: object) -> Any:
    """Call a plain or async `function`. A plain one runs inline, where no deadline can reach it."""
    result = function(*args)
    return await await_within(seconds, result) if inspect.isawaitable(result) else result
