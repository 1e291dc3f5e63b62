"""Runs one set of plugins in many orders, and shrinks a pair of orders that disagree."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import anyio
import attrs

from ..data.errors import ConfigError, PluginError
from ..hooks.relay import impls_of
from ..host.session import agent_of, plugin_set_of
from ..host.workspace import describe_workspace
from ..loading.paths import Source
from ..loading.recipes import Recipe, recipes_for
from ..providers.scripted import Turn
from ..registry.context import PluginContext
from ..registry.manifest import Manifest
from ..registry.reports import quietly
from ..tools.tool import Tool
from .harness import AsyncHarness
from .orders import Constraints, Order
from .side_loop import SideLoop
from .trials import Trial

_MOST_TO_SUBDIVIDE = 8


class Search:
    """Makes the plugins afresh for each trial. `movable` are those whose place can matter."""

    constraints: Constraints

    def __init__(self, plugins: Iterable[Any], loop: SideLoop, settings: dict[str, Any]) -> None:
        self._recipes = [_fresh(recipe) for recipe in recipes_for(plugins)]
        self._loop = loop
        self._settings = {"dry_run": True, **settings}
        self.movable: Order = ()
        self.tools: list[Tool] = []
        loop.run(self._survey)
        fixed = [index for index in range(len(self._recipes)) if index not in self.movable]
        self._last = tuple(index for index in fixed if _is_script(self._recipes[index]))
        self._first = tuple(index for index in fixed if index not in self._last)

    def names(self, order: Order) -> tuple[str, ...]:
        """The plugins of `order`, by name."""
        return tuple(self.constraints.names[index] for index in order)

    def trial(self, order: Order, script: list[Turn], manifests: Mapping[int, Manifest] | None = None) -> Trial:
        """Play `script` to the plugins of `order`, some of them perhaps under other `manifests`."""
        changed = {index: attrs.evolve(self._recipes[index], manifest=new) for index, new in (manifests or {}).items()}
        recipes = [changed.get(index, self._recipes[index]) for index in self._first + order + self._last]

        async def play() -> Trial:
            async with AsyncHarness(*recipes, **self._settings) as harness:
                return await harness.run(script)

        try:
            with quietly():  # A plugin's ignored failure would be logged once for every order.
                return self._loop.run(play)
        except PluginError as error:
            error.add_note(f"The load order was: {', '.join(self.names(order))}.")
            raise

    async def _survey(self) -> None:
        async with AsyncHarness(*self._recipes, **self._settings) as harness:
            agent = agent_of(harness.session)
            manifests = {info.name: info.manifest for info in harness.session.plugins}
            given = [candidate.name for candidate in plugin_set_of(harness.session).candidates]
            if len(given) != len(self._recipes) or len(manifests) != len(given):
                raise ConfigError("A search needs exactly the plugins in its list, and all of them must load.")
            self.constraints = Constraints.between({name: manifests[name] for name in given})
            self.tools = list(agent.tools.values())
            active = {impl.plugin for impls in impls_of(agent.manager.hook).values() for impl in impls}
            active |= {info.name for info in harness.session.plugins if info.contributions.message_builders}
        bound = set(itertools.chain.from_iterable(self.constraints.edges))
        matter = (index for index, name in enumerate(given) if name in active or index in bound)
        self.movable = tuple(index for index in matter if not _is_script(self._recipes[index]))
        context = self._settings.get("context") or PluginContext()
        if agent.workspace_root is not None and context.workspace_info is None:
            # Asking git takes longer than a trial.
            info = await describe_workspace(agent.workspace_root, anyio.CapacityLimiter(1))
            self._settings["context"] = attrs.evolve(context, workspace_info=info)


@contextlib.contextmanager
def open_search(plugins: Iterable[Any], settings: dict[str, Any]) -> Iterator[Search]:
    """A search on an event loop of its own, so that it works the same from plain and async tests."""
    if isinstance(plugins, str | Path):
        plugins = [plugins]
    with contextlib.closing(SideLoop(settings.pop("loop", "trio"))) as loop:
        yield Search(plugins, loop, settings)


def shrink(first: Order, second: Order, disagree: Callable[[Order, Order], bool]) -> tuple[Order, Order]:
    """The two orders with as few plugins as still `disagree`."""

    def without(keep: Iterable[int]) -> tuple[Order, Order]:
        kept = set(keep)
        return tuple(i for i in first if i in kept), tuple(i for i in second if i in kept)

    def still_disagree(keep: Iterable[int]) -> bool:
        a, b = without(keep)
        try:
            return a != b and disagree(a, b)
        except Exception:
            return False  # The user's own check needs one of the plugins that were left out.

    kept = list(first)
    while True:
        size = len(kept)
        for plugin in list(kept):
            if still_disagree(rest := [other for other in kept if other != plugin]):
                kept = rest
        if len(kept) == size:
            break
    # Two plugins may cancel each other out, so that neither can go alone.
    sizes = range(2, len(kept) - 1) if len(kept) <= _MOST_TO_SUBDIVIDE else ()
    subsets = (subset for size in sizes for subset in itertools.combinations(kept, size))
    return without(next(filter(still_disagree, subsets), kept))


def _is_script(recipe: Recipe) -> bool:
    """File hooks always run after the plugins."""
    return isinstance(recipe.target, Source) and recipe.target.is_script


def _fresh(recipe: Recipe) -> Recipe:
    target = recipe.target
    if isinstance(target, Source) or inspect.isclass(target) or recipe.is_factory:
        return recipe
    if inspect.ismodule(target) and target.__file__:
        file = Path(target.__file__)
        return attrs.evolve(recipe, target=Source(file.parent if file.name == "__init__.py" else file, "path"))
    raise ConfigError(
        f"The plugin {getattr(target, 'name', target)!r} is an instance, so its state would carry over between trials. "
        "Pass its class, its path, or a function that makes one."
    )
