"""Which plugin wins when two share a name."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ..data.errors import ConfigError
from ..registry.plugin import Plugin
from ..registry.reports import warn
from .settings import Settings


def apply_overrides(first: Sequence[Plugin], found: Sequence[Plugin], settings: Settings) -> list[Plugin]:
    """All the plugins, with each loser marked as left out. One that was `found` replaces an earlier one, except that:

    the host's own objects are never replaced, nor is a file that was named by one that was only discovered, nor the
    user's guard by the workspace.
    """
    plugins = list(first)
    for new in found:
        rivals = (place for place, old in enumerate(plugins) if old.name == new.name and _competes(old))
        if _competes(new) and (place := next(rivals, None)) is not None:
            plugins[place], new = _settle(plugins[place], new, settings)
        plugins.append(new)
    return plugins


def _competes(plugin: Plugin) -> bool:
    return plugin.left_out is None and (plugin.error is None or plugin.phase != "load")


def _settle(old: Plugin, new: Plugin, settings: Settings) -> tuple[Plugin, Plugin]:
    def replace(loser: Plugin, winner: Plugin) -> Plugin:
        if winner.source.observed and loser.claim:
            raise ConfigError(
                f'Observing "{winner.name}" would turn off the guard at {loser.source.file}, which has the same name. '
                "Give the copy that you are trying another name, and observe that."
            )
        problem = (
            f"{winner.source.file or 'the object from the host'} replaces {loser.source.file}, which has the same name."
        )
        settings.warnings.append(warn("duplicate_plugin_override", winner.name, problem, loser.source.file))
        return attrs.evolve(loser, left_out="replaced")

    if old.source.file is None and new.source.file is None:
        return old, new  # The manager refuses the second.
    if old.guard and old.source.file and settings.is_workspaces(new) and not settings.is_workspaces(old):
        problem = f"{new.source.file} is left out: a workspace never replaces your guard at {old.source.file}."
        settings.warnings.append(warn("guard_override_refused", new.name, problem, new.source.file))
        return old, attrs.evolve(new, left_out="refused")
    if old.source.file is None or (new.source.optional and not old.source.optional):
        return old, replace(new, winner=old)
    # What takes a guard's place must load, or the user would be left with neither.
    return replace(old, winner=new), new.on_terms(relied_on=new.source.relied_on or old.guard)
