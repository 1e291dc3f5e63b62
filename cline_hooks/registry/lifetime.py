"""Background work and clean-up that end with their owner."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import anyio
from anyio.abc import TaskGroup

from .._util.callables import call
from .._util.log import log
from .._util.tasks import GRACE_SECONDS
from ..data.errors import PluginError, describe, is_failure


class Lifetime:
    """One plugin's background tasks and disposers."""

    def __init__(self, plugin: str, group: TaskGroup | None) -> None:
        self._plugin = plugin
        self._group = group
        self._tasks: dict[anyio.CancelScope, anyio.Event] = {}
        self._disposers: list[Callable[[], Any]] = []
        self._ended = False

    def on_dispose(self, function: Callable[[], Any]) -> None:
        """Remember to call `function` at the end."""
        self._check("on_dispose", function)
        self._disposers.append(function)

    def start_task(self, function: Callable[..., Any], *args: object) -> None:
        """Run `function(*args)` in the background."""
        self._check("start_task", function)
        if self._group is None:
            raise PluginError("ctx.start_task needs an owner for the task: use `async with manager`.", self._plugin)
        scope = anyio.CancelScope()
        self._tasks[scope] = anyio.Event()
        self._group.start_soon(self._run, scope, function, args, name=f"{self._plugin} background task")

    async def end(self) -> None:
        """Cancel the tasks, then call the disposers, last registered first. Works under cancellation."""
        self._ended = True
        if self._tasks:
            with anyio.move_on_after(GRACE_SECONDS, shield=True):
                for scope in self._tasks:
                    scope.cancel()
                for done in list(self._tasks.values()):
                    await done.wait()
        # A stack goes on to the next whatever is raised.
        async with contextlib.AsyncExitStack() as stack:
            for disposer in self._disposers:
                stack.push_async_callback(self._dispose, disposer)
            self._disposers = []

    async def _dispose(self, disposer: Callable[[], Any]) -> None:
        with anyio.move_on_after(GRACE_SECONDS, shield=True) as scope:
            await self._logged("an on_dispose function", disposer, ())
        if scope.cancelled_caught:
            log.warning('Plugin "%s": an on_dispose function took over %s s.', self._plugin, GRACE_SECONDS)

    def _check(self, method: str, function: object) -> None:
        if not callable(function):
            getattr(function, "close", lambda: None)()  # Spares the user a second, "never awaited" message.
            raise PluginError(f"ctx.{method} takes a function: pass `work`, not `work()`.", self._plugin)
        if self._ended:
            raise PluginError(f"ctx.{method} was called after the session had ended.", self._plugin)

    async def _run(self, scope: anyio.CancelScope, function: Callable[..., Any], args: tuple[object, ...]) -> None:
        try:
            with scope:
                await self._logged("a background task", function, args)
        finally:
            self._tasks.pop(scope).set()

    async def _logged(self, what: str, function: Callable[..., Any], args: tuple[object, ...]) -> None:
        try:
            await call(function, *args)
        except BaseException as error:
            if not is_failure(error):
                raise
            log.warning('Plugin "%s": %s raised %s', self._plugin, what, describe(error), exc_info=error)
