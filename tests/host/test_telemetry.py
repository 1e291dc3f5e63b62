import sys
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from cline_hooks import ClineCore, ConfigError, OpenTelemetryService, ScriptedModel, SessionConfig
from tests.support import plugin

LOGS = "opentelemetry.sdk.logs" if find_spec("opentelemetry.sdk.logs") else "opentelemetry.sdk._logs"


async def run_with(use, telemetry=None):
    """Call `use(ctx)` from a hook in a real run."""
    kept = []
    given = plugin("meter", setup=lambda api, ctx: kept.append(ctx), before_run=lambda: use(kept[0]))
    async with ClineCore(telemetry=telemetry) as host:
        session = await host.start(SessionConfig(model=ScriptedModel([{}]), extensions=[given]))
        return await session.run("go"), session


def record_everything(ctx):
    ctx.telemetry.capture("started", {"plugin_name": "forged", "nested": {"a": 1}, "none": None})
    ctx.telemetry.record_counter("calls")
    ctx.telemetry.record_counter("calls", 2)
    ctx.telemetry.record_histogram("ms", 7.5)
    ctx.telemetry.record_gauge("jobs", 4, {"queue": "q"})


async def test_metrics_and_events_reach_opentelemetry_prefixed_and_stamped():
    export, logs = import_module(f"{LOGS}.export"), import_module(LOGS).LoggerProvider()
    reader, exporter = InMemoryMetricReader(), export.InMemoryLogRecordExporter()
    logs.add_log_record_processor(export.SimpleLogRecordProcessor(exporter))
    service = OpenTelemetryService(meter_provider=MeterProvider([reader]), logger_provider=logs)

    _, session = await run_with(record_everything, service)

    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    points = {metric.name: metric.data.data_points[0] for metric in metrics}
    assert (points["plugin.calls"].value, points["plugin.ms"].sum, points["plugin.jobs"].value) == (3, 7.5, 4)
    assert points["plugin.jobs"].attributes == {"queue": "q", "plugin_name": "meter"}
    [event] = [each.log_record for each in exporter.get_finished_logs()]
    assert event.event_name == "plugin.started"
    assert event.attributes == {"plugin_name": "meter", "nested": '{"a": 1}', "session_id": session.session_id}


async def test_without_a_service_there_is_no_telemetry():
    seen = []
    await run_with(lambda ctx: seen.append(ctx.telemetry))
    assert seen == [None]


async def test_a_failing_service_does_not_fail_the_plugin(caplog):
    result, _ = await run_with(record_everything, mock.Mock(**{"record_counter.side_effect": OSError("down")}))
    assert result.status == "completed"
    assert caplog.text.count("The telemetry service failed") == 1


async def test_wrong_use_gets_the_fix(monkeypatch):
    result, _ = await run_with(lambda ctx: ctx.telemetry.record_gauge("jobs", {"queue": "q"}), mock.Mock())
    assert "takes a name and a number" in str(result.error)
    with pytest.raises(ConfigError, match="has no capture"):
        ClineCore(telemetry=object())
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    with pytest.raises(ConfigError, match='"otel" extra'):
        OpenTelemetryService()


async def test_the_logger_is_scoped_to_the_plugin_and_session(caplog):
    _, session = await run_with(lambda ctx: ctx.logger.warning("%d left", 3, extra={"queue": "q"}))
    [record] = caplog.records
    assert (record.name, record.getMessage(), record.queue) == ("cline_hooks.plugin.meter", "3 left", "q")
    assert (record.plugin_name, record.session_id) == ("meter", session.session_id)
