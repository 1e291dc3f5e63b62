"""How the answers of one dispatch combine.

Generated code makes a chain only once a hook has something to say, so silent hooks cost one call each.
"""

from __future__ import annotations

import contextlib
import copy
import inspect
import math
from collections.abc import Awaitable, Callable, Container, Generator, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

import anyio
import attrs

from .._util.deadlines import Clock, await_within
from ..data.errors import FAILURES, HookError, is_failure
from ..data.frozen import EMPTY
from ..data.messages import ToolCall
from ..data.runs import Snapshot, Verdict
from .answers import Answer, Entry, NonsenseError, bare_note, decision_of, read_answer
from .impls import Impl, Report
from .shorthands import Continue, Skip, Stop

_Wrapper = Generator[None, Any, Any]
_Open: TypeAlias = "tuple[Impl, _Wrapper, _Open | None]"
"""The innermost open wrapper, and those around it."""


@attrs.define
class Raised:
    """Stands in for the answer of a hook that raised. What is not the hook's failure is raised on at once."""

    error: BaseException

    def __attrs_post_init__(self) -> None:
        if not is_failure(self.error):
            raise self.error


@attrs.define
class Wiring:
    """What every dispatch of one hook shares: who hears of decisions, and the guards that check a rewrite.

    `behind` are the hookimpls whose changes come after a guard has looked.
    """

    report: Report | None
    guards: Callable[..., Awaitable[None]] | None = None
    behind: Container[Impl] = ()


class Chain(Clock):
    """One dispatch under way. As it stands it serves the observers, whose failures are only logged."""

    needs: ClassVar[tuple[str, ...]] = ()
    """The hook's arguments that the constructor takes."""
    rewrites: ClassVar[tuple[str, ...]] = ()
    """The arguments that an answer may replace. Later hooks read them back from the chain."""

    # State has its defaults on the class, so that starting a chain sets only what it must.
    _wrappers: _Open | None = None
    _failure: HookError | None = None
    _decider: Impl | None = None
    _is_unchecked = False

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring

    def enter(self, impl: Impl, wrapper: _Wrapper) -> None:
        """Run a wrapper up to its `yield`."""
        if self._scope is not None:
            self.release()  # The wrapper may hold a cancel scope of its own across the yield.
        try:
            next(wrapper)
        except StopIteration:
            raise NonsenseError("is a wrapper, but returned before its `yield`. Yield exactly once.") from None
        self._wrappers = impl, wrapper, self._wrappers

    def take(self, impl: Impl, answer: Any, wrapped: Answer | None = None) -> bool | Awaitable[bool]:
        """Take in what a hook returned or raised. Return whether that ends the chain, or an awaitable of that."""
        try:
            if (kind := type(answer)) is Raised:
                raise answer.error
            if kind not in _SETTLED and inspect.isawaitable(answer):
                return self._take_later(impl, answer, wrapped)
            fields = self._read(impl, answer)
        except BaseException as error:
            if not is_failure(error):
                raise
            return self._fail(impl, impl.blame(error))
        return self._accept(impl, fields, answer, wrapped)

    async def finish(self) -> Answer | None:
        """Resume the wrappers, innermost first, and return the combined answer or raise the failure."""
        if self._scope is not None:
            self.release()
        given = self._combined()
        while self._wrappers is not None:
            impl, wrapper, self._wrappers = self._wrappers
            answer = _resume(wrapper, given, self._failure)
            if answer is not None and answer is not given and self._failure is None:
                await _settled(self.take(impl, answer, given))
                given = self._combined()
        if self._failure is not None:
            raise self._failure
        return await self._check_rewrites() if self._is_unchecked and self._decider is None else given

    def abandon(self, error: BaseException) -> Impl | None:
        """Let the open wrappers clean up while a cancellation passes through. They cannot stop it.

        One that came from a wrapper's own cancel scope must go no further: that wrapper is returned, for `cut_by`.
        """
        self.release()
        while self._wrappers is not None:
            impl, wrapper, self._wrappers = self._wrappers
            # A coroutine may be closed outside any event loop, where there is nobody to ask.
            was_cancelled = not isinstance(error, GeneratorExit) and _is_cancelled()
            with contextlib.suppress(type(error)):
                _resume(wrapper, None, error)
                if was_cancelled and not _is_cancelled():
                    return impl
        return None

    async def cut_by(self, impl: Impl) -> Answer | None:
        """Finish a chain that a wrapper cancelled. Other plugins went unheard, so the failure cannot be ignored."""
        failure = impl.blame(NonsenseError("cancelled the hooks that it wraps. Leave deadlines to hook_timeout."))
        try:
            await _settled(self._fail(attrs.evolve(impl, ignore_errors=False, observed=False), failure))
            return await self.finish()
        except BaseException as error:
            if (outer := self.abandon(error)) is None:
                raise
        return await self.cut_by(outer)

    def _read(self, impl: Impl, answer: object) -> dict[str, Any]:
        raise NonsenseError("only observes, so its answer has no effect. Return None, or steer from another hook.")

    async def _take_later(self, impl: Impl, awaitable: Awaitable[Any], wrapped: Answer | None) -> bool:
        """A plain function has handed over to an async one."""
        try:
            answer = await await_within(impl.timeout, awaitable)
        except BaseException as error:
            answer = Raised(error)
        return answer is not None and await _settled(self.take(impl, answer, wrapped))

    def _accept(
        self, impl: Impl, fields: dict[str, Any], answer: Any, wrapped: Answer | None
    ) -> bool | Awaitable[bool]:
        return False

    def _fail(self, impl: Impl, failure: HookError) -> bool | Awaitable[bool]:
        impl.log(failure)
        return False

    def _combined(self) -> Answer | None:
        return None

    async def _check_rewrites(self) -> Answer | None:
        return None


_SETTLED = frozenset({dict, Skip, Stop, Continue, *Answer.__subclasses__()})


async def _settled(step: bool | Awaitable[bool]) -> bool:
    return step if isinstance(step, bool) else await step


async def _after(told: Awaitable[None], ends: bool) -> bool:
    await told
    return ends


def _is_cancelled() -> bool:
    return anyio.current_effective_deadline() == -math.inf


def _resume(wrapper: _Wrapper, answer: Answer | None, error: BaseException | None) -> object:
    try:
        wrapper.send(answer) if error is None else wrapper.throw(error)
        wrapper.close()
    except StopIteration as done:
        return done.value
    except FAILURES as raised:
        return Raised(raised)
    return Raised(NonsenseError("is a wrapper, but yielded twice. Yield exactly once."))


class SteeringChain(Chain):
    """The first verdict wins; rewrites and context add up; a failure closes."""

    answer_class: ClassVar[type[Answer]]
    needs: ClassVar[tuple[str, ...]] = ("snapshot",)
    parameters: ClassVar[tuple[str, ...]] = ()
    """The hook's parameters, which the chain has as attributes so that it can ask the guards again."""

    tool_call: ToolCall | None = None
    _verdict: Verdict = "continue"
    _reason: str | None = None
    _answered = False
    _changes: Mapping[str, Any] = EMPTY
    _contexts: tuple[str, ...] = ()
    _muted: Container[str] = ()

    def __init__(self, wiring: Wiring, snapshot: Snapshot) -> None:
        self._wiring = wiring
        self.snapshot = snapshot
        self._entries: list[Entry] = []

    def take(self, impl: Impl, answer: Any, wrapped: Answer | None = None) -> bool | Awaitable[bool]:
        """As for any chain, with a short cut past the steps that would find nothing in a bare note."""
        if (note := bare_note(answer, self.answer_class)) is None or impl.observed or self._muted or self._decider:
            return Chain.take(self, impl, answer, wrapped)
        self._answered = True
        self._contexts += (note,)
        return self._decide((impl, "continue", self.tool_call, ("append_context",), None), False)

    async def check_again(self, earlier: Iterable[Entry]) -> None:
        """Run the guards once more. One that has already given context adds no more."""
        if self._wiring.guards is not None:
            self._muted = {each.plugin for each in map(decision_of, earlier) if "append_context" in each.changed}
            await self._wiring.guards(*(getattr(self, name) for name in self.parameters), self)

    async def _check_rewrites(self) -> Answer | None:
        """Out of every wrapper's reach, let the guards see what was changed behind them."""
        await self.check_again(self._entries)
        self._is_unchecked = False
        return await self.finish()

    def _apply(self, impl: Impl, fields: dict[str, Any], wrapped: Any) -> tuple[str, ...]:
        """Apply the hook's own fields, and return the names of those that changed something."""
        return ()

    def _set(self, **changes: Any) -> None:
        """Have these in the combined answer."""
        self._changes = {**self._changes, **changes}

    def _read(self, impl: Impl, answer: object) -> dict[str, Any]:
        return read_answer(answer, self.answer_class)

    def _accept(
        self, impl: Impl, fields: dict[str, Any], answer: Any, wrapped: Answer | None
    ) -> bool | Awaitable[bool]:
        # All that an answer changes is rebound and never edited, so a shallow copy can take an observed plugin's.
        chain = copy.copy(self) if impl.observed else self
        chain._answered = True
        note = fields.pop("append_context", "")
        changed: tuple[str, ...] = ()
        verdict: Verdict = "continue"
        reason = None
        if fields:
            verdict = "stop" if "stop" in fields else "skip" if "skip" in fields else "continue"
            if not fields.keys() <= _COMMON:
                changed = chain._apply(impl, fields, wrapped)
                chain._is_unchecked |= bool(changed) and impl in self._wiring.behind
            if verdict != "continue" or "policy" in changed:
                reason = fields.get("reason")

        notes: tuple[str, ...] = (note,) if note.strip() else ()
        if isinstance(answer, Answer) and answer.contexts:
            # A plugin may pass on the combined answer of plugins that it hosts.
            notes += tuple(n for n in answer.contexts if n.strip() and (wrapped is None or n not in wrapped.contexts))
        if notes and impl.plugin not in self._muted:
            chain._contexts += notes
            changed += ("append_context",)

        if (decider := self._decider) is None:
            if verdict != "continue":
                chain._verdict, chain._reason, chain._decider = verdict, reason, impl
        # Only a wrapper can get here after a verdict. It replaces that verdict, unless a guard gave it.
        elif (verdict, reason) != (self._verdict, self._reason) and not decider.guard:
            changed += ("verdict",)
            chain._verdict, chain._reason, chain._decider = verdict, reason, None if verdict == "continue" else impl
        return self._decide((impl, verdict, self.tool_call, changed, reason), verdict != "continue" and chain is self)

    def _fail(self, impl: Impl, failure: HookError) -> bool | Awaitable[bool]:
        if is_harmless := impl.ignore_errors or impl.observed:
            impl.log(failure)
        else:
            self._failure = failure
        return self._decide((impl, impl.failure_verdict, self.tool_call, (), failure.problem), not is_harmless)

    def _decide(self, entry: Entry, ends: bool) -> bool | Awaitable[bool]:
        if (report := self._wiring.report) is None:
            self._entries.append(entry)
            return ends
        self._entries.append(decision := decision_of(entry))
        return ends if (told := report(self.snapshot, decision)) is None else _after(told, ends)

    def _combined(self) -> Answer | None:
        if not self._answered:
            return None
        state = (answer := object.__new__(self.answer_class)).__dict__
        state["contexts"], state["_entries"] = self._contexts, self._entries[:]
        if self._changes:
            state.update(self._changes)
        if (decider := self._decider) is not None:
            state[self._verdict], state["reason"], state["decided_by"] = True, self._reason, decider.plugin
        return answer


_COMMON = frozenset({"stop", "skip", "reason"})
