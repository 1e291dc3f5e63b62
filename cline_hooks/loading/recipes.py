"""How to make a plugin afresh, whatever it was given as."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from ..registry.candidates import Candidate, resolve
from ..registry.manifest import Manifest
from .paths import Source, named_sources
from .terms import Terms


@attrs.frozen
class Recipe:
    """A file, class, factory or ready plugin. It can stand anywhere in `extensions`, which a path cannot."""

    target: Any
    manifest: Manifest | None = None
    terms: Terms | None = None
    """What the settings said of a file in the session that it was found for."""

    @property
    def is_factory(self) -> bool:
        """Whether the target is a function that returns a plugin."""
        return callable(self.target) and not inspect.isclass(self.target) and not hasattr(self.target, "manifest")

    def make(self, load: Callable[[Source], Candidate]) -> Candidate:
        """Make the plugin, with `load` if it is a file. It must load, wherever its file was found."""
        if isinstance(self.target, Source):
            candidate = attrs.evolve(load(self.target), optional=False)
        else:
            candidate = resolve(self.target() if self.is_factory else self.target)
        if self.manifest is None:
            return candidate
        return attrs.evolve(candidate, manifest=self.manifest, guard=self.manifest.guard)


def recipes_for(plugins: Iterable[Any]) -> list[Recipe]:
    """One recipe for each plugin; a folder gives one for each of its files."""
    recipes: list[Recipe] = []
    for plugin in plugins:
        if isinstance(plugin, str | os.PathLike):
            recipes += map(Recipe, named_sources(plugin, None))
        else:
            recipes.append(plugin if isinstance(plugin, Recipe) else Recipe(plugin))
    return recipes
