"""What a plugin in a worker can ask of its host."""

from __future__ import annotations

import functools
import logging
from typing import Any, NoReturn

from ..data.errors import ClineHooksError, describe
from ..data.wire import to_wire
from ..registry.automation import AutomationEvent
from ..registry.telemetry import METHODS
from .server import Server


class HostBridge(logging.Handler):
    """The host as the plugin sees it: its steering, automation, telemetry and log are all notifications."""

    def __init__(self, server: Server, cannot: str) -> None:
        super().__init__()
        self._cannot = cannot
        self._notify = server.notify
        for method in METHODS:
            setattr(self, method, functools.partial(self._record, method))

    def steer(self, text: str) -> None:
        """Pass on a steering message."""
        self._notify("steer", text=text)

    async def start_session(self, **changes: Any) -> NoReturn:
        """Refuse, by name."""
        raise ClineHooksError(f"ctx.start_session cannot {self._cannot}.")

    async def announce(self, text: str) -> None:
        """Log a notice."""
        logging.getLogger("cline_hooks").warning("%s", text)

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
