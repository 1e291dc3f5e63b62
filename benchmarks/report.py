"""Presents the results, as Markdown and as data."""

from collections.abc import Iterable, Sequence

import attrs

from . import machine
from .measuring import Figure
from .suite import Run
from .targets import Verdict

_SCALES = {
    "seconds": (1e6, " µs"),
    "bytes": (1e-3, " KB"),
    "bytes a second": (1e-6, " MB/s"),
    "objects": (1, ""),
    "ratio": (1, "\N{MULTIPLICATION SIGN}"),
}


def quantity(value: float, unit: str) -> str:
    """Three significant digits, and the unit."""
    scale, suffix = (1e3, " ms") if unit == "seconds" and value >= 0.01 else _SCALES[unit]
    return f"{float(f'{value * scale:.3g}'):,g}{suffix}"


def as_markdown(run: Run, figures: Sequence[Figure], verdicts: Sequence[Verdict]) -> str:
    """A table of ratios, any missed targets, a table of figures, and what they were measured on."""
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    missed = "\n".join(_missed_item(verdict) for verdict in verdicts if verdict.met is False)
    blocks = [
        _table(["Comparison", "Measured"], map(_verdict_row, verdicts)),
        missed and f"Targets missed:\n\n{missed}",
        _table(["Work", "Subject", "Median", "Middle half", "Samples"], map(_figure_row, figures)),
        f"Times are CPU time, except the sandbox's and the hook's. cline_hooks runs on trio unless marked. "
        f"{machine.hardware()}.\n{versions}.",
        "\n".join(f"- Skipped {name}: {reason}." for name, reason in run.skipped.items()),
        "This was a tiny run: its sizes are not those named, and its figures mean nothing." if run.tiny else "",
    ]
    return "\n\n".join(filter(None, blocks))


def as_data(run: Run, figures: Sequence[Figure], verdicts: Sequence[Verdict]) -> dict[str, object]:
    """The same, with every sample, for JSON."""
    return {
        "tiny": run.tiny,
        "hardware": machine.hardware(),
        "versions": machine.versions(),
        "skipped": run.skipped,
        "targets": [attrs.asdict(verdict) for verdict in verdicts],
        "figures": [
            attrs.asdict(figure) | {"samples": list(map(_rounded, figure.samples)), "median": _rounded(figure.median)}
            for figure in figures
        ],
    }


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _verdict_row(verdict: Verdict) -> list[str]:
    return [verdict.title, "skipped" if verdict.value is None else quantity(verdict.value, verdict.unit)]


def _missed_item(verdict: Verdict) -> str:
    assert verdict.value is not None and verdict.bound is not None
    value, bound = quantity(verdict.value, verdict.unit), quantity(verdict.bound, verdict.unit)
    return f"- {verdict.title} is {value}; the target is {verdict.relation} {bound}."


def _figure_row(figure: Figure) -> list[str]:
    count = len(figure.samples)
    spread = " to ".join(quantity(bound, figure.unit) for bound in figure.quartiles) if count > 1 else ""
    return [figure.work, figure.subject, quantity(figure.median, figure.unit), spread, str(count)]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
