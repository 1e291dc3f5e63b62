"""Runs one set of plugins in many orders, and shrinks a pair of orders that disagree."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import anyio
import attrs

from .._util.side_loop import SideLoop
from ..data.errors import ConfigError, PluginError
from ..data.messages import Message
from ..host.gates import open_dry_gate
from ..host.workspace import describe_workspace
from ..loading.paths import sources_of
from ..providers.scripted import Turn
from ..registry.manifest import Manifest
from ..registry.order import leading_guards
from ..registry.plugin import Plugin, is_factory
from ..registry.reports import quietly
from ..registry.source import Source
from ..tools.tool import Tool
from .harness import AsyncHarness, harness_settings
from .orders import Constraints, Order
from .tally import Tally
from .tracer import BUILDER, Knowledge, Tracer
from .trials import Trial, Watched

_MOST_TO_SUBDIVIDE = 8


@attrs.frozen(kw_only=True)
class Effort:
    """How hard to search: `budget` trials for a proof, then `samples` random orders. `on_trial` hears of each trial."""

    budget: int
    samples: int
    seed: int
    on_trial: Callable[[], object] | None


class Search:
    """Makes the plugins afresh for each trial. `movable` are those whose place can matter."""

    constraints: Constraints
    plugins: list[Plugin]
    movable: Order

    def __init__(
        self, plugins: Iterable[Any], loop: SideLoop, effort: Effort, prompt: str | Message, settings: dict[str, Any]
    ) -> None:
        self.effort = effort
        self.tally = Tally()
        self._sources = [_fresh(source) for source in sources_of(plugins)]
        self._loop, self._prompt = loop, prompt
        self._settings = {"dry_run": True, **settings}
        self.tools: tuple[Tool, ...] = ()
        loop.run(self._survey)
        fixed = [index for index in range(len(self._sources)) if index not in self.movable]
        self._last = tuple(index for index in fixed if self._sources[index].is_script)  # They run last.
        self._first = tuple(index for index in fixed if index not in self._last)
        self._places = dict(zip(self.names(self.movable), self.movable, strict=True))
        self.with_setup = {index for index in self.movable if getattr(self.plugins[index].instance, "setup", None)}

    def names(self, order: Order) -> tuple[str, ...]:
        """The plugins of `order`, by name."""
        return tuple(self.constraints.names[index] for index in order)

    def tracer(self, known: Knowledge) -> Tracer:
        """Something to watch one trial with."""
        sandboxed = frozenset(index for index in self.movable if self.plugins[index].source.grants is not None)
        return Tracer(known, self._places, sandboxed, runs_tools=not self._settings["dry_run"])

    def trial(
        self,
        order: Order | None,
        script: list[Turn],
        manifests: Mapping[int, Manifest] | None = None,
        tracer: Tracer | None = None,
    ) -> Trial:
        """Play `script` to the plugins of `order`, some of them perhaps under other `manifests`; or to none at all."""
        changed = {index: attrs.evolve(self._sources[index], manifest=new) for index, new in (manifests or {}).items()}
        chosen = () if order is None else self._first + order + self._last
        sources = [changed.get(index, self._sources[index]) for index in chosen]
        settings: dict[str, Any] = self._settings | ({"monitor": tracer} if tracer else {})

        async def play() -> Trial:
            async with AsyncHarness(*sources, **settings) as harness:
                if tracer:
                    tracer.attach(harness)
                trial = await harness.run(script, self._prompt)
            if tracer:
                tracer.finish()
                self.tally.add(trial, harness.session.gate, tracer, self.constraints.names)
            return attrs.evolve(trial, plugins=Watched(trial.plugins))

        self.tally.trials += 1
        if self.effort.on_trial:
            self.effort.on_trial()
        try:
            with quietly():  # A plugin's ignored failure would be logged once for every order.
                return self._loop.run(play)
        except PluginError as error:
            error.add_note(f"The load order was: {', '.join(self.names(order or ()))}.")
            raise

    def read_by_check(self, trial: Trial) -> set[int]:
        """The plugins that a check has looked into."""
        return {self._places[name] for name in cast(Watched, trial.plugins).read if name in self._places}

    def tangled(self, manifests: Mapping[int, Manifest]) -> set[str]:
        """The hooks in which a guard works among the other plugins, and again after them."""
        plugins = [
            attrs.evolve(each, manifest=manifests.get(at, each.manifest)) for at, each in enumerate(self.plugins)
        ]
        shapers = {each: i for each in plugins for i in each.hookimpls.values() if i.hook == "before_model"}
        wraps = any(each.manifest.guard and impl.shape.is_wrapper for each, impl in shapers.items())
        leads = leading_guards(plugins, [each for each in plugins if each.name in self._builders])
        # These guards keep their place among the others, and are asked again only if a later plugin rewrites.
        mixed = {i.hook for each in plugins if each.manifest.guard for i in each.hookimpls.values()}
        return {
            *mixed & {"before_run", "after_model"},
            *["before_model"] * (wraps or bool(leading_guards(plugins, shapers))),
            *[BUILDER] * bool(leads),
        }

    async def _survey(self) -> None:
        config, context = harness_settings(self._sources, **self._settings)
        async with open_dry_gate(config, context) as (gate, plugins):
            if gate.failures or len(plugins) != len(self._sources):
                raise ConfigError("A search needs exactly the plugins in its list, and all of them must load.")
            self.plugins, self.constraints, self.tools = plugins, Constraints.between(plugins), gate.tools
            self._builders = {info.name for info in gate.plugins if info.contributions.message_builders}
        bound = set(itertools.chain.from_iterable(self.constraints.edges))
        self.movable = tuple(
            index
            for index, plugin in enumerate(plugins)
            if (plugin.hookimpls or plugin.name in self._builders or index in bound) and not plugin.source.is_script
        )
        if config.cwd is not None and context.workspace_info is None:
            # Asking git takes longer than a trial.
            info = await describe_workspace(config.cwd, anyio.CapacityLimiter(1))
            self._settings["context"] = attrs.evolve(context, workspace_info=info)


@contextlib.contextmanager
def open_search(
    plugins: Iterable[Any], effort: Effort, prompt: str | Message, settings: dict[str, Any]
) -> Iterator[Search]:
    """A search on an event loop of its own, so that it works the same from plain and async tests."""
    if isinstance(plugins, str | Path):
        plugins = [plugins]
    with contextlib.closing(SideLoop(settings.pop("loop", "trio"))) as loop:
        yield Search(plugins, loop, effort, prompt, settings)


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


def _fresh(source: Source) -> Source:
    """A source that gives a new plugin each time, and must load wherever it was found."""
    target = source.given
    if source.file is not None or inspect.isclass(target) or is_factory(target):
        return attrs.evolve(source, optional=False)
    if inspect.ismodule(target) and target.__file__:
        file = Path(target.__file__)
        return Source(file.parent if file.name == "__init__.py" else file, "path")
    raise ConfigError(
        f"The plugin {getattr(target, 'name', target)!r} is an instance, so its state would carry over between trials. "
        "Pass its class, its path, or a function that makes one."
    )
