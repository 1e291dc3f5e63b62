"""Covers every allowed order of one script with as few trials as it takes, or samples if that is too many."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..providers.scripted import Turn
from ..registry.manifest import Manifest
from .equivalence import Terms, equivalents
from .orders import Edge, Order, Precedence
from .search import Search
from .tracer import Knowledge, Tracer
from .trials import Trial

FEW_ORDERS = 24
"""Up to this many are simply all played, which needs no assumption."""
_SPOT_CHECKS = 4
_REGIONS_PER_TRIAL = 20
_READ_HISTORY = {"before_model", "message builder", "after_run", "on_event"}


class _FoundError(Exception):
    """Ends a search at this order."""


class _OverBudgetError(Exception):
    """Ends a search that would take too long."""


class Proof:
    """The trials of one script. `observe` says what counts about a trial, and is asked once for each order.

    `manifests` replace some plugins' own, and add these `edges`. With `by_outcome`, context on a refused call does
    not count. After a search that found nothing, `gap` says why it had to sample, if it did.
    """

    def __init__(
        self,
        search: Search,
        script: list[Turn],
        observe: Callable[[Trial], Any],
        *,
        by_outcome: bool = False,
        manifests: Mapping[int, Manifest] | None = None,
        edges: Sequence[Edge] = (),
    ) -> None:
        self.search, self.script, self.observe, self.by_outcome = search, script, observe, by_outcome
        self.known = Knowledge()
        self.gap: str | None = None
        self.is_complete = False
        """Whether the last search covered every order."""
        self._manifests = manifests or {}
        self._base = search.constraints.precedence.plus(edges)
        self._values: dict[Order, Any] = {}
        self._traces: dict[Order, Tracer] = {}
        self._classes: list[tuple[list[Edge], Order]] = []
        self._watched: set[int] = set()

    @property
    def orders_played(self) -> int:
        """How many different orders have had a trial."""
        return len(self._values)

    def value(self, order: Order) -> Any:
        """What `observe` makes of this order of all the plugins."""
        if order not in self._values:
            tracer = self.search.tracer(self.known)
            trial = self.search.trial(order, self.script, self._manifests, tracer)
            self._values[order], self._traces[order] = self.observe(trial), tracer
            self._watched |= self.search.read_by_check(trial)
        return self._values[order]

    def forget(self) -> None:
        """Free the records of the trials, once no other search is to follow."""
        self._traces, self.known = {}, Knowledge()

    def find(self, is_odd: Callable[[Any], bool], edges: Sequence[Edge] = ()) -> Order | None:
        """An allowed order, with these `edges` too, whose value `is_odd`."""
        search, start = self.search, len(self._values)
        allowed = self._base.plus(edges)
        self.is_complete, self.gap, self._is_odd = False, None, is_odd
        if len(few := list(itertools.islice(allowed.allowed(search.movable), FEW_ORDERS + 1))) <= FEW_ORDERS:
            odd = [order for order in few if is_odd(self.value(order))]
            self.is_complete = True
            return odd[0] if odd else None

        def play(order: Order) -> None:
            if order not in self._values and len(self._values) - start >= budget:
                raise _OverBudgetError
            # A probe may stray outside `edges`.
            if is_odd(self.value(order)) and allowed.arrange(order) == order:
                raise _FoundError(order)

        budget, samples = search.effort.budget, allowed.sample(search.movable, search.effort.seed)
        try:
            try:
                # These check the assumptions: a plugin that breaks one gives two answers to one question.
                for order in few[0], *itertools.islice(samples, _SPOT_CHECKS):
                    play(order)
                self._cover(allowed, play)
            except _OverBudgetError:
                self.gap = f"a proof would take more than {budget:,} trials"
            self.gap = self.known.doubt or self.gap
            total = allowed.count(search.movable) if self.gap else None
            is_countable = total is not None and total <= budget
            budget += search.effort.samples + budget
            rest = allowed.allowed(search.movable) if is_countable else itertools.islice(samples, search.effort.samples)
            for order in rest if self.gap else ():
                play(order)
        except _FoundError as found:
            return tuple(found.args[0])
        self.gap = None if is_countable else self.gap
        self.is_complete = self.gap is None
        return None

    def _cover(self, allowed: Precedence, play: Callable[[Order], None]) -> None:
        """Take a region of orders, find the class of one of them, and split what is left of it into new regions."""
        serial = itertools.count()
        regions: list[tuple[bool, int, Precedence, Edge | None, Order]] = [
            (False, 0, allowed, None, self.search.movable)
        ]
        for _ in range(_REGIONS_PER_TRIAL * self.search.effort.budget):
            if not regions or self.known.doubt:
                return
            _, _, region, edge, near = heapq.heappop(regions)
            order, learnt = (region := region.plus([edge] if edge else [])).arrange(near), len(self.known.effects)
            edges = self._class_of(order, play)
            # Near a trial that showed something new, more is likely.
            is_stale = len(self.known.effects) == learnt
            for first, second in edges:
                if not region.requires(first, second):
                    heapq.heappush(regions, (is_stale, next(serial), region, (second, first), order))
                    region = region.plus([(first, second)])
        raise _OverBudgetError

    def _class_of(self, order: Order, play: Callable[[Order], None]) -> list[Edge]:
        place = {plugin: place for place, plugin in enumerate(order)}
        for edges, witness in self._classes:
            if all(place[first] < place[second] for first, second in edges):
                if self._is_odd(self._values[witness]):  # The class was found in an earlier search.
                    play(order)
                return edges
        play(order)
        trace = self._traces[order]
        reads_history = any(
            tier.hook in _READ_HISTORY or tier.is_unwinding or 0 in spot.takes[:-1]  # The first is the snapshot.
            for tier, spots in trace.spots.items()
            for spot in spots
        )
        rigid = list(self._rigid(trace))
        terms = Terms(self._base, self._watched, rigid, self.by_outcome and not reads_history)
        self._classes.append((edges := equivalents(order, trace, self.known, terms, play), order))
        return edges

    def _rigid(self, trace: Tracer) -> Iterator[set[int]]:
        """The groups of plugins in which load order works in a way that rounds do not describe."""
        if trace.steers_at_setup:
            yield self.search.with_setup
        # Where nobody has steered, every plugin of the hook got the same, whatever the order.
        steered = {each.tier.hook for each in trace.rounds for call in each.calls if call.effect.steers}
        for hook in (self.search.tangled(self._manifests) & steered) | trace.tangled:
            yield {spot.plugin for tier, spots in trace.spots.items() if tier.hook == hook for spot in spots}
