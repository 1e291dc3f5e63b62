"""Finds the changes to manifests that remove an ordering fault, and tries each before offering it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from ..data.errors import PluginError
from ..providers.scripted import Turn
from ..registry.manifest import Manifest
from .orders import MOST_ORDERS, Order
from .search import Search
from .trials import Trial


@attrs.frozen
class Mend:
    """Manifest fields to set, by plugin name: `{"logger": {"after": ["redactor"]}}`. `keeps` is an order's number."""

    changes: Mapping[str, Mapping[str, Any]]
    keeps: int

    def __str__(self) -> str:
        return " and ".join(
            f'{field}={value if value is True else json.dumps(value, ensure_ascii=False)} in the manifest of "{name}"'
            for name, fields in self.changes.items()
            for field, value in fields.items()
        )


class Mender:
    """Works on the few plugins that a fault was shrunk to. `observe` says what counts about a trial."""

    def __init__(self, search: Search, script: list[Turn], plugins: Order, observe: Callable[[Trial], Any]) -> None:
        self._search = search
        self._script = script
        self._observe = observe
        self._orders = search.constraints.to_try(plugins, samples=MOST_ORDERS // 10, seed=0)[0]
        self._trials = {order: search.trial(order, script) for order in self._orders}

    def guards(self, wanted: Sequence[Any]) -> Iterator[Mend]:
        """Each blocker or redactor that, as a guard, gives one of the `wanted` observations in every order."""
        constraints = self._search.constraints
        decisions = [decision for trial in self._trials.values() for decision in trial.result.decisions]
        # As a guard, a logger would agree with itself in every order too: by always seeing the secret.
        relied_on = {d.plugin for d in decisions if d.verdict in ("skip", "stop") or "result" in d.changed}
        for index in self._orders[0]:
            manifest = constraints.manifests[index]
            if constraints.names[index] in relied_on and not manifest.guard:
                for number, value in enumerate(wanted, 1):
                    if self._gives(value, {index: attrs.evolve(manifest, guard=True)}):
                        yield Mend({constraints.names[index]: {"guard": True}}, number)

    def constraints(self, order: Order, value: Any, number: int) -> Iterator[Mend]:
        """The fewest `after` entries that leave only orders which give `value`, as `order` does."""
        known = self._search.constraints
        unwanted = [other for other, trial in self._trials.items() if self._observe(trial) != value]
        pairs = [pair for pair in itertools.combinations(order, 2) if pair not in known.edges]
        rules_out = {(a, b): {other for other in unwanted if other.index(a) > other.index(b)} for a, b in pairs}
        choices = itertools.chain.from_iterable(itertools.combinations(pairs, size) for size in range(1, 4))
        enough = (
            choice for choice in choices if len(set().union(*map(rules_out.__getitem__, choice))) == len(unwanted)
        )

        after: dict[int, list[str]] = {}
        for earlier, later in next(enough, None) or itertools.pairwise(order):
            after.setdefault(later, list(known.manifests[later].after)).append(known.names[earlier])
        if self._gives(value, {index: attrs.evolve(known.manifests[index], after=new) for index, new in after.items()}):
            yield Mend({known.names[index]: {"after": new} for index, new in after.items()}, number)

    def _gives(self, value: Any, manifests: Mapping[int, Manifest]) -> bool:
        try:
            return all(self._observe(self._search.trial(o, self._script, manifests)) == value for o in self._orders)
        except PluginError:
            return False  # Such as a constraint that a guard defeats.
