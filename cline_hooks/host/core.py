"""The host: owns sessions and what they share."""

from __future__ import annotations

import contextlib
from typing import Any, Self

import anyio

from ..data.errors import ClineHooksError, ConfigError
from ..registry.context import ClientInfo, PluginContext
from ..registry.lifetime import close_task_group, open_task_group
from ..registry.telemetry import METHODS, TelemetryService
from .automation import Automation
from .config import SessionConfig
from .session import Session, Sessions, Shared

_CONCURRENT_GIT_LOOKUPS = 8


class ClineCore:
    """Runs any number of sessions, under trio or asyncio. Leaving `async with` closes them all.

    `client` (a `ClientInfo`, or just a name), `user`, `telemetry` and `automation` (an `Automation`, or `True` for a
    new one) reach plugins through `ctx`.
    """

    def __init__(
        self,
        *,
        client: ClientInfo | str | None = None,
        user: Any = None,
        telemetry: TelemetryService | None = None,
        automation: Automation | bool | None = None,
    ) -> None:
        client = ClientInfo(client) if isinstance(client, str) else client
        automation = Automation() if automation is True else automation or None
        if not isinstance(automation, Automation | None):
            raise ConfigError("automation must be True, or an Automation() that you subscribe to.")
        if missing := [method for method in METHODS if telemetry is not None and not hasattr(telemetry, method)]:
            raise ConfigError(
                f"The telemetry service has no {', '.join(missing)}. Add that, or use OpenTelemetryService."
            )
        self._context = PluginContext(client=client, user=user, telemetry=telemetry, automation=automation)
        self._sessions: Sessions | None = None

    @property
    def automation(self) -> Automation | None:
        """What to subscribe to, if automation is on."""
        automation = self._context.automation
        return automation if isinstance(automation, Automation) else None

    async def start(self, config: SessionConfig) -> Session:
        """Load and set up the session's plugins. Raises `PluginError` or `ConfigError` if it cannot start."""
        if self._sessions is None:
            raise ClineHooksError("The host is not open. Start sessions inside `async with ClineCore() as host:`.")
        return await self._sessions.start(config)

    async def __aenter__(self) -> Self:
        if self._sessions is not None:
            raise ClineHooksError("This host is already open. Use it as it is, or make another.")
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(close_task_group, group := await open_task_group())
            if automation := self.automation:
                automation._open(group)
                stack.push_async_callback(automation._close)
            self._sessions = Sessions(Shared(self._context, group, anyio.CapacityLimiter(_CONCURRENT_GIT_LOOKUPS)))
            stack.callback(setattr, self, "_sessions", None)
            stack.push_async_callback(self._sessions.close)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if self.automation and error is None:
                await self.automation._flush()
        finally:
            await self._stack.aclose()
