"""One callable of one plugin, and what happens when it fails."""

from __future__ import annotations

import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs

from .._util.callables import source_of
from .._util.deadlines import OverranError
from .._util.log import log
from ..data.errors import HookError, ImmutableError, RelayedError, describe, locate, text_of
from ..data.frozen import EMPTY
from ..data.runs import Decision, Snapshot, Verdict
from .answers import NonsenseError

Report: TypeAlias = Callable[[Snapshot, Decision], Awaitable[None] | None]
"""Hears of a decision. It gives something to await only if it has observers to tell."""


class Shape(NamedTuple):
    """How a hookimpl is called. Generated code depends on nothing else, so sessions can share it."""

    positional: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    is_async: bool = False
    is_wrapper: bool = False


@attrs.define(eq=False)
class Impl:
    """A hookimpl, rule or message builder, with the terms that its plugin's manifest sets."""

    plugin: str
    hook: str
    function: Callable[..., Any]
    timeout: float
    guard: bool = False
    ignore_errors: bool = False
    shape: Shape = attrs.field(factory=Shape)
    options: Mapping[str, Any] = EMPTY
    """What `@hookimpl` was told, such as `tryfirst`."""
    observed: bool = False
    """Its answers and failures are recorded, and change nothing."""
    events: frozenset[str] | None = None
    """The types of event that it wants, if not all."""
    _failures: int = attrs.field(default=0, init=False)

    @property
    def failure_verdict(self) -> Verdict:
        """How a failure of this callable shows in a decision."""
        return "error-ignored" if self.ignore_errors else "error"

    def blame(self, error: BaseException) -> HookError:
        """Word `error` as this plugin's failure."""
        defined_at = source_of(self.function)
        if isinstance(error, RelayedError):
            return HookError(str(error), self.plugin, error.location or defined_at, self.hook)
        if isinstance(error, NonsenseError):
            return HookError(f"{self.hook} {error}", self.plugin, defined_at, self.hook)
        if isinstance(error, OverranError):
            problem = f"{self.hook} timed out: {error}. Make it quicker, or raise hook_timeout in its manifest."
            return HookError(problem, self.plugin, defined_at, self.hook)

        raised_at = locate(error, defined_at and defined_at.rpartition(":")[0]) or defined_at
        if isinstance(error, attrs.exceptions.FrozenInstanceError):
            problem = f"{self.hook} tried to edit a frozen object in place. Return a copy, as attrs.evolve makes."
            return HookError(problem, self.plugin, raised_at, self.hook)
        if self.hook == "after_tool" and not _says_nothing_new(error):
            problem = f"{self.hook} raised {type(error).__name__} (text withheld: it may quote the tool's output)"
            return HookError(problem, self.plugin, raised_at, self.hook)
        verb = "failed:" if isinstance(error, ImmutableError) else "raised"
        failure = HookError(f"{self.hook} {verb} {describe(error)}", self.plugin, raised_at, self.hook)
        if self.hook != "after_tool":
            failure.__cause__ = error
        return failure

    def log(self, failure: HookError) -> None:
        """Log the 1st, 10th, 100th... failure, so that one at every streamed token cannot flood the log."""
        self._failures += 1
        if str(self._failures).rstrip("0") == "1":
            repeats = f" ({self._failures} failures so far)" if self._failures > 1 else ""
            log.warning("%s%s", failure, repeats, exc_info=None if repeats else failure.__cause__)


def _says_nothing_new(error: BaseException) -> bool:
    """Whether the error's text is fixed in the source code that raised it, and so cannot hold a secret."""
    text = text_of(error)
    if isinstance(error, ImmutableError) or not text:
        return True
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return bool(frames) and text in frames[-1].f_code.co_consts
