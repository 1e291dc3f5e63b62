"""A loaded plugin: from whatever was given to an object with a name, a manifest and hookimpls that agree."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import attrs

from .._util.callables import file_of, is_async, source_of
from .._util.spelling import fold, suggest
from ..data.errors import FAILURES, CapabilityError, ManifestError, PluginError, describe, locate
from ..data.frozen import EMPTY
from ..hooks.impls import Impl
from ..hooks.markers import hookimpl
from ..hooks.specs import PARAMETERS
from .guards import claim_of, is_guard
from .hookimpls import find_hookimpls, is_marked, refuse_strays
from .manifest import Manifest
from .source import Source
from .validation import read_manifest

_KEYS = ("name", "manifest", "setup", "hooks")


@attrs.define(eq=False)
class Plugin:
    """What came of a source. One with an `error` failed in that `phase`; one that is `left_out` is not to be used."""

    source: Source
    name: str
    instance: Any = None
    claim: bool | None = None
    """Whether its manifest says that it is a guard, if that could be read."""
    manifest: Manifest = attrs.field(default=Manifest(()))
    hookimpls: Mapping[str, Impl] = EMPTY
    error: PluginError | None = None
    phase: Literal["load", "validate"] = "load"
    left_out: Literal["disabled", "replaced", "refused", "untrusted"] | None = None

    @property
    def guard(self) -> bool:
        """Whether nothing may run without it."""
        return is_guard(self.source, self.claim)

    @property
    def location(self) -> str | None:
        """The file that it comes from, if that can be told."""
        return str(self.source.file) if self.source.file else file_of(self.instance)

    def on_terms(self, **terms: Any) -> Plugin:
        """The same plugin, with other terms in its source."""
        return attrs.evolve(self, source=attrs.evolve(self.source, **terms))

    def impl(self, hook: str, function: Callable[..., Any]) -> Impl:
        """One of its callables, under the terms of its manifest. A worker keeps its plugin's deadlines itself."""
        timeout = self.manifest.hook_timeout if self.source.grants is None else math.inf
        impl = Impl(self.name, hook, function, timeout, self.manifest.guard, self.manifest.on_error == "ignore")
        impl.observed, impl.events = self.source.observed, frozenset(self.manifest.events) or None
        return impl

    def observed(self) -> Plugin:
        """The same plugin in observe mode."""
        hookimpls = {name: attrs.evolve(impl, observed=True) for name, impl in self.hookimpls.items()}
        return attrs.evolve(self.on_terms(observed=True, optional=True), hookimpls=hookimpls)


def read_plugin(source: Source, given: Any) -> Plugin:
    """Unwrap a module, call a class or a factory, and check what that gives. A failure is returned, not raised."""
    instance = vars(given).get("plugin", given) if inspect.ismodule(given) else given
    label = _label(instance, source.file)
    claim: bool | None = None
    try:
        if is_factory(instance):
            instance = instance()
        if isinstance(instance, Mapping):
            claim = claim_of(instance.get("manifest")) or None
            instance = _from_mapping(instance)
        if inspect.isclass(instance):
            claim = claim_of(getattr(instance, "manifest", None)) or None
            instance = instance()
        # Any of these may be a property that raises, which must count as this plugin's failure.
        manifest = source.manifest or getattr(instance, "manifest", None)
        claim = claim or claim_of(manifest)
        name, _ = getattr(instance, "name", None), getattr(instance, "setup", None)
    except _KeyError as error:
        return Plugin(source, label, claim=claim, error=PluginError(str(error), label, str(source.file or "") or None))
    except FAILURES as error:
        problem = f"reading its name, manifest and setup raised {describe(error)}"
        if inspect.isclass(instance) or inspect.isroutine(instance):
            problem = f"creating the plugin raised {describe(error)}. A class or factory is called with no arguments."
        failure = PluginError(problem, label, locate(error, source.file) or (str(source.file) if source.file else None))
        failure.__cause__ = error
        return Plugin(source, label, claim=claim, error=failure)

    is_named = isinstance(name, str) and name.strip() and name.isprintable()
    plugin = Plugin(source, str(name) if is_named else label, instance, claim, phase="validate" if is_named else "load")
    where = plugin.location
    try:
        if not is_named:
            raise ManifestError(_nameless(instance), label, where)
        plugin.manifest = read_manifest(manifest, plugin.name, where)
        plugin.claim = plugin.manifest.guard
        plugin.hookimpls = _check(plugin, where)
        if inspect.ismodule(given) and given is not instance:
            refuse_strays(given, plugin.name, plugin.hookimpls.values())
    except PluginError as error:
        plugin.error = error
    return plugin


def is_factory(given: Any) -> bool:
    """Whether `given` is a function that returns a plugin."""
    return callable(given) and not inspect.isclass(given) and not hasattr(given, "manifest")


class _KeyError(Exception):
    """A plugin that is a dict has a key that means nothing."""


def _from_mapping(given: Mapping[str, Any]) -> SimpleNamespace:
    """A plugin in Cline's shape: `name`, `manifest`, `setup`, and `hooks`, whose keys say what each function is."""
    for key in given.keys() - _KEYS:
        raise _KeyError(f'it has the unknown key "{key}". {suggest(key, _KEYS)}')
    if not isinstance(hooks := given.get("hooks") or {}, Mapping):
        raise _KeyError('its "hooks" must be a dict of functions, such as {"before_tool": check}.')
    marked = {}
    for key, function in hooks.items():
        hook = next((hook for hook in PARAMETERS if fold(hook) == fold(str(key))), None)
        if hook is None:
            raise _KeyError(f'"{key}" in its hooks is not a hook. {suggest(key, PARAMETERS)}')
        if hook in marked or not callable(function):
            raise _KeyError(f'"{key}" in its hooks must be given once, with a function.')
        marked[hook] = function if is_marked(function) else hookimpl(_forwarding(function))
    return SimpleNamespace(**{key: given.get(key) for key in _KEYS if key != "hooks"}, **marked)


def _forwarding(function: Callable[..., Any]) -> Callable[..., Any]:
    """Something to mark in its place, since a method cannot be marked and a function may be shared."""

    async def forward(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    return functools.wraps(function)(
        forward if is_async(function) else lambda *args, **kwargs: function(*args, **kwargs)
    )


def _check(plugin: Plugin, where: str | None) -> dict[str, Impl]:
    """Its hookimpls, if they, its `setup`, its manifest and its package's contract agree."""
    name, declared = plugin.name, plugin.manifest.capabilities
    contract = plugin.source.capabilities
    if contract is not None and (extra := [capability for capability in declared if capability not in contract]):
        problem = (
            f'its manifest claims "{extra[0]}", which its package does not declare. '
            "Add that to the capabilities in [[tool.cline.plugins]], or remove it from the manifest."
        )
        raise CapabilityError(problem, name, where)
    marked = find_hookimpls(plugin.instance, name, where, plugin.impl)
    hookimpls = {attribute: impl for attribute, impl in marked.items() if impl is not None}
    if hookimpls and "hooks" not in declared:
        problem = f'{next(iter(hookimpls))} requires the "hooks" capability. Add it to the manifest.'
        raise CapabilityError(problem, name, where)
    # A guard whose hooks are all optional ones that we lack would guard nothing. A worker has checked its own plugin.
    if not (hookimpls if plugin.manifest.guard else marked) and "hooks" in declared and plugin.source.grants is None:
        problem = 'it declares the "hooks" capability but has no hook. Mark one with @hookimpl, or drop "hooks".'
        raise CapabilityError(problem, name, where)
    setup = getattr(plugin.instance, "setup", None)
    if setup is not None and not callable(setup):
        raise PluginError("setup must be a function: `def setup(api, ctx)`.", name, where)
    if inspect.isgeneratorfunction(setup) or inspect.isasyncgenfunction(setup):
        problem = "setup has a `yield`, so its body would never run. Remove it, and clean up with ctx.on_dispose."
        raise PluginError(problem, name, source_of(setup) or where)
    return hookimpls


def _label(instance: Any, path: Path | None) -> str:
    """What to call a plugin whose name is not yet known."""
    name = instance.get("name") if isinstance(instance, dict) else inspect.getattr_static(instance, "name", None)
    if isinstance(name, str) and name.strip():
        return name
    if path is not None:
        return path.stem
    return instance.__name__ if inspect.isclass(instance) or inspect.ismodule(instance) else type(instance).__name__


def _nameless(instance: Any) -> str:
    if isinstance(instance, str | Path):
        return (
            f"{str(instance)!r} is not a plugin object, and a PluginManager loads no files. "
            "Pass paths and bundled names to open_gate(...), or to a session as SessionConfig(plugin_paths=[...])."
        )
    if not inspect.ismodule(instance):
        return 'it has no name. Give it a non-empty `name = "..."` and a `manifest`.'
    for key, value in vars(instance).items():
        if inspect.isclass(value) and hasattr(value, "manifest"):
            return f"the file exports no plugin. Add `plugin = {key}`."
    return 'it has no name. Add `name = "..."` and a `manifest`; if the file is a helper, start its name with "_".'
