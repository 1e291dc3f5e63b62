"""Task groups that span calls, and work that must be seen through whatever is being cancelled around it."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

import anyio
from anyio.abc import TaskGroup

from .log import log

Step = tuple[Callable[[], Awaitable[object]], float, str]

GRACE_SECONDS = 5
"""How long clean-up may take while everything around it is being cancelled."""


async def open_task_group(stack: AsyncExitStack) -> TaskGroup:
    """Enter a task group, which closing `stack` in this same task cancels and leaves.

    It is not told of any exception under way, which it would wrap in a group.
    """
    group = await anyio.create_task_group().__aenter__()
    stack.push_async_callback(group.__aexit__, None, None, None)
    stack.callback(group.cancel_scope.cancel)
    return group


async def see_through(*steps: Step, hurried: bool = False) -> None:
    """Take each `(step, seconds, warning)` to its end, and only then let a cancellation through.

    Once the caller is cancelled or `hurried`, a step has its seconds, after which it is cut off with its warning.
    The steps run in a task of their own, because no shield holds against asyncio's `task.cancel()`.
    """
    done, escaped = anyio.Event(), list[BaseException]()
    limit, seconds = anyio.CancelScope(), 0.0

    async def take_steps() -> None:
        nonlocal limit, seconds
        try:
            for step, seconds, warning in steps:
                with anyio.move_on_after(seconds if hurried else math.inf, shield=True) as limit:
                    await step()
                if limit.cancelled_caught:
                    log.warning("%s", warning)
        except BaseException as error:
            escaped.append(error)  # Such as KeyboardInterrupt, which the task group would wrap.
        finally:
            done.set()

    group = await open_task_group(stack := AsyncExitStack())
    try:
        group.start_soon(take_steps)
        if not hurried:
            await done.wait()
    finally:
        hurried, limit.deadline = True, min(limit.deadline, anyio.current_time() + seconds)
        group.cancel_scope.shield = True
        await stack.aclose()
    if escaped:
        raise escaped[0]
