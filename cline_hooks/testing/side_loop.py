"""An event loop in a thread of its own, which plain code can wait on from any test."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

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

        async def carry() -> tuple[Any, BaseException | None]:
            try:
                return await step(), None
            except anyio.get_cancelled_exc_class():
                raise
            except BaseException as error:
                return None, error

        future = _off_loop(self._portal.start_task_soon, carry)
        try:
            value, error = future.result()
        finally:
            if not future.done():
                _off_loop(future.cancel)  # After a Ctrl-C, the step must not hold up the clean-up.
        if error is not None:
            raise error
        return cast(T, value)

    def hold(self, manager: contextlib.AbstractAsyncContextManager[Any]) -> None:
        """Enter `manager` on the loop, until `close`."""
        _off_loop(self._stack.enter_context, self._portal.wrap_async_context_manager(manager))

    def close(self) -> None:
        """Leave what is held, and stop the loop."""
        _off_loop(self._stack.close)


def _off_loop(function: Callable[..., T], *args: object) -> T:
    """trio refuses to talk to another loop from its own thread, which is where an async test runs."""
    try:
        anyio.lowlevel.current_token()
    except anyio.NoEventLoopError:
        pass
    else:
        with ThreadPoolExecutor(1) as helper:
            return helper.submit(function, *args).result()
    return function(*args)
