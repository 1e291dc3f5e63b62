"""Calls a user's invariant, and finds out whether its passing shows anything."""

from __future__ import annotations

import contextlib
import inspect
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import attrs

from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..loading.importer import Importer
from ..providers.scripted import Turn
from .reach import names_used
from .search import Search
from .trials import Trial, Watched


@contextlib.contextmanager
def invariant_from(spec: str) -> Iterator[Callable[[Trial], Any]]:
    """The function that `FILE:NAME` names. A bare `FILE` must have one called `invariant`, or only one public one."""
    file, _, name = spec.rpartition(":") if spec.rpartition(":")[2].isidentifier() and ":" in spec else (spec, "", "")
    if not (path := Path(file).absolute()).is_file():
        raise ConfigError(f"There is no file {file}. Name a Python file with an invariant, as FILE or FILE:FUNCTION.")
    with contextlib.closing(Importer()) as importer:
        members = vars(module := importer.module(path))
        own = [
            key for key, value in members.items() if inspect.isfunction(value) and value.__module__ == module.__name__
        ]
        public = [key for key in own if not key.startswith("_")]
        name = name or (public[0] if len(public) == 1 else "invariant")
        if not callable(members.get(name)):
            raise ConfigError(f'{file} has no function "{name}". Name one as {file}:FUNCTION. {suggest(name, public)}')
        yield members[name]


@attrs.frozen
class Breach:
    """How an invariant failed. Two count as the same fault if they come from the same `place` in it."""

    message: str = attrs.field(eq=False)
    place: Hashable = None


@attrs.define
class Invariant:
    """A function that asserts, or returns a bool, and what its calls have shown about it."""

    function: Callable[[Trial], Any]
    _reads_plugins: bool = False
    _has_answered: bool = False
    _has_said_nothing: bool = False
    _has_matched: bool = False
    _odd_answer: str | None = None

    @property
    def name(self) -> str:
        """What to call it."""
        return f'The invariant "{getattr(self.function, "__name__", self.function)}"'

    def breach(self, trial: Trial) -> Breach | None:
        """`None` if it holds."""
        try:
            verdict = self.function(trial)
        except BaseException as error:
            if not isinstance(error, AssertionError) and type(error).__name__ != "Failed":  # As `pytest.fail` raises.
                raise
            place = tuple((frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__))
            return Breach(str(error).strip().partition("\n")[0] or "An assertion failed.", place[1:])
        finally:
            self._reads_plugins |= cast(Watched, trial.plugins).was_used
        if inspect.iscoroutine(verdict):
            verdict.close()
            raise ConfigError("An invariant must be a plain function: the trial is over by the time that it is called.")
        if isinstance(verdict, Iterator) or inspect.isasyncgen(verdict):
            kind = type(verdict).__name__
            raise ConfigError(f"{self.name} returned a {kind}, which is always true. Wrap it in all(...) or any(...).")
        self._has_answered |= verdict is not None
        self._has_said_nothing |= verdict is None
        self._has_matched |= verdict is not None and not isinstance(verdict, bool)
        items = (
            verdict.values()
            if isinstance(verdict, dict)
            else verdict
            if isinstance(verdict, list | tuple | set)
            else ()
        )
        if callable(verdict) or any(item is False for item in items):
            self._odd_answer = type(verdict).__name__
        return None if verdict is None or verdict else Breach(f"It returned {verdict!r}.")

    def weaknesses(self, search: Search, scripts: Sequence[list[Turn]]) -> Iterator[str]:
        """Why it shows nothing that it has held for these scripts."""
        names = names_used(self.function)
        # Context cannot change a scripted call, so it matters only to an invariant that reads more than those.
        reads_more = not names or bool(names & {"sent", "requests", "result", "events"})
        could_break = search.tally.changed or (search.tally.has_context and reads_more)
        if self._odd_answer:
            yield f"{self.name} returned a {self._odd_answer}, which is true whatever it holds. Return a bool."
        elif self._has_matched and self._has_said_nothing:
            yield f"{self.name} sometimes returned None, which passes. If that means a failure, return bool(...)."
        elif (
            not self._has_answered and names and not any(name.startswith(("raise", "assert", "fail")) for name in names)
        ):
            yield f"{self.name} can never fail: it neither asserts nor returns anything. Add the missing `return`."
        elif names & {"usage", "session_usage"} and not any(turn.usage for script in scripts for turn in script):
            yield f'{self.name} reads usage, but no turn has any. Give each a "usage": {{"inputTokens": 900}}.'
        elif not (self._reads_plugins or could_break) and all(self._holds_alone(search, s) for s in scripts):
            yield (
                f"{self.name} also holds with no plugin at all, so no script tried what it forbids. "
                "Pass a script that does, or the `phrases` for generated calls to hold."
            )

    def _holds_alone(self, search: Search, script: list[Turn]) -> bool:
        trial = search.trial(None, script)
        try:
            return self.breach(trial) is None
        except Exception:
            return False  # It needs something that only the plugins give.
