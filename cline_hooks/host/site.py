"""What outlives any one set of plugins: the task group, automation, and the context that all of them start from."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator

import anyio
import attrs
from anyio.abc import TaskGroup

from .._util.tasks import open_task_group
from ..registry.context import PluginContext
from .automation import Automation


@attrs.frozen
class Site:
    """What is put on `cleanup` is closed before the task `group` is."""

    context: PluginContext
    group: TaskGroup
    cleanup: contextlib.AsyncExitStack = attrs.Factory(contextlib.AsyncExitStack)
    git_limiter: anyio.CapacityLimiter = attrs.Factory(lambda: anyio.CapacityLimiter(8))


@contextlib.asynccontextmanager
async def open_site(context: PluginContext) -> AsyncIterator[Site]:
    """A site with a task group of its own. Unless the block raises, automation's subscribers catch up at its end."""
    async with contextlib.AsyncExitStack() as cleanup:
        group, automation = await open_task_group(cleanup), context.automation
        if isinstance(automation, Automation):
            automation._open(group)
            cleanup.push_async_callback(automation._close)
        yield Site(context, group, cleanup)
        if isinstance(automation, Automation):
            await automation._flush()
