"""What a plugin declares about itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import attrs

from .._util.spelling import suggest
from ..data.errors import ManifestError, WireError
from ..data.events import EVENT_TYPES
from ..data.wire import from_wire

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


def read_manifest(given: object, plugin: str, location: str | None) -> Manifest:
    """A valid manifest, from one or from a dict of its fields. Raises `ManifestError`."""
    try:
        if isinstance(given, Mapping):
            # Missing or malformed capabilities get the same message as in a `Manifest`.
            listed = given.get("capabilities")
            given = from_wire({**given, "capabilities": listed if isinstance(listed, list | tuple) else ()}, Manifest)
    except WireError as error:
        problems = [str(error)]
    else:
        if not isinstance(given, Manifest):
            problems = ['there is none. Add `manifest = Manifest(capabilities=["hooks"])`.']
        elif not (problems := list(_problems(given))):
            return given
    raise ManifestError(f"invalid manifest: {' '.join(problems)}", plugin, location)


def _problems(manifest: Manifest) -> Iterator[str]:
    """Everything that is wrong with `manifest`, each with its mend."""
    if not isinstance(manifest.capabilities, tuple) or not manifest.capabilities:
        yield 'capabilities must be a non-empty array, such as ["hooks"].'
    else:
        for capability in manifest.capabilities:
            if capability not in CAPABILITIES:
                yield f'unknown capability "{capability}". {suggest(capability, CAPABILITIES)}'
    for field in ("paths", "provider_ids", "model_ids", "before", "after", "events"):
        names = getattr(manifest, field)
        if not isinstance(names, tuple) or not all(isinstance(name, str) for name in names):
            yield f'{field} must be a list of strings, such as ["{names if isinstance(names, str) else "name"}"].'
    for type in manifest.events if isinstance(manifest.events, tuple) else ():
        if type not in EVENT_TYPES:
            yield f'unknown event "{type}". {suggest(type, EVENT_TYPES)}'
    for field in "guard", "hold_stream":
        if not isinstance(getattr(manifest, field), bool):
            yield f"{field} must be True or False."
    if manifest.on_error not in ("fail", "ignore"):
        yield 'on_error must be "fail" or "ignore".'
    elif manifest.guard and manifest.on_error == "ignore":
        yield 'a guard cannot have on_error="ignore", since its failure would let the call through. Remove one.'
    if not is_duration(manifest.hook_timeout):
        yield "hook_timeout must be a number of seconds above zero."


def limits_of(manifest: Manifest) -> dict[str, tuple[str, ...]]:
    """The ids that a session's `provider` and `model` must be among, for those that the manifest limits."""
    return {noun: ids for noun, ids in (("provider", manifest.provider_ids), ("model", manifest.model_ids)) if ids}


def is_duration(value: object) -> bool:
    """Whether `value` is a usable number of seconds."""
    return isinstance(value, int | float) and not isinstance(value, bool) and value > 0
