"""An event loop in a thread of its own, which plain code, or code on another loop, can wait on."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import anyio
import anyio.from_thread
import anyio.lowlevel

T = TypeVar("T")


class SideLoop:
    """Runs async steps for a caller that cannot await. `backend` is `"trio"` or `"asyncio"`."""

    def __init__(self, backend: str) -> None:
        self._stack = contextlib.ExitStack()
        self._portal = self._stack.enter_context(anyio.from_thread.start_blocking_portal(backend))

    def run(self, step: Callable[[], Awaitable[T]]) -> T:
        """Wait for `step`. What it raises, `pytest.fail` included, is raised here and leaves the loop running."""
        future = _off_loop(lambda: self._portal.start_task_soon(_carry, step))
        try:
            return _unpack(future.result())
        finally:
            if not future.done():
                _off_loop(future.cancel)  # After a Ctrl-C, the step must not hold up the clean-up.

    async def arun(self, step: Callable[[], Awaitable[T]]) -> T:
        """The same from an asyncio task. Cancelling that cancels the step."""
        import asyncio  # A program on trio need not pay for it.

        return _unpack(await asyncio.wrap_future(self._portal.start_task_soon(_carry, step)))

    def hold(self, manager: contextlib.AbstractAsyncContextManager[T]) -> T:
        """Enter `manager` on the loop, until `close`."""
        return _off_loop(lambda: self._stack.enter_context(self._portal.wrap_async_context_manager(manager)))

    def close(self) -> None:
        """Leave what is held, and stop the loop."""
        _off_loop(self._stack.close)


async def _carry(step: Callable[[], Awaitable[T]]) -> tuple[T | None, BaseException | None]:
    try:
        return await step(), None
    except anyio.get_cancelled_exc_class():
        raise
    except BaseException as error:
        return None, error


def _unpack(carried: tuple[T | None, BaseException | None]) -> T:
    value, error = carried
    if error is not None:
        raise error
    return cast(T, value)


def _off_loop(function: Callable[[], T]) -> T:
    """trio refuses to talk to another loop from its own thread, which is where an async test runs."""
    try:
        anyio.lowlevel.current_token()
    except anyio.NoEventLoopError:
        pass
    else:
        with ThreadPoolExecutor(1) as helper:
            return helper.submit(function).result()
    return function()
