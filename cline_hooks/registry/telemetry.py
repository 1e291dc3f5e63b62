"""`ctx.telemetry` and `ctx.logger`: the host's services, stamped with who is speaking."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping, MutableMapping
from typing import Any, Protocol

from .._util.log import harmless
from ..data.errors import PluginError
from ..data.frozen import freeze

_Fields = Mapping[str, Any]
METHODS = ("capture", "record_counter", "record_histogram", "record_gauge")


class TelemetryService(Protocol):
    """Where telemetry goes. Methods are plain, must not block, and may be called from any thread."""

    def capture(self, name: str, properties: _Fields) -> None:
        """Record that something happened."""

    def record_counter(self, name: str, value: float, attributes: _Fields) -> None:
        """Add to a total."""

    def record_histogram(self, name: str, value: float, attributes: _Fields) -> None:
        """Add a sample to a distribution."""

    def record_gauge(self, name: str, value: float, attributes: _Fields) -> None:
        """Set a current level."""


class PluginTelemetry:
    """One plugin's telemetry. Names gain the prefix `plugin.`, and everything is stamped with `plugin_name`."""

    def __init__(self, service: TelemetryService, plugin: str, session_id: str | None) -> None:
        self._plugin = plugin
        self._session_id = session_id
        what = f'The telemetry service failed for plugin "{plugin}": it'
        self._forward = harmless(lambda method, *args: getattr(service, method)(*args), what)

    def capture(self, name: str, properties: _Fields | None = None) -> None:
        """Record that something happened. Events, unlike metrics, also carry the `session_id`."""
        session = {"session_id": self._session_id} if self._session_id else {}
        self._send("capture", name, {**(properties or {}), **session})

    def record_counter(self, name: str, value: float = 1, attributes: _Fields | None = None) -> None:
        """Add to a total."""
        self._send("record_counter", name, attributes, value)

    def record_histogram(self, name: str, value: float, attributes: _Fields | None = None) -> None:
        """Add a sample to a distribution."""
        self._send("record_histogram", name, attributes, value)

    def record_gauge(self, name: str, value: float, attributes: _Fields | None = None) -> None:
        """Set a current level."""
        self._send("record_gauge", name, attributes, value)

    def _send(self, method: str, name: str, fields: _Fields | None, *value: float) -> None:
        if not isinstance(name, str) or not name or not all(isinstance(number, int | float) for number in value):
            wanted = "a name and a number" if value else "a name"
            raise PluginError(f"ctx.telemetry.{method} takes {wanted}, then a dict.", self._plugin)
        self._forward(method, f"plugin.{name}", *value, freeze({**(fields or {}), "plugin_name": self._plugin}))


_NO_MESSAGE = object()


class PluginLogger(logging.LoggerAdapter[logging.Logger]):
    """Adds `plugin_name` and `session_id` to each record, and keeps the caller's own `extra`."""

    def log(self, level: Any, msg: Any = _NO_MESSAGE, *args: Any, **kwargs: Any) -> None:
        """As a logger's. As in Cline, the level may be left out, and a dict of details may follow the text."""
        if not isinstance(level, int):
            level, msg, args = logging.INFO, level, args if msg is _NO_MESSAGE else (msg, *args)
        if len(args) == 1 and isinstance(args[0], Mapping) and not re.search(r"%[(sr]", str(msg)):
            msg, args = "%s %s", (msg, json.dumps(args[0], default=str))
        super().log(level, msg, *args, **kwargs | {"stacklevel": kwargs.get("stacklevel", 1) + 1})

    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Any, MutableMapping[str, Any]]:
        """Merge the two."""
        return msg, {**kwargs, "extra": {**(kwargs.get("extra") or {}), **(self.extra or {})}}
