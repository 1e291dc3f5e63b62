"""Emits the automation event `heartbeat.tick` on an interval."""

from __future__ import annotations

import itertools

import anyio
import attrs

from cline_hooks import AutomationEventType, Manifest, PluginApi, PluginContext

name = "heartbeat"
manifest = Manifest(capabilities=["automationEvents"])

_ATTRIBUTES = {
    "type": "object",
    "properties": {"topic": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["topic", "count"],
}


@attrs.frozen
class Settings:
    """The seconds between ticks, and a `topic` for subscribers to tell heartbeats apart by."""

    interval: float = attrs.field(default=60, validator=attrs.validators.gt(0))
    topic: str = "heartbeat"


def setup(api: PluginApi, ctx: PluginContext) -> None:
    """Declare the event, and start ticking if the host listens. A sub-agent would only double its parent's ticks."""
    settings = ctx.config_as(Settings)
    api.register_automation_event_type(AutomationEventType("heartbeat.tick", name, "Time has passed.", _ATTRIBUTES))
    if ctx.dry_run or (ctx.session and ctx.session.parent_agent_id):
        return
    if ctx.automation is None:
        ctx.logger.warning("There will be no ticks: automation is off. Pass automation=True to ClineCore.")
    else:
        ctx.start_task(_tick, ctx, settings)


async def _tick(ctx: PluginContext, settings: Settings) -> None:
    assert ctx.automation is not None
    for count in itertools.count(1):
        await anyio.sleep(settings.interval)
        attributes = {"topic": settings.topic, "count": count}
        # With a subject, all ticks would share one dedupe_key, and look like repeats of the first.
        ctx.automation.ingest_event(event_type="heartbeat.tick", attributes=attributes)
