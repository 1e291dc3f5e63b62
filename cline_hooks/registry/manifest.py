"""What a plugin declares about itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import attrs

Capability: TypeAlias = Literal[
    "hooks", "tools", "commands", "rules", "messageBuilders", "providers", "automationEvents", "mcp", "skills"
]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)

ANY_PROVIDER = "*"
"""The provider of a session that only exercises plugins, and so leaves none out for being meant for another."""


def _names(value: Sequence[str]) -> tuple[str, ...]:
    # Anything else, above all a bare string, is kept for validation to report under the plugin's name.
    given: Any = value
    return tuple(given) if isinstance(given, list | tuple | set | frozenset) else given


def _capabilities(value: Sequence[Capability]) -> tuple[str, ...]:
    return _names(value)


@attrs.frozen
class Manifest:
    """A plugin's capabilities and terms. It is checked when the plugin loads.

    `before` and `after` name other plugins. Non-empty `provider_ids` and `model_ids` limit the plugin to matching
    sessions. `guard` marks a blocker or redactor that the user relies on. `on_error="ignore"` logs the plugin's
    failures instead of failing the run. `hook_timeout` is the seconds that an async hook, rule or builder may take.
    With `hold_stream`, no text of a reply is shown until `after_model` has passed it. Non-empty `events` are the only
    types that its `on_event` gets. `paths` has no effect, here as in Cline, and setting it gives a warning.
    """

    capabilities: tuple[str, ...] = attrs.field(converter=_capabilities)
    paths: tuple[str, ...] = attrs.field(default=(), converter=_names)
    provider_ids: tuple[str, ...] = attrs.field(default=(), converter=_names)
    model_ids: tuple[str, ...] = attrs.field(default=(), converter=_names)
    before: tuple[str, ...] = attrs.field(default=(), converter=_names)
    after: tuple[str, ...] = attrs.field(default=(), converter=_names)
    guard: bool = False
    on_error: Literal["fail", "ignore"] = "fail"
    hook_timeout: float = 30
    hold_stream: bool = False
    events: tuple[str, ...] = attrs.field(default=(), converter=_names)


def limits_of(manifest: Manifest) -> dict[str, tuple[str, ...]]:
    """The ids that a session's `provider` and `model` must be among, for those that the manifest limits."""
    return {noun: ids for noun, ids in (("provider", manifest.provider_ids), ("model", manifest.model_ids)) if ids}


def is_duration(value: object) -> bool:
    """Whether `value` is a usable number of seconds."""
    return isinstance(value, int | float) and not isinstance(value, bool) and value > 0
