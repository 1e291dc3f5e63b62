"""The host: owns sessions and what they share."""

from __future__ import annotations

from typing import Any, Self

from ..data.errors import ClineHooksError, ConfigError
from ..registry.context import ClientInfo, PluginContext
from ..registry.telemetry import METHODS, TelemetryService
from .automation import Automation
from .config import SessionConfig
from .session import Session, Sessions
from .site import open_site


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
        self._automation = automation
        self._context = PluginContext(client=client, user=user, telemetry=telemetry, automation=automation)
        self._sessions: Sessions | None = None

    @property
    def automation(self) -> Automation | None:
        """What to subscribe to, if automation is on."""
        return self._automation

    async def start(self, config: SessionConfig) -> Session:
        """Load and set up the session's plugins. Raises `PluginError` or `ConfigError` if it cannot start."""
        if self._sessions is None:
            raise ClineHooksError("The host is not open. Start sessions inside `async with ClineCore() as host:`.")
        return await self._sessions.start(config)

    async def __aenter__(self) -> Self:
        if self._sessions is not None:
            raise ClineHooksError("This host is already open. Use it as it is, or make another.")
        self._site = open_site(self._context)
        site = await self._site.__aenter__()
        self._sessions = Sessions(site)
        site.cleanup.callback(setattr, self, "_sessions", None)
        site.cleanup.push_async_callback(self._sessions.close)
        return self

    async def __aexit__(self, kind: Any, error: Any, traceback: Any) -> None:
        await self._site.__aexit__(kind, error, traceback)
