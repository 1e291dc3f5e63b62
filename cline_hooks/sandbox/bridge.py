"""What a plugin in a worker can ask of its host."""

from __future__ import annotations

import functools
import logging

from .._util.log import log
from ..data.errors import describe
from ..data.wire import to_wire
from ..registry.automation import AutomationEvent
from ..registry.context import HostServices
from ..registry.telemetry import METHODS
from .server import Server


def remote_host(server: Server, no_sub_agents: str) -> HostServices:
    """The services of a host at the other end of a pipe."""

    async def announce(text: str) -> None:
        log.warning("%s", text)

    return HostServices(lambda text: server.notify("steer", text=text), announce, no_sub_agents)


class HostBridge(logging.Handler):
    """The host's automation, telemetry and log as the plugin sees them: all are notifications."""

    def __init__(self, server: Server) -> None:
        super().__init__()
        self._notify = server.notify
        for method in METHODS:
            setattr(self, method, functools.partial(self._record, method))

    def ingest_event(self, event: AutomationEvent) -> None:
        """Pass on a checked automation event."""
        self._notify("automation", event=to_wire(event))

    def emit(self, record: logging.LogRecord) -> None:
        """Pass on a log record, as text."""
        text = record.getMessage()
        is_plugins = hasattr(record, "plugin_name")
        if is_plugins and record.exc_info and record.exc_info[1]:
            text += f": {describe(record.exc_info[1])}"
        self._notify("log", level=record.levelno, text=text, own=is_plugins)

    def _record(self, method: str, name: str, *args: object) -> None:
        self._notify("telemetry", kind=method, name=name.removeprefix("plugin."), args=args)
