"""Offers the harness to pytest as a fixture. Every pytest run imports this, so it loads nothing heavy."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from .harness import Harness


@pytest.fixture
def plugin_harness() -> Iterator[Callable[..., Harness]]:
    """`plugin_harness(*plugins, **settings)` gives a `cline_hooks.testing.Harness` that closes after the test."""
    with contextlib.ExitStack() as stack:

        def open_harness(*plugins: Any, **settings: Any) -> Harness:
            return stack.enter_context(Harness(*plugins, **settings))

        yield open_harness
