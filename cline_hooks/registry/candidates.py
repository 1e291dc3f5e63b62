"""The resolve phase: from whatever was given as a plugin to an object with a name."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias

import attrs

from ..data.errors import FAILURES, ManifestError, PluginError, describe, locate
from .manifest import Manifest

Origin: TypeAlias = Literal["object", "bundled", "path", "environment", "user", "workspace"]


@attrs.frozen
class Candidate:
    """A plugin that has yet to be validated, or the `error` that stands in its place.

    An `optional` one may fail without stopping the rest, unless it is a `guard`.
    """

    name: str
    plugin: Any = None
    path: Path | None = None
    origin: Origin = "object"
    optional: bool = False
    guard: bool = False
    error: PluginError | None = None
    manifest: Manifest | None = None
    """Used in place of the plugin's own, to try out a mend."""
    config: Mapping[str, Any] = attrs.field(factory=dict)
    """From the settings files. The host's own `plugin_config` goes on top."""
    contract: tuple[str, ...] | None = None
    """All that its package lets its manifest claim."""
    runs_last: bool = False
    """Its hooks follow even the `trylast` ones, so that it sees their rewrites."""
    sandboxed: bool = False
    """It stands for a plugin in a worker, and keeps that plugin's deadlines itself."""
    module: ModuleType | None = None
    """The module that exported the plugin, if it is not the plugin itself."""

    @property
    def location(self) -> str | None:
        """The file that the plugin comes from, if it can be told."""
        if self.path is not None:
            return str(self.path)
        if inspect.ismodule(self.plugin):
            return getattr(self.plugin, "__file__", None)
        module = type(self.plugin).__module__
        return None if module in sys.stdlib_module_names else getattr(sys.modules.get(module), "__file__", None)


def resolve(given: Any, path: Path | None = None) -> Candidate:
    """Unwrap a module, instantiate a class, and read the name. A failure is returned, not raised."""
    if isinstance(given, Candidate):
        return given
    plugin = _exported(given)
    name, guard = _label(plugin, path), False
    try:
        if inspect.isclass(plugin):
            guard = _claims_guard(plugin)
            plugin = plugin()
        # Any of these may be a property that raises, which must count as this plugin's failure.
        guard = _claims_guard(plugin) or guard
        found, _ = getattr(plugin, "name", None), getattr(plugin, "setup", None)
    except FAILURES as error:
        problem = f"reading its name, manifest and setup raised {describe(error)}"
        if inspect.isclass(plugin):
            problem = f"creating the plugin raised {describe(error)}. A plugin class is called with no arguments."
        failure = PluginError(problem, name, locate(error, path) or (str(path) if path else None))
        failure.__cause__ = error
        return Candidate(name, None, path, guard=guard, error=failure)

    if isinstance(found, str) and found.strip() and found.isprintable():
        module = given if inspect.ismodule(given) and given is not plugin else None
        return Candidate(found, plugin, path, guard=guard, module=module)
    candidate = Candidate(name, plugin, path, guard=guard)
    return attrs.evolve(candidate, error=ManifestError(_nameless(plugin), name, candidate.location))


def _exported(given: Any) -> Any:
    return vars(given).get("plugin", given) if inspect.ismodule(given) else given


def _label(plugin: Any, path: Path | None) -> str:
    """What to call a plugin whose name is not yet known."""
    if isinstance(name := inspect.getattr_static(plugin, "name", None), str) and name.strip():
        return name
    if path is not None:
        return path.stem
    return plugin.__name__ if inspect.isclass(plugin) or inspect.ismodule(plugin) else type(plugin).__name__


def _claims_guard(plugin: Any) -> bool:
    manifest = getattr(plugin, "manifest", None)
    return bool(manifest.get("guard") if isinstance(manifest, Mapping) else getattr(manifest, "guard", False))


def _nameless(plugin: Any) -> str:
    if isinstance(plugin, str | Path):
        return f"{str(plugin)!r} is not a plugin object. Pass paths and bundled names in plugin_paths."
    if not inspect.ismodule(plugin):
        return 'it has no name. Give it a non-empty `name = "..."` and a `manifest`.'
    for key, value in vars(plugin).items():
        if inspect.isclass(value) and hasattr(value, "manifest"):
            return f"the file exports no plugin. Add `plugin = {key}`."
    return 'it has no name. Add `name = "..."` and a `manifest`; if the file is a helper, start its name with "_".'
