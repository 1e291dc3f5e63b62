"""Draws the timings: a panel for each kind of work, and a bar for each subject."""

import math
import textwrap
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from .measuring import Figure
from .report import quantity
from .suite import US

COLUMNS = 2
LABEL_WIDTH = 36
# Text kept as text makes a small file, and a fixed salt a small diff.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": US, "font.size": 9, "font.sans-serif": ["DejaVu Sans"]}


def draw(figures: Iterable[Figure], path: Path) -> None:
    """Write an SVG of the work that was compared with a peer, or of all timed work if none was."""
    timed: dict[str, list[Figure]] = {}
    for figure in figures:
        if figure.unit == "seconds":
            timed.setdefault(figure.work, []).append(figure)
    panels = [group for group in timed.values() if len(group) > 1] or list(timed.values())
    rows = math.ceil(len(panels) / COLUMNS)
    with matplotlib.rc_context(STYLE):
        canvas = Canvas(figsize=(10, 0.4 + 1.7 * rows), layout="constrained")
        canvas.suptitle("Median CPU time, with the middle half of the samples. Shorter is better.")
        for index, group in enumerate(panels, 1):
            _panel(canvas.add_subplot(rows, COLUMNS, index), group)
        canvas.savefig(path, metadata={"Date": None, "Creator": None})


def _panel(axes: Axes, figures: list[Figure]) -> None:
    for row, figure in enumerate(figures):
        low, high = figure.quartiles
        axes.barh(row, figure.median, color="#1f6feb" if figure.subject.startswith(US) else "#afb8c1")
        axes.plot([low, high], [row, row], color="#24292f", linewidth=1)
        label = quantity(figure.median, figure.unit)
        axes.annotate(label, (high, row), xytext=(4, 0), textcoords="offset points", va="center")
    axes.set_title(textwrap.fill(figures[0].work, LABEL_WIDTH), loc="left", fontsize=9, fontweight="bold")
    axes.set_yticks(range(len(figures)), [textwrap.fill(figure.subject, LABEL_WIDTH) for figure in figures])
    axes.set(xticks=[], xlim=(0, 1.2 * max(figure.quartiles[1] for figure in figures)), frame_on=False)
    axes.tick_params(length=0)
    axes.invert_yaxis()
