"""Finds a session's plugins, and puts them in load order."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from ..registry.source import Source
from .entry_points import environment_sources
from .paths import entries, folder_sources, named_sources, real_path, sources_of, workspaces
from .scripts import event_of, script_sources
from .store import installed_sources


def sources_to_check(names: Iterable[str]) -> list[Source]:
    """As `sources_of`, but a name may also be a file hook, a folder of them, or a whole `.cline` folder."""
    sources = []
    for name in names:
        path = real_path(Path(name))
        if path.name == ".cline":
            sources += [*folder_sources(path.parent), *script_sources(path.parent)]
        elif scripts := [each for each in (path, *entries(path, frozenset())) if event_of(each) and each.is_file()]:
            sources += [Source(script, "path", is_script=True) for script in scripts]
        else:
            sources += named_sources(name, None)
    return sources


def owned_sources(workspace: Path | None) -> list[Source]:
    """The installs, plugins and scripts of the user, and of the workspace from its repository's root down."""
    finders = installed_sources, folder_sources, script_sources
    return [source for owner in (None, *workspaces(workspace)) for find in finders for source in find(owner)]


def find_sources(
    named: Iterable[Any], workspace: Path | None, *, discover: bool, turned_on: Iterable[str]
) -> list[Source]:
    """The files to load, in order, whether trusted or not. None of them runs yet.

    That is: the bundled plugins that are `turned_on`, the environment's, the user's, the workspace's from its
    repository's root down, those named, and then file hooks.
    """
    sources = [attrs.evolve(named_sources(name, None)[0], discovered=True, optional=True) for name in turned_on]
    owned = owned_sources(workspace) if discover else []
    scripts = [source for source in owned if source.is_script]
    sources += environment_sources() if discover else []
    sources += [source for source in owned if not source.is_script]
    sources += sources_of(named, workspace)

    # A file that is reached twice loads once, in its first place. Once named, it must load.
    unique: dict[object, Source] = {}
    for place, source in enumerate(sources):
        key = (real_path(source.path), source.attribute) if source.file else place
        first = unique.setdefault(key, source)
        if first is not source and not source.discovered:
            # Naming a file must not free it from its contract, or from the settings under its project's name.
            known = first if first.root and not source.root else source
            aliases = (*source.aliases, *first.aliases)
            unique[key] = attrs.evolve(known, origin=source.origin, aliases=aliases, discovered=False, optional=False)
    return [*unique.values(), *sorted(scripts, key=lambda script: str(script.path))]
