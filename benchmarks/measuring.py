"""Takes interleaved samples of a set of cases."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import attrs

Unit: TypeAlias = Literal["seconds", "bytes", "bytes a second", "objects"]

PATIENCE = 6.0
"""A case is not repeated once it has had this many seconds."""


@attrs.frozen
class Case:
    """One subject doing one kind of work. `sample` does it, and returns one piece's cost or a rate, in CPU time."""

    work: str
    subject: str
    sample: Callable[[], float]
    unit: Unit = "seconds"
    once: bool = False


@attrs.frozen
class Figure:
    """What a case cost."""

    work: str
    subject: str
    unit: Unit
    samples: list[float] = attrs.Factory(list)

    @property
    def median(self) -> float:
        """The middle sample."""
        return statistics.median(self.samples)

    @property
    def quartiles(self) -> tuple[float, float]:
        """The bounds of the middle half of the samples."""
        if len(self.samples) == 1:
            return self.median, self.median
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return low, high


def measure(cases: Sequence[Case], rounds: int) -> list[Figure]:
    """Sample each case once a round, so that a busy spell on the machine falls on all alike."""
    figures = [Figure(case.work, case.subject, case.unit) for case in cases]
    spent = [0.0] * len(cases)
    # The collector stays on, but nobody should pay for it to walk the modules of another's library.
    gc.collect()
    gc.freeze()
    try:
        for repeat in range(rounds):
            for index, case in enumerate(cases):
                if repeat and (case.once or spent[index] > PATIENCE):
                    continue
                gc.collect()
                start = time.monotonic()
                figures[index].samples.append(case.sample())
                spent[index] += time.monotonic() - start
    finally:
        gc.unfreeze()
    return figures
