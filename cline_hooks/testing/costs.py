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
_LABELS = {"dispatch": "(whole dispatch)", "overhead": "(our share)"}


@attrs.frozen
class Cost:
    """One row. `step` is a hook or a start-up step. A row that has no figures has a `note` that says why."""

    step: str
    kind: Literal["plugin", "dispatch", "overhead"] = "plugin"
    plugin: str = ""
    samples: int = 0
    median_us: float | None = None
    p99_us: float | None = None
    note: str = ""
    failed: bool = False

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
        return attrs.evolve(self, samples=len(ranked), median_us=statistics.median_low(ranked), p99_us=p99)


@attrs.frozen
class Costs:
    """One result. `call` is the tool call that was measured, as JSON text."""

    format_version: int
    call: str
    loop: str
    rows: tuple[Cost, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read what `bench --json` printed."""
        mend = "Save one with `cline-hooks bench --json > FILE`."
        match data := parse_json(read_text(path), str(path)):
            case {"formatVersion": version} if version != FORMAT_VERSION:
                raise ConfigError(f"{path} has format version {version!r}, but only {FORMAT_VERSION} is read. {mend}")
        try:
            return from_wire(data, cls)
        except WireError as error:
            raise ConfigError(f"{path} is not a saved result. {mend}\n{error}") from None


@attrs.frozen
class Change:
    """A row's median in a saved result and now. It is `None` where that result has no figure for the row."""

    row: Cost
    before_us: float | None
    now_us: float | None

    def exceeds(self, percent: float) -> bool:
        """Whether the median rose by more than `percent`, and by more than noise."""
        if self.before_us is None or self.now_us is None:
            return False
        floor = _STARTUP_FLOOR_US if self.row.step in STARTUP_STEPS else _HOOK_FLOOR_US
        return self.now_us - self.before_us > max(floor, self.before_us * percent / 100)


def compare(saved: Costs, current: Costs) -> Iterator[Change]:
    """A change for each row that has a figure in either result."""
    before, now = ({row.key: row for row in costs.rows if row.median_us is not None} for costs in (saved, current))
    for key, row in (before | now).items():
        yield Change(row, before[key].median_us if key in before else None, row.median_us if key in now else None)
