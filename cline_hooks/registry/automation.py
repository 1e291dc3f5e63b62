"""`ctx.automation`: how a plugin tells its host that something happened outside the conversation."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Protocol

import attrs

from .._util.spelling import suggest
from ..data.errors import PluginError, WireError
from ..data.frozen import EMPTY, Json, freeze
from ..data.wire import from_wire
from .contributions import AutomationEventType


@attrs.frozen(kw_only=True)
class AutomationEvent:
    """An event's envelope. By the time that a subscriber sees it, every field but the optional three is filled in.

    Left out, `event_id` is random, `source` is the declared type's, `occurred_at` (ISO 8601) is now, and `dedupe_key`
    is `type:source:subject`, with the id for a missing subject. `plugin_name` and `session_id` are always stamped.
    """

    event_type: str
    event_id: str = ""
    source: str = ""
    occurred_at: str = ""
    subject: str | None = None
    workspace_root: str | None = None
    payload: Json = attrs.field(default=EMPTY, converter=freeze)
    attributes: Json = attrs.field(default=EMPTY, converter=freeze)
    dedupe_key: str = ""
    plugin_name: str = ""
    session_id: str | None = None


class AutomationSink(Protocol):
    """Whatever takes the checked events: the host's `Automation`, or an object of your own."""

    def ingest_event(self, event: AutomationEvent) -> object:
        """Take one event. This may be called from any thread."""


@attrs.frozen
class PluginAutomation:
    """One plugin's way to send the events that it declared."""

    _sink: AutomationSink
    _plugin: str
    _session_id: str | None
    _declared: Callable[[], Sequence[AutomationEventType]]

    def ingest_event(self, event: AutomationEvent | Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Check an event, given whole or as keywords, and hand it to the host. It never waits, in any thread."""
        try:
            given = attrs.asdict(event, recurse=False) if isinstance(event, AutomationEvent) else event or {}
            if not isinstance(given, Mapping):
                raise WireError(f"expected an AutomationEvent, a dict or keywords, not {type(given).__name__}")
            checked = self._complete(from_wire(freeze({**given, **fields}), AutomationEvent))
        except WireError as error:
            raise PluginError(f"invalid automation event: {error}", self._plugin) from None
        self._sink.ingest_event(checked)

    def _complete(self, event: AutomationEvent) -> AutomationEvent:
        types = {declared.event_type: declared for declared in self._declared()}
        if (declared := types.get(event.event_type)) is None:
            raise WireError(
                f'this plugin has not declared the type "{event.event_type}". '
                f"Call api.register_automation_event_type in setup. {suggest(event.event_type, types) if types else ''}"
            )
        if event.source not in ("", declared.source):
            raise WireError(
                f'the type "{event.event_type}" was declared with the source "{declared.source}". Use that.'
            )
        if not isinstance(event.payload, dict) or not isinstance(event.attributes, dict):
            raise WireError("payload and attributes must be dicts.")
        if problem := declared.check_attributes(event.attributes):
            raise WireError(f'it does not fit the attributes_schema of "{event.event_type}": {problem}')
        try:
            moment = datetime.fromisoformat(event.occurred_at) if event.occurred_at else datetime.now(UTC)
        except ValueError:
            raise WireError("occurred_at must be a datetime or ISO 8601 text, such as 2026-01-31T12:00:00Z.") from None
        event_id = event.event_id or os.urandom(16).hex()
        return attrs.evolve(
            event,
            event_id=event_id,
            source=declared.source,
            occurred_at=event.occurred_at or moment.isoformat(),
            dedupe_key=event.dedupe_key or f"{event.event_type}:{declared.source}:{event.subject or event_id}",
            plugin_name=self._plugin,
            session_id=self._session_id,
        )
