"""Has Hypothesis find one value, the same each time, outside a test."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import TypeVar

from . import strategies  # noqa: F401 (its ImportError names the extra)

# isort: split
import hypothesis
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


def smallest(values: SearchStrategy[T], condition: Callable[[T], bool], tries: int = 100, seed: int = 0) -> T | None:
    """The simplest of `values` that meets `condition`, if one of the `tries` does."""
    options = hypothesis.settings(
        max_examples=tries,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    )
    try:
        return hypothesis.find(values, condition, settings=options, random=random.Random(seed))
    except hypothesis.errors.NoSuchExample:
        return None
