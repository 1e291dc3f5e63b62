"""Which plugins one session gets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from ..loading.gathering import apply_overrides, find_sources
from ..loading.importing import Importer
from ..loading.paths import Source
from ..loading.recipes import Recipe
from ..loading.trust import require_trust
from ..registry.candidates import Candidate, resolve
from ..registry.reports import PluginWarning
from .config import SessionConfig


class PluginSet(NamedTuple):
    """A session's plugins in load order, before validation."""

    candidates: list[Candidate]
    warnings: list[PluginWarning]
    sources: Mapping[Source, bool]
    """The files that they came from, and whether each was a guard."""


def load_plugins(config: SessionConfig, importer: Importer, inherited: Mapping[Source, bool] | None) -> PluginSet:
    """Find and execute the plugins. A sub-agent passes its parent's sources as `inherited`."""
    loaded = {}
    for source, was_guard in _sources(config, inherited).items():
        candidate = importer.load(source)
        loaded[source] = attrs.evolve(candidate, guard=True) if was_guard else candidate
    extensions = [each.load(importer) if isinstance(each, Recipe) else resolve(each) for each in config.extensions]
    candidates, warnings = apply_overrides(extensions, loaded.values())
    if config.strict:
        candidates = [attrs.evolve(candidate, optional=False) for candidate in candidates]
    return PluginSet(candidates, warnings, {source: candidate.guard for source, candidate in loaded.items()})


def _sources(config: SessionConfig, inherited: Mapping[Source, bool] | None) -> Mapping[Source, bool]:
    if inherited is None:
        found = find_sources(
            config.plugin_paths, config.cwd, discover=config.discover, trust_workspace=config.trust_workspace
        )
        return dict.fromkeys(found, False)
    # A sub-agent does not search again, since the agent may have added a file or removed a guard meanwhile.
    if config.cwd and not config.trust_workspace and any(source.origin == "workspace" for source in inherited):
        require_trust(config.cwd)
    return inherited
