"""What outlives any one set of plugins: the task group, automation, and the context that all of them start from."""

from __future__ import annotations

import contextlib
from typing import Self

import anyio
from anyio.abc import TaskGroup

from ..registry.context import PluginContext
from ..registry.lifetime import close_task_group, open_task_group
from .automation import Automation

_CONCURRENT_GIT_LOOKUPS = 8


class Site:
    """Leaving it lets automation's subscribers catch up, and then closes whatever is on `cleanup`."""

    group: TaskGroup
    cleanup: contextlib.AsyncExitStack

    def __init__(self, context: PluginContext) -> None:
        self.context = context
        sink: object = context.automation
        self.automation = sink if isinstance(sink, Automation) else None

    async def __aenter__(self) -> Self:
        self.git_limiter = anyio.CapacityLimiter(_CONCURRENT_GIT_LOOKUPS)
        async with contextlib.AsyncExitStack() as stack:
            self.group = await open_task_group()
            stack.push_async_callback(close_task_group, self.group)
            if self.automation:
                self.automation._open(self.group)
                stack.push_async_callback(self.automation._close)
            self.cleanup = stack.pop_all()
        return self

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if self.automation and error is None:
                await self.automation._flush()
        finally:
            await self.cleanup.aclose()
