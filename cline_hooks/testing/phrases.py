"""The phrases that generated calls should hold. Random text would never hit on "git push"."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
import warnings
from collections.abc import Iterable
from typing import Any

import hypothesis.errors
from hypothesis import strategies as st

from ..loading.outline import statements
from ..registry.plugin import Plugin
from .drawing import smallest
from .reach import reachable

_MOST_PHRASES = 100
_LIKE_A_PATTERN = re.compile(r"\\[sbwdS.]|\.[*+]|\w\|\w|\[.+\]")
# pytest's rewritten asserts bring templates and names of their own.
_NOISE = re.compile(r"%\(|^(py\d|@|\n|assert\b|__)|<locals>")


def phrases_in(function: object) -> list[str]:
    """The strings in a function and its helpers, and text that matches each of their regular expressions."""
    found = reachable(function)
    notes = {item.__doc__ for item in found if inspect.isfunction(item)}
    return _usable(item for item in found if isinstance(item, str | re.Pattern) and item not in notes)


def phrases_of(plugins: Iterable[Plugin]) -> list[str]:
    """The same from the plugins' hooks and settings. A bundled plugin has too many for them to say anything."""
    found = []
    for plugin in (each for each in plugins if each.source.origin != "bundled"):
        if plugin.source.grants is None:
            found += [phrase for impl in plugin.hookimpls.values() for phrase in phrases_in(impl.function)]
        else:  # Its objects are in a worker.
            nodes = (node for file in plugin.source.pins for top in statements(file) for node in ast.walk(top))
            found += _usable(node.value for node in nodes if isinstance(node, ast.Constant))
        found = [phrase for phrase in found if phrase != plugin.name]
    return list(dict.fromkeys(found))[:_MOST_PHRASES]


def _usable(values: Iterable[Any]) -> list[str]:
    found = []
    for value in values:
        if isinstance(value, str) and 1 < len(value) <= 200 and not _NOISE.search(value):
            found += [value, *(_matches(value) if _LIKE_A_PATTERN.search(value) else ())]
        elif isinstance(value, re.Pattern) and isinstance(value.pattern, str):
            found += _matches(value)
    return list(dict.fromkeys(found))[:_MOST_PHRASES]


@functools.lru_cache(maxsize=256)
def _matches(pattern: str | re.Pattern[str]) -> list[str]:
    with contextlib.suppress(re.error, hypothesis.errors.HypothesisException), warnings.catch_warnings(action="ignore"):
        texts = st.from_regex(re.compile(pattern), fullmatch=True)
        return [text for text in [smallest(texts, lambda text: bool(text) and text.isprintable())] if text]
    return []
