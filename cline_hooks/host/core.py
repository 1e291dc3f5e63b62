"""The host: owns sessions and what they share."""

from __future__ import annotations

from typing import Any, Self

import anyio

from ..data.errors import ClineHooksError
from ..registry.context import ClientInfo, PluginContext
from ..registry.lifetime import close_task_group, open_task_group
from .config import SessionConfig
from .session import Session, Sessions, Shared

_CONCURRENT_GIT_LOOKUPS = 8


class ClineCore:
    """Runs any number of sessions, under trio or asyncio. Leaving `async with` closes them all.

    `client` (a `ClientInfo`, or just a name), `user`, `telemetry` and `automation` reach plugins through `ctx`.
    """

    def __init__(
        self,
        *,
        client: ClientInfo | str | None = None,
        user: Any = None,
        telemetry: Any = None,
        automation: Any = None,
    ) -> None:
        client = ClientInfo(client) if isinstance(client, str) else client
        self._context = PluginContext(client=client, user=user, telemetry=telemetry, automation=automation)
        self._sessions: Sessions | None = None

    async def start(self, config: SessionConfig) -> Session:
        """Load and set up the session's plugins. Raises `PluginError` or `ConfigError` if it cannot start."""
        if self._sessions is None:
            raise ClineHooksError("The host is not open. Start sessions inside `async with ClineCore() as host:`.")
        return await self._sessions.start(config)

    async def __aenter__(self) -> Self:
        if self._sessions is not None:
            raise ClineHooksError("This host is already open. Use it as it is, or make another.")
        limiter = anyio.CapacityLimiter(_CONCURRENT_GIT_LOOKUPS)
        self._sessions = Sessions(Shared(self._context, await open_task_group(), limiter))
        return self

    async def __aexit__(self, *exception: object) -> None:
        sessions, self._sessions = self._sessions, None
        assert sessions is not None
        try:
            await sessions.close()
        finally:
            await close_task_group(sessions.shared.group)
