"""The load orders that `before` and `after` allow."""

from __future__ import annotations

import contextlib
import functools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypeAlias

import attrs

from .._util.side_loop import SideLoop
from ..data.errors import ConfigError
from ..host.config import GateConfig
from ..host.loader import open_loader
from ..loading.paths import sources_of
from ..registry.manifest import Manifest
from ..registry.order import constraints, sort_plugins
from ..registry.plugin import Plugin

Order: TypeAlias = tuple[int, ...]
"""Plugins by their index in the list that was given."""

Edge: TypeAlias = tuple[int, int]
"""`(earlier, later)`."""

_MOST_COUNTING_STEPS = 50_000


@attrs.frozen
class Precedence:
    """A partial order. For each plugin, it has those that must come `earlier` and `later`, as sets of bits."""

    earlier: tuple[int, ...]
    later: tuple[int, ...]

    def requires(self, first: int, second: int) -> bool:
        """Whether `first` must come before `second`."""
        return bool(self.later[first] >> second & 1)

    def plus(self, edges: Iterable[Edge]) -> Precedence:
        """With more edges. Raises `ValueError` if no order can have them all."""
        earlier, later = self.earlier, self.later
        for first, second in edges:
            if later[first] >> second & 1:
                continue
            below, above = earlier[first] | 1 << first, later[second] | 1 << second
            if below & above:
                raise ValueError("The edges form a cycle.")
            earlier = tuple([bits | below if above >> each & 1 else bits for each, bits in enumerate(earlier)])
            later = tuple([bits | above if below >> each & 1 else bits for each, bits in enumerate(later)])
        return Precedence(earlier, later)

    def arrange(self, priority: Sequence[int]) -> Order:
        """The allowed order nearest to `priority`: the one that a session would make of it."""
        waiting, left, order = list(priority), _bits(priority), []
        while waiting:
            order.append(first := next(each for each in waiting if not self.earlier[each] & left))
            waiting.remove(first)
            left ^= 1 << first
        return tuple(order)

    def allowed(self, plugins: Sequence[int]) -> Iterator[Order]:
        """Every allowed order of `plugins`, the nearest to theirs first."""
        if not plugins:
            yield ()
        left = _bits(plugins)
        for first in (each for each in plugins if not self.earlier[each] & left):
            yield from ((first, *tail) for tail in self.allowed([each for each in plugins if each != first]))

    def count(self, plugins: Sequence[int]) -> int | None:
        """How many orders are allowed, unless the constraints are too tangled to count them."""

        @functools.cache
        def orders(group: frozenset[int]) -> int:
            if len(group) < 2:
                return 1
            if orders.cache_info().currsize > _MOST_COUNTING_STEPS:
                raise OverflowError
            tied, left = [min(group)], _bits(group)
            for each in tied:
                tied += [other for other in group - {*tied} if (self.earlier[each] | self.later[each]) >> other & 1]
            if rest := group - {*tied}:
                return math.comb(len(group), len(rest)) * orders(frozenset(tied)) * orders(rest)
            ends = ([each for each in group if not side[each] & left] for side in (self.earlier, self.later))
            return sum(orders(group - {end}) for end in min(ends, key=len))

        try:
            return orders(frozenset(plugins))
        except (OverflowError, RecursionError):
            return None

    def sample(self, plugins: Sequence[int], seed: int) -> Iterator[Order]:
        """Allowed orders without end. The first turns every free pair round, which shows most faults of two plugins."""
        yield self.arrange(plugins[::-1])
        shuffler = random.Random(seed)
        while True:
            yield self.arrange(shuffler.sample(plugins, len(plugins)))


def _bits(plugins: Iterable[int]) -> int:
    return sum(1 << each for each in plugins)


@attrs.frozen
class Constraints:
    """What the manifests of some plugins say about their order."""

    names: tuple[str, ...]
    manifests: tuple[Manifest, ...]
    edges: frozenset[Edge]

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

    @functools.cached_property
    def precedence(self) -> Precedence:
        """The edges, and all that follows from them."""
        free = (0,) * len(self.names)
        return Precedence(free, free).plus(self.edges)
