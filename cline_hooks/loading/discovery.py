"""Puts a session's plugins in load order, and settles which wins when two share a name."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import attrs

from ..registry.candidates import Candidate
from ..registry.reports import PluginWarning, warn
from .entry_points import environment_sources
from .paths import Source, named_sources, real_path, user_sources, workspace_sources
from .scripts import user_scripts, workspace_scripts
from .store import installed_sources


def find_sources(
    plugin_paths: Iterable[str | os.PathLike[str]], workspace: Path | None, *, discover: bool, turned_on: Iterable[str]
) -> list[Source]:
    """The files to load, in order, whether trusted or not. None of them runs yet.

    That is: the bundled plugins that are `turned_on`, the environment's, the user's, the workspace's, those named,
    and then file hooks.
    """
    sources = [attrs.evolve(named_sources(name, None)[0], by_settings=True) for name in turned_on]
    scripts = []
    if discover:
        sources += [*environment_sources(), *installed_sources(None), *user_sources()]
        scripts += user_scripts()
    if discover and workspace is not None:
        sources += [*installed_sources(workspace), *workspace_sources(workspace)]
        scripts += workspace_scripts(workspace)
    for name in plugin_paths:
        sources += named_sources(name, workspace)

    # A file that is reached twice loads once, in its first place. Once named, it must load.
    unique: dict[tuple[Path, str | None], Source] = {}
    for source in sources:
        key = real_path(source.path), source.attribute
        first = unique.setdefault(key, source)
        if first is not source and not source.discovered:
            # Naming a file must not free it from its contract, or from the settings under its project's name.
            known = first if first.root and not source.root else source
            aliases = (*source.aliases, *first.aliases)
            unique[key] = attrs.evolve(known, origin=source.origin, aliases=aliases, by_settings=False)
    return [*unique.values(), *sorted(scripts, key=lambda script: str(script.path))]


def apply_overrides(
    extensions: Sequence[Candidate], loaded: Iterable[Candidate], workspaces: Collection[Path | None]
) -> tuple[list[Candidate], list[PluginWarning]]:
    """Let a later file replace an earlier one of the same name.

    The host's own objects are never replaced, nor is a file that was named by one that was only discovered.
    `workspaces` are the files that are there only because of the workspace, which never replace the user's guard.
    """
    kept = list(extensions)
    warnings = []
    for candidate in loaded:
        rival = next((old for old in kept if old.name == candidate.name and old.error is None), None)
        if rival is None or candidate.error is not None:
            kept.append(candidate)
        elif rival.guard and rival.origin != "object" and rival.path not in workspaces and candidate.path in workspaces:
            problem = f"{candidate.path} is left out: a workspace never replaces your guard at {rival.path}."
            warnings.append(warn("guard_override_refused", candidate.name, problem, candidate.path))
        elif rival.origin == "object" or (candidate.optional and not rival.optional):
            warnings.append(_overridden(winner=rival, loser=candidate))
        else:
            warnings.append(_overridden(winner=candidate, loser=rival))
            kept = [old for old in kept if old is not rival]
            # What takes a guard's place must load, or the user would be left with neither.
            kept.append(attrs.evolve(candidate, guard=candidate.guard or rival.guard))
    return kept, warnings


def _overridden(winner: Candidate, loser: Candidate) -> PluginWarning:
    problem = f"{winner.path or 'the object in extensions'} replaces {loser.path}, which has the same name."
    return warn("duplicate_plugin_override", winner.name, problem, loser.path)
