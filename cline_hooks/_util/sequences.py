"""Finds what is new in a history that mostly grows at its end."""

from __future__ import annotations

import itertools
import operator


def shared_prefix(old: tuple[object, ...], new: tuple[object, ...]) -> int:
    """How many items `new` has in common with the start of `old`. Items that both hold are not looked into."""
    # A subclass's own slice would be copied twice.
    if new is old or tuple.__getitem__(new, slice(len(old))) == old:
        return len(old)
    return next(itertools.compress(itertools.count(), map(operator.is_not, old, new)), min(len(old), len(new)))
