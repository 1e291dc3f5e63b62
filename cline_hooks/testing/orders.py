"""The load orders that `before` and `after` allow."""

from __future__ import annotations

import contextlib
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypeAlias

import attrs

from ..data.errors import ConfigError
from ..host.config import GateConfig
from ..host.loader import open_loader
from ..loading.paths import sources_of
from ..registry.manifest import Manifest
from ..registry.order import constraints, sort_plugins
from ..registry.plugin import Plugin
from .side_loop import SideLoop

Order: TypeAlias = tuple[int, ...]
"""Plugins by their index in the list that was given."""

MOST_ORDERS = 720
"""Up to this many allowed orders, which six plugins can never exceed, all of them are tried."""


@attrs.frozen
class Constraints:
    """What the manifests of some plugins say about their order. Each edge is `(earlier, later)`."""

    names: tuple[str, ...]
    manifests: tuple[Manifest, ...]
    edges: frozenset[tuple[int, int]]

    @classmethod
    def of(cls, plugins: Iterable[Any]) -> Self:
        """Read the manifests. Raises what a session would, for an invalid plugin or a cycle."""
        plugins = list(plugins)
        if len(sources := list(sources_of(plugins))) != len(plugins):
            raise ConfigError("A folder of several plugins has no single place in an order. Name its files.")

        async def load() -> list[Plugin]:
            async with open_loader(GateConfig(extensions=sources)) as loader:
                return await loader.load()

        with contextlib.closing(SideLoop("asyncio")) as loop:
            loaded = loop.run(load)
        for error in filter(None, (plugin.error for plugin in loaded)):
            raise error
        sort_plugins(loaded)
        return cls.between(loaded)

    @classmethod
    def between(cls, plugins: Iterable[Plugin]) -> Self:
        """From plugins in the order that they were given."""
        manifests = {plugin.name: plugin.manifest for plugin in plugins}
        index = {name: position for position, name in enumerate(manifests)}
        edges = frozenset((index[earlier], index[later]) for earlier, later, _ in constraints(manifests))
        return cls(tuple(manifests), tuple(manifests.values()), edges)

    def arrange(self, priority: Sequence[int]) -> Order:
        """The allowed order nearest to `priority`: the one that a session would make of it."""
        return next(self.allowed(priority))

    def allowed(self, plugins: Sequence[int]) -> Iterator[Order]:
        """Every allowed order of `plugins`."""
        if not plugins:
            yield ()
        for first in plugins:
            rest = [other for other in plugins if other != first]
            if not any((other, first) in self.edges for other in rest):
                yield from ((first, *tail) for tail in self.allowed(rest))

    def to_try(self, plugins: Sequence[int], samples: int, seed: int) -> tuple[list[Order], bool]:
        """The orders to try, the given one first, and whether that is all of them."""
        every = list(itertools.islice(self.allowed(plugins), max(MOST_ORDERS, samples) + 1))
        if len(every) <= max(MOST_ORDERS, samples):
            return every, True
        shuffler = random.Random(seed)
        # The reverse turns every free pair round, which alone shows most faults between two plugins.
        orders = [every[0], self.arrange(plugins[::-1])]
        orders += [self.arrange(shuffler.sample(plugins, len(plugins))) for _ in range(samples - 2)]
        return list(dict.fromkeys(orders)), False
