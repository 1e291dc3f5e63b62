"""Finds the changes to manifests that remove an ordering fault, and tries each before offering it."""

from __future__ import annotations

import bisect
import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from ..data.errors import PluginError
from ..providers.scripted import Turn
from ..registry.manifest import Manifest
from .orders import Edge, Order
from .proof import Proof

_MOST_EDGES = 16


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


def guard_mends(proof: Proof, suspects: Order, wanted: Sequence[Any]) -> Iterator[Mend]:
    """Each blocker or redactor that, as a guard, makes all orders agree, and gives the `suspects` a `wanted` value."""
    search, constraints = proof.search, proof.search.constraints
    for index in suspects:
        name, manifest = constraints.names[index], constraints.manifests[index]
        # A guard may be asked twice. And as a guard, a logger would agree with itself too: by always seeing the secret.
        if name in search.tally.relied_on and index not in proof.known.stateful and not manifest.guard:
            manifests = {index: attrs.evolve(manifest, guard=True)}
            with contextlib.suppress(PluginError):  # Such as a guard that is a wrapper.
                value = proof.observe(search.trial(suspects, proof.script, manifests))
                if value in wanted and _agree(proof, manifests, ()):
                    yield Mend({name: {"guard": True}}, wanted.index(value) + 1)


def order_mends(proof: Proof, good: Order, number: int) -> Iterator[Mend]:
    """The `after` entries that leave only orders which go as `good` does. Each rules out one that does not."""
    value, constraints, edges = proof.value(good), proof.search.constraints, list[Edge]()
    while (bad := proof.find(lambda other: other != value, edges)) is not None:
        if len(edges) == _MOST_EDGES:
            return
        edges.append(_turning_point(good, bad, lambda order: bool(proof.value(order) != value)))
    for edge in list(edges[:-1]):
        if proof.find(lambda other: other != value, rest := [other for other in edges if other != edge]) is None:
            edges = rest
    after: dict[int, list[str]] = {}
    for earlier, later in edges:
        after.setdefault(later, list(constraints.manifests[later].after)).append(constraints.names[earlier])
    manifests = {index: attrs.evolve(constraints.manifests[index], after=names) for index, names in after.items()}
    if edges and _agree(proof, manifests, edges):
        yield Mend({constraints.names[index]: {"after": names} for index, names in after.items()}, number)


def holds_for(mend: Mend, proof: Proof, script: list[Turn]) -> bool:
    """Whether a fix that was found for one script also does for another."""
    known = proof.search.constraints
    changes = {known.names.index(name): fields for name, fields in mend.changes.items()}
    after = ((name, later) for later, fields in changes.items() for name in fields.get("after", ()))
    edges = [(known.names.index(name), later) for name, later in after if name in known.names]
    manifests = {index: attrs.evolve(known.manifests[index], **fields) for index, fields in changes.items()}
    return _agree(Proof(proof.search, script, proof.observe), manifests, edges)


def _turning_point(good: Order, bad: Order, is_bad: Callable[[Order], bool]) -> Edge:
    """On a way from `good` to `bad` by swaps of neighbours, a swap at which the value goes wrong."""
    current, way = list(good), list[tuple[Order, Edge]]()
    for target, plugin in enumerate(bad):
        for place in range(current.index(plugin), target, -1):
            current[place - 1 : place + 1] = plugin, (passed := current[place - 1])
            way.append((tuple(current), (passed, plugin)))
    return way[bisect.bisect_left(way, True, hi=len(way) - 1, key=lambda step: is_bad(step[0]))][1]


def _agree(proof: Proof, manifests: Mapping[int, Manifest], edges: Sequence[Edge]) -> bool:
    """Whether every order of all the plugins has one value under these manifests, and that is not a breach."""
    search = proof.search
    mended = Proof(search, proof.script, proof.observe, by_outcome=proof.by_outcome, manifests=manifests, edges=edges)
    try:
        value = mended.value(search.constraints.precedence.plus(edges).arrange(search.movable))
        return bool(value) and mended.find(lambda other: other != value) is None
    except PluginError:
        return False  # Such as a constraint that a guard defeats.
