"""The validate phase, for one plugin at a time."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import pluggy

from .._util.callables import source_of
from ..data.errors import CapabilityError, ManifestError, PluginError, WireError
from ..data.wire import from_wire
from ..hooks.impls import Impl, Shape
from .candidates import Candidate
from .context import SessionInfo
from .hookimpls import Hookimpl, find_hookimpls
from .manifest import Manifest, manifest_problems

ANY_PROVIDER = "*"
"""The provider of a session that only exercises plugins, and so leaves none out for being meant for another."""


@attrs.frozen(eq=False)
class Valid:
    """A plugin that passed validation."""

    candidate: Candidate
    manifest: Manifest
    hookimpls: Mapping[str, Hookimpl]
    setup: Callable[..., Any] | None

    @property
    def name(self) -> str:
        """The plugin's name."""
        return self.candidate.name

    def impl(self, hook: str, function: Callable[..., Any], shape: Shape = Shape()) -> Impl:  # noqa: B008
        """One of this plugin's callables, under the terms of its manifest."""
        terms = self.manifest
        timeout = math.inf if self.candidate.sandboxed else terms.hook_timeout
        return Impl(self.name, hook, function, timeout, terms.guard, terms.on_error == "ignore", shape)

    def mismatch(self, session: SessionInfo | None) -> str | None:
        """Why the manifest's `provider_ids` or `model_ids` rule out `session`, if they do."""
        if session is not None and session.provider_id != ANY_PROVIDER:
            for noun, wanted, actual in (
                ("provider", self.manifest.provider_ids, session.provider_id),
                ("model", self.manifest.model_ids, session.model_id),
            ):
                if wanted and actual not in wanted:
                    return f"it is for the {noun} {' or '.join(wanted)}, and this session's is {actual or 'unknown'}"
        return None


def validate(candidate: Candidate, parser: pluggy.PluginManager) -> Valid:
    """Check the manifest, the hookimpls and that the two agree."""
    if candidate.error is not None:
        raise candidate.error
    manifest = _manifest(candidate)
    if candidate.contract is not None and (extra := [c for c in manifest.capabilities if c not in candidate.contract]):
        problem = (
            f'its manifest claims "{extra[0]}", which its package does not declare. '
            "Add that to the capabilities in [[tool.cline.plugins]], or remove it from the manifest."
        )
        raise CapabilityError(problem, candidate.name, candidate.location)
    hookimpls = find_hookimpls(candidate, parser, manifest.guard)
    setup = getattr(candidate.plugin, "setup", None)

    if hookimpls and "hooks" not in manifest.capabilities:
        problem = f'{next(iter(hookimpls))} requires the "hooks" capability. Add it to the manifest.'
        raise CapabilityError(problem, candidate.name, candidate.location)
    if not hookimpls and "hooks" in manifest.capabilities:
        problem = 'it declares the "hooks" capability but has no hook. Mark one with @hookimpl, or drop "hooks".'
        raise CapabilityError(problem, candidate.name, candidate.location)
    if setup is not None and not callable(setup):
        raise PluginError("setup must be a function: `def setup(api, ctx)`.", candidate.name, candidate.location)
    if inspect.isgeneratorfunction(setup) or inspect.isasyncgenfunction(setup):
        problem = "setup has a `yield`, so its body would never run. Remove it, and clean up with ctx.on_dispose."
        raise PluginError(problem, candidate.name, source_of(setup) or candidate.location)
    return Valid(candidate, manifest, hookimpls, setup)


def _manifest(candidate: Candidate) -> Manifest:
    manifest = candidate.manifest or getattr(candidate.plugin, "manifest", None)
    try:
        if isinstance(manifest, Mapping):
            # Missing or malformed capabilities get the same message as in a `Manifest`.
            given = manifest.get("capabilities")
            manifest = from_wire(
                {**manifest, "capabilities": given if isinstance(given, list | tuple) else ()}, Manifest
            )
    except WireError as error:
        problems = [str(error)]
    else:
        if not isinstance(manifest, Manifest):
            problems = ['there is none. Add `manifest = Manifest(capabilities=["hooks"])`.']
        elif not (problems := list(manifest_problems(manifest))):
            return manifest
    raise ManifestError(f"invalid manifest: {' '.join(problems)}", candidate.name, candidate.location)
