"""What plugins cost: the figures, their saved form, and how two sets of them compare."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, Self

import attrs

from ..data.errors import ConfigError, WireError
from ..data.files import parse_json, read_text
from ..data.wire import from_wire

FORMAT_VERSION = 1
STARTUP_STEPS = ("import", "setup")

# Below these, a rise is noise whatever its percentage. A start-up step is timed only once, so it swings far more.
_HOOK_FLOOR_US = 5
_STARTUP_FLOOR_US = 25_000
_STRETCH = 15
_GROWTH_FACTOR, _GROWTH_FLOOR_US = 3, 10
_LABELS = {"dispatch": "(whole dispatch)", "overhead": "(our share)"}


@attrs.frozen
class Cost:
    """One row. `step` is a hook, a rule, a builder or a start-up step. One with no figures has a `note` that says why.

    `quiet_share` is the median of the quickest stretch of samples, as a share of the whole median: what is left once
    the machine's other work is taken away. `growth_us` is what 1,000 more messages add, if that is worth a remark.
    """

    step: str
    kind: Literal["plugin", "dispatch", "overhead"] = "plugin"
    plugin: str = ""
    samples: int = 0
    median_us: float | None = None
    p99_us: float | None = None
    note: str = ""
    failed: bool = False
    quiet_share: float | None = None
    growth_us: float | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        """What identifies this row from one result to the next."""
        return self.step, self.kind, self.plugin

    @property
    def subject(self) -> str:
        """Whose cost this is."""
        return _LABELS.get(self.kind, self.plugin)

    def timed(self, seconds: Sequence[float]) -> Self:
        """This row, with the figures of one or more samples."""
        ranked = sorted(round(sample * 1e6, 3) for sample in seconds)
        p99 = ranked[math.ceil(len(ranked) * 0.99) - 1]
        median, starts = statistics.median_low(ranked), range(0, max(1, len(seconds) - _STRETCH + 1), _STRETCH)
        quiet = min(statistics.median_low(seconds[start : start + _STRETCH]) for start in starts) * 1e6
        share = round(min(1, quiet / median), 3) if median else None
        return attrs.evolve(self, samples=len(ranked), median_us=median, p99_us=p99, quiet_share=share)

    @property
    def quiet_us(self) -> float:
        """Its figure on a quiet machine, as far as that is known."""
        return math.inf if self.median_us is None else self.median_us * (self.quiet_share or 1)

    def with_growth(self, short: Cost | None, long: Cost | None, messages: int) -> Self:
        """This row, flagged if its cost with so many `messages` is well above that with one."""
        if short is None or long is None or long.median_us is None:
            return self
        if long.quiet_us < _GROWTH_FACTOR * short.quiet_us + _GROWTH_FLOOR_US:
            return self
        figures = f"{duration(short.median_us)} at 1 message, {duration(long.median_us)} at {messages:,}"
        note = f"grows with the history: {figures}"
        growth = round((long.quiet_us - short.quiet_us) * 1000 / messages, 3)
        return attrs.evolve(self, growth_us=growth, note="; ".join(filter(None, [self.note, note])))


@attrs.frozen
class Costs:
    """One result. `call` is the tool call that was measured, as JSON text, and `history` the number of messages."""

    format_version: int
    call: str
    loop: str
    rows: tuple[Cost, ...]
    history: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read what `bench --json` printed."""
        fix = "Save one with `cline-hooks bench --json > FILE`."
        match data := parse_json(read_text(path), str(path)):
            case {"formatVersion": version} if version != FORMAT_VERSION:
                raise ConfigError(f"{path} has format version {version!r}, but only {FORMAT_VERSION} is read. {fix}")
        try:
            return from_wire(data, cls)
        except WireError as error:
            raise ConfigError(f"{path} is not a saved result. {fix}\n{error}") from None

    def best_of(self, other: Costs) -> Self:
        """This result, with each row that was quicker in the `other`."""
        theirs = {row.key: row for row in other.rows}
        pairs = ((row, theirs.get(row.key, row)) for row in self.rows)
        return attrs.evolve(self, rows=tuple(a if a.failed or a.quiet_us <= b.quiet_us else b for a, b in pairs))


@attrs.frozen
class Change:
    """A row's median in a saved result and now. It is `None` where that result has no figure for the row."""

    row: Cost
    before_us: float | None
    now_us: float | None
    quiet_shares: tuple[float, float] = (1, 1)

    def exceeds(self, percent: float) -> bool:
        """Whether the figure for a quiet machine rose by more than `percent`, and by more than noise."""
        if self.before_us is None or self.now_us is None:
            return False
        floor = _STARTUP_FLOOR_US if self.row.step in STARTUP_STEPS else _HOOK_FLOOR_US
        before, now = self.before_us * self.quiet_shares[0], self.now_us * self.quiet_shares[1]
        return now - before > max(floor, before * percent / 100)


def compare(saved: Costs, current: Costs) -> Iterator[Change]:
    """A change for each row that has a figure in either result."""
    before, now = ({row.key: row for row in costs.rows if row.median_us is not None} for costs in (saved, current))
    for key, row in (before | now).items():
        old, new = before.get(key, Cost("")), now.get(key, Cost(""))
        yield Change(row, old.median_us, new.median_us, (old.quiet_share or 1, new.quiet_share or 1))


def duration(microseconds: float | None) -> str:
    """In the unit that suits it."""
    if microseconds is None:
        return "-"
    for unit, size in ("s", 1e6), ("ms", 1e3):
        if microseconds >= size:
            return f"{microseconds / size:.2f} {unit}"
    return f"{microseconds:.2f} µs"
