"""Checks a manifest as its plugin loads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .._util.spelling import suggest
from ..data.errors import ManifestError, WireError
from ..data.events import EVENT_TYPES
from ..data.wire import from_wire
from .manifest import CAPABILITIES, Manifest, is_duration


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
    """Everything that is wrong with `manifest`, each with its fix."""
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
