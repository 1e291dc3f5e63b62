"""Who runs when: load order, adjusted by `before` and `after`, then by pluggy's own options."""

from __future__ import annotations

import functools
import graphlib
import heapq
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import ModuleType

import pluggy

from ..data.errors import ManifestError
from ..hooks import markers, specs
from ..hooks.impls import Impl
from .manifest import Manifest
from .plugin import Plugin

_Mark = tuple[str, str, bool, bool, bool]
"""All that pluggy orders a hookimpl by: its name, its hook, `wrapper`, `tryfirst` and `trylast`."""


# Registering is a quarter of a session's start, and sessions bring the same marks again. So pluggy gets stand-ins.
@functools.lru_cache(maxsize=1024)
def _pluggys_order(plugins: tuple[tuple[_Mark, ...], ...]) -> dict[str, list[tuple[int, str]]]:
    """For each hook, its hookimpls in the order that they start: each as its plugin's place, and its own name."""
    manager = pluggy.PluginManager(markers.PROJECT)
    manager.add_hookspecs(specs)
    for place, marks in reversed(list(enumerate(plugins))):  # pluggy calls the last registered first.
        holder = ModuleType(str(place))
        for name, hook, wrapper, tryfirst, trylast in marks:
            stand_in = (lambda: (yield)) if wrapper else (lambda: None)
            stand_in.__name__ = name
            setattr(
                holder,
                name,
                markers.hookimpl(specname=hook, wrapper=wrapper, tryfirst=tryfirst, trylast=trylast)(stand_in),
            )
        manager.register(holder)
    found = {hook: reversed(getattr(manager.hook, hook).get_hookimpls()) for hook in specs.PARAMETERS}
    return {hook: [(int(each.plugin_name), each.function.__name__) for each in found[hook]] for hook in found}


def constraints(manifests: Mapping[str, Manifest]) -> Iterator[tuple[str, str, str]]:
    """Each constraint between plugins that are present, as `(earlier, later, who asked for it)`."""
    for name, manifest in manifests.items():
        yield from ((name, later, name) for later in manifest.before if later in manifests)
        yield from ((earlier, name, name) for earlier in manifest.after if earlier in manifests)


def _edges(plugins: Sequence[Plugin]) -> list[tuple[Plugin, Plugin, Plugin]]:
    named = {plugin.name: plugin for plugin in plugins if not plugin.source.observed}
    found = constraints({name: plugin.manifest for name, plugin in named.items()})
    return [(named[earlier], named[later], named[asker]) for earlier, later, asker in found]


def sort_plugins(plugins: Sequence[Plugin]) -> list[Plugin]:
    """The plugins in order. One that is only observed takes a place among the others, and moves none of them."""
    ordered = _sort_obeyed([plugin for plugin in plugins if not plugin.source.observed])
    for plugin in (plugin for plugin in plugins if plugin.source.observed):
        pairs = {found[:2] for found in constraints({each.name: each.manifest for each in (*ordered, plugin)})}
        loaded_later = plugins[plugins.index(plugin) :]
        ahead = [at for at, each in enumerate(ordered) if (each.name, plugin.name) in pairs]
        behind = [at for at, each in enumerate(ordered) if (plugin.name, each.name) in pairs or each in loaded_later]
        ordered.insert(max(min(behind, default=len(ordered)), max(ahead, default=-1) + 1), plugin)
    return ordered


def _sort_obeyed(plugins: Sequence[Plugin]) -> list[Plugin]:
    """Always take the earliest-loaded plugin that waits for no other."""
    edges = _edges(plugins)
    if not edges:
        return list(plugins)
    position = {plugin: index for index, plugin in enumerate(plugins)}
    sorter = graphlib.TopologicalSorter[int](dict.fromkeys(position.values(), ()))
    for earlier, later, _ in edges:
        sorter.add(position[later], position[earlier])
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = [plugins[index] for index in error.args[1]]
        links = set(itertools.pairwise(cycle))
        askers = [asker for earlier, later, asker in edges if (earlier, later) in links]
        # Blame the plugin that is best spared.
        culprit = max(askers, key=lambda p: (not p.manifest.guard, p.source.optional, position[p]))
        problem = f"before and after form a cycle: {' -> '.join(p.name for p in cycle)}. Remove one constraint."
        raise ManifestError(problem, culprit.name, culprit.location) from None

    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        ordered.append(plugins[index := heapq.heappop(ready)])
        sorter.done(index)
    return ordered


def call_order(plugins: Sequence[Plugin]) -> dict[str, list[Impl]]:
    """Each hook's implementations in the order that they start. Raises if that defeats a constraint."""
    marks = tuple(
        tuple(
            (name, impl.hook, impl.shape.is_wrapper, impl.options["tryfirst"], impl.options["trylast"])
            for name, impl in plugin.hookimpls.items()
        )
        for plugin in plugins
    )
    order = {}
    for hook, places in _pluggys_order(marks).items():
        # Scripts follow even the `trylast` hooks, so that they see those rewrites.
        places = sorted(places, key=lambda found: plugins[found[0]].source.is_script)
        impls = [plugins[place].hookimpls[name] for place, name in places]
        order[hook] = sorted(impls, key=lambda impl: not stands_outside(impl))
    for earlier, later, asker in _edges(plugins):
        for impls in order.values():
            _check_constraint(impls, earlier.name, later.name, asker)
    shapers = {impl.plugin for impl in order["before_model"]}
    leading = {plugin.name for plugin in leading_guards(plugins, {p for p in plugins if p.name in shapers})}
    order["before_model"].sort(key=lambda impl: impl.guard and not (impl.shape.is_wrapper or impl.plugin in leading))
    return order


def leading_guards(plugins: Sequence[Plugin], among: Collection[Plugin]) -> set[Plugin]:
    """The guards that cannot shape a request last, as `before` or `after` puts them ahead of one who is no guard."""
    edges = _edges(plugins) if among else []
    later = {plugin for plugin in among if not plugin.manifest.guard}
    while more := {first for first, second, _ in edges if second in later} - later:
        later |= more
    return {plugin for plugin in later if plugin.manifest.guard}


def stands_outside(impl: Impl) -> bool:
    """Whether `impl` runs ahead of the chain and its wrappers."""
    return impl.guard and impl.hook in specs.TOOL_HOOKS


def _check_constraint(impls: list[Impl], earlier: str, later: str, asker: Plugin) -> None:
    for first, second in itertools.combinations([impl for impl in impls if impl.plugin in (earlier, later)], 2):
        if (first.plugin, second.plugin) != (later, earlier):
            continue
        if first.hook == "before_model" and first.guard and not second.guard:
            continue  # The guard sees the request last in any case.
        if stands_outside(first) and not stands_outside(second):
            cause = f'"{later}" is a guard, whose tool hooks run first'
        elif first.shape.is_wrapper == second.shape.is_wrapper:
            cause = "tryfirst or trylast puts them the other way round"
        else:
            continue  # A wrapper runs both before and after a plain hook.
        problem = f'"{earlier}" must run before "{later}", but in {first.hook} {cause}. Remove that, or the constraint.'
        raise ManifestError(problem, asker.name, asker.location)
