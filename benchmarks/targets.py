"""Judges figures against targets."""

import operator
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

import attrs

from .measuring import Figure, Unit

Key: TypeAlias = tuple[str, str]
"""A figure's work and subject."""
Relation: TypeAlias = Literal["at least", "at most", "under"]

_HOLDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@attrs.frozen
class Verdict:
    """How a target fared. `value` is `None` if it was not measured, and `met` also if there is no bound."""

    title: str
    relation: Relation
    bound: float | None
    unit: Unit | Literal["ratio"] = "ratio"
    value: float | None = None
    met: bool | None = None


@attrs.frozen
class Target:
    """A bound on the least of the medians `of`, divided by the median `per` if given. With no bound, only reported."""

    title: str
    of: Sequence[Key]
    per: Key | None = None
    relation: Relation = "at least"
    bound: float | None = None

    def judge(self, figures: Iterable[Figure]) -> Verdict:
        """Give no value unless every figure is there: the best of some peers is not the best peer."""
        found = {(figure.work, figure.subject): figure for figure in figures}
        if not all(key in found for key in [*self.of, self.per] if key):
            return Verdict(self.title, self.relation, self.bound)
        best = min((found[key] for key in self.of), key=lambda figure: figure.median)
        value = best.median / found[self.per].median if self.per else best.median
        met = None if self.bound is None else _HOLDS[self.relation](value, self.bound)
        return Verdict(self.title, self.relation, self.bound, "ratio" if self.per else best.unit, value, met)


def speedup(work: str, subject: str, *peers: str, at_least: float | None = None) -> Target:
    """How many times as fast `subject` is as the quickest of `peers`."""
    rival = peers[0] if len(peers) == 1 else "the quickest Python peer"
    return Target(f"{work}: speed against {rival}", [(work, peer) for peer in peers], (work, subject), bound=at_least)


def growth(work: str, base: str, subject: str, *, at_most: float) -> Target:
    """How many times as much `work` costs as `base`."""
    size = base.rpartition(", ")[2]
    return Target(f"{work}: cost against {size}", [(work, subject)], (base, subject), "at most", at_most)
