"""Tells the observers that a run is over, whatever is being cancelled around it."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import anyio

from ..data.events import Event
from ..data.messages import Message
from ..data.runs import RunResult
from ..hooks.relay import Hooks
from ..registry.lifetime import GRACE_SECONDS, close_task_group, open_task_group
from ..registry.reports import log
from .record import Record

# Events have time of their own, so that a stuck listener cannot use up `after_run`'s, nor the other way round.
_EVENT_SECONDS = 1


class Ending:
    """The last events and `after_run`. Once the run is aborted or cancelled, each step has a deadline.

    They run in a task of their own, because no shield holds against asyncio's `task.cancel()`.
    """

    def __init__(self, record: Record, hooks: Hooks, hurried: bool) -> None:
        self._record = record
        self._hooks = hooks
        self._hurried = hurried
        self._step: tuple[anyio.CancelScope, float] | None = None
        self._done = anyio.Event()
        self._escaped: BaseException | None = None

    async def tell(self, closing: Sequence[Message], result: RunResult) -> None:
        """Announce the `closing` messages and the `result`. A cancellation is raised only after that."""
        group = await open_task_group()
        try:
            group.start_soon(self._tell, closing, result, name="the end of a run")
            if not self._hurried:
                await self._done.wait()
        finally:
            self._hurry()
            group.cancel_scope.shield = True
            await close_task_group(group)
        if self._escaped is not None:
            raise self._escaped

    async def _tell(self, closing: Sequence[Message], result: RunResult) -> None:
        record = self._record
        last = Event("run-failed" if result.status == "failed" else "run-finished", record.snapshot, result=result)
        try:
            if closing:
                await self._take_step("on_event", _EVENT_SECONDS, record.announce, closing)
            await self._take_step("after_run", GRACE_SECONDS, self._hooks.after_run, record.snapshot, result)
            await self._take_step("on_event", _EVENT_SECONDS, record.emit, last)
        except BaseException as error:
            self._escaped = error  # Such as KeyboardInterrupt, which the task group would wrap.
        finally:
            self._done.set()

    async def _take_step(self, hook: str, seconds: float, step: Callable[..., Awaitable[Any]], *args: object) -> None:
        with anyio.move_on_after(seconds if self._hurried else math.inf, shield=True) as scope:
            self._step = scope, seconds
            await step(*args)
        if scope.cancelled_caught:
            log.warning(
                "%s was cut off after %g s, as the run was aborted. Later plugins were not called.", hook, seconds
            )

    def _hurry(self) -> None:
        if self._step is not None and not self._done.is_set():
            scope, seconds = self._step
            scope.deadline = min(scope.deadline, anyio.current_time() + seconds)
        self._hurried = True
