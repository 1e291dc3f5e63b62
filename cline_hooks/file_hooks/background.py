"""Work that holds up no run, yet gets a little time to finish when its session closes."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable

import anyio

from ..data.errors import HookError, RelayedError

CLOSING_SECONDS = 3
"""With the time to kill a script, this must fit in the grace that a plugin's tasks get."""

log = logging.getLogger("cline_hooks")


async def see_through(plugin: str, hook: str, work: Callable[[], Awaitable[None]]) -> None:
    """Do `work`, and log a script's failure. A cancellation takes effect `CLOSING_SECONDS` late."""
    sheltered = anyio.CancelScope(shield=True)

    async def count_down_once_cancelled() -> None:
        try:
            await anyio.sleep_forever()
        finally:
            sheltered.deadline = anyio.current_time() + CLOSING_SECONDS

    async with anyio.create_task_group() as group:
        group.start_soon(count_down_once_cancelled)
        with sheltered:
            try:
                await work()
            except RelayedError as error:
                log.warning("%s", HookError(str(error), plugin, error.location, hook))
        if sheltered.cancelled_caught:
            log.warning('Plugin "%s": the script was killed %s s after the session closed.', plugin, CLOSING_SECONDS)
        group.cancel_scope.cancel()
