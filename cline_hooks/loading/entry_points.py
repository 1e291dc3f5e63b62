"""Plugins that distributions name as `cline_hooks` entry points. Finding their files runs none of their code."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..hooks.markers import PROJECT
from ..registry.source import Origin, Source
from .paths import import_root, module_path

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def environment_sources() -> list[Source]:
    """The plugins installed beside this package."""
    from importlib.metadata import entry_points

    return [entry_source(entry, "environment") for entry in sorted(entry_points(group=PROJECT), key=lambda e: e.name)]


def entry_source(entry: EntryPoint, origin: Origin, folder: Path | None = None) -> Source:
    """The source for an entry point, whose module is in `folder` or else on `sys.path`."""
    aliases = (entry.name, *([entry.dist.name] if entry.dist else []))
    try:
        path = _find(entry.module, folder)
    except (ImportError, ValueError, AttributeError, AssertionError):
        path = None
    if path is None:
        problem = f'its entry point names "{entry.value}", which is not there. Reinstall or uninstall {aliases[-1]}.'
        # A bare name would be looked for in the current directory.
        home = folder or Path(str(entry.dist.locate_file("")) if entry.dist else sys.prefix)
        return Source(home / entry.name, origin, aliases=aliases, error=problem)
    return Source(path, origin, root=folder or import_root(path), attribute=entry.attr, aliases=aliases)


def _find(module: str, folder: Path | None) -> Path | None:
    top, *rest = module.split(".")
    finder = importlib.machinery.PathFinder
    finder.invalidate_caches()
    spec = finder.find_spec(top, [str(folder)]) if folder else importlib.util.find_spec(top)
    for name in rest:
        spec = spec and finder.find_spec(name, list(spec.submodule_search_locations or ()))
    return module_path(spec)
