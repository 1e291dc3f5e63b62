"""A telemetry service on the OpenTelemetry API."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..data.errors import import_extra
from ..data.frozen import as_text

_SCOPE = "cline_hooks"


class OpenTelemetryService:
    """Sends metrics to a meter, and captured events as log records. Needs the `otel` extra.

    Without providers it uses the global ones, which send nothing until your application sets up an exporter.
    """

    def __init__(self, *, meter_provider: Any = None, logger_provider: Any = None) -> None:
        import_extra("opentelemetry", "otel", "opentelemetry-api")
        from opentelemetry import metrics

        # Version 1.46 renamed the module, and Strands and Google's ADK still hold users to an earlier one.
        logs = import_module("opentelemetry.logs" if find_spec("opentelemetry.logs") else "opentelemetry._logs")
        meter = metrics.get_meter(_SCOPE, meter_provider=meter_provider)
        self._logger = logs.get_logger(_SCOPE, logger_provider=logger_provider)
        self._counter = functools.cache(meter.create_counter)
        self._histogram = functools.cache(meter.create_histogram)
        self._gauge = functools.cache(meter.create_gauge)

    def capture(self, name: str, properties: Mapping[str, Any]) -> None:
        """Emit a log record with this event name."""
        self._logger.emit(event_name=name, body=name, attributes=_flat(properties))

    def record_counter(self, name: str, value: float, attributes: Mapping[str, Any]) -> None:
        """Add to a counter."""
        self._counter(name).add(value, _flat(attributes))

    def record_histogram(self, name: str, value: float, attributes: Mapping[str, Any]) -> None:
        """Record in a histogram."""
        self._histogram(name).record(value, _flat(attributes))

    def record_gauge(self, name: str, value: float, attributes: Mapping[str, Any]) -> None:
        """Set a gauge."""
        self._gauge(name).set(value, _flat(attributes))


def _flat(fields: Mapping[str, Any]) -> dict[str, str | float]:
    """Exporters take scalars, so anything nested goes as JSON text."""
    return {k: v if isinstance(v, int | float) else as_text(v) for k, v in fields.items() if v is not None}
