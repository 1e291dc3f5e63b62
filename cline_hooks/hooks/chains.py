"""How the answers of one dispatch combine.

Generated code makes a chain only once a hook has something to say, so silent hooks cost one call each.
"""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Awaitable, Callable, Generator
from typing import Any, ClassVar

import anyio
import attrs

from .._util.deadlines import Clock, await_within
from ..data.errors import FAILURES, HookError, is_failure
from ..data.messages import ToolCall
from ..data.runs import Decision, Snapshot, Verdict
from .answers import Answer, NonsenseError, read_answer
from .impls import Impl, Report

_Wrapper = Generator[None, Any, Any]


@attrs.define
class Raised:
    """Stands in for the answer of a hook that raised. What is not the hook's failure is raised on at once."""

    error: BaseException

    def __attrs_post_init__(self) -> None:
        if not is_failure(self.error):
            raise self.error


@attrs.define
class Wiring:
    """What every dispatch of one hook shares: where decisions go, and the guards that check a rewrite."""

    report: Report
    guards: Callable[..., Awaitable[None]] | None = None


class Chain(Clock):
    """One dispatch under way. As it stands it serves the observers, whose failures are only logged."""

    needs: ClassVar[tuple[str, ...]] = ()
    """The hook's arguments that the constructor takes."""
    rewrites: ClassVar[tuple[str, ...]] = ()
    """The arguments that an answer may replace. Later hooks read them back from the chain."""

    # State has its defaults on the class, so that starting a chain sets only what it must.
    _wrappers: tuple[tuple[Impl, _Wrapper], ...] = ()
    _failure: HookError | None = None

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring

    def enter(self, impl: Impl, wrapper: _Wrapper) -> None:
        """Run a wrapper up to its `yield`."""
        self.release()  # The wrapper may hold a cancel scope of its own across the yield.
        try:
            next(wrapper)
        except StopIteration:
            raise NonsenseError("is a wrapper, but returned before its `yield`. Yield exactly once.") from None
        self._wrappers = ((impl, wrapper), *self._wrappers)

    async def take(self, impl: Impl, answer: object, wrapped: Answer | None = None) -> bool:
        """Take in what a hook returned or raised. Return whether that ends the chain."""
        try:
            if not isinstance(answer, _KNOWN) and inspect.isawaitable(answer):
                # A plain function handed over to an async one.
                answer = await await_within(impl.timeout, answer)
                if answer is None:
                    return False
            if isinstance(answer, Raised):
                raise answer.error
            fields = self._read(impl, answer)
        except BaseException as error:
            if not is_failure(error):
                raise
            failure = impl.blame(error)
        else:
            return await self._accept(impl, fields, answer, wrapped)
        return await self._fail(impl, failure)

    async def finish(self) -> Answer | None:
        """Resume the wrappers, innermost first, and return the combined answer or raise the failure."""
        self.release()
        while self._wrappers:
            (impl, wrapper), self._wrappers = self._wrappers[0], self._wrappers[1:]
            given = self._combined()
            answer = _resume(wrapper, given, self._failure)
            if answer is not None and answer is not given and self._failure is None:
                await self.take(impl, answer, given)
        if self._failure is not None:
            raise self._failure
        return self._combined()

    def abandon(self, error: BaseException) -> Impl | None:
        """Let the open wrappers clean up while a cancellation passes through. They cannot stop it.

        One that came from a wrapper's own cancel scope must go no further: that wrapper is returned, for `cut_by`.
        """
        self.release()
        while self._wrappers:
            (impl, wrapper), self._wrappers = self._wrappers[0], self._wrappers[1:]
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
            await self._fail(attrs.evolve(impl, ignore_errors=False) if impl.ignore_errors else impl, failure)
            return await self.finish()
        except BaseException as error:
            if (outer := self.abandon(error)) is None:
                raise
        return await self.cut_by(outer)

    def _read(self, impl: Impl, answer: object) -> dict[str, Any]:
        raise NonsenseError("only observes, so its answer has no effect. Return None, or steer from another hook.")

    async def _accept(self, impl: Impl, fields: dict[str, Any], answer: object, wrapped: Answer | None) -> bool:
        return False

    async def _fail(self, impl: Impl, failure: HookError) -> bool:
        impl.log(failure)
        return False

    def _combined(self) -> Answer | None:
        return None


_KNOWN = (dict, Answer, Raised)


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

    tool_call: ToolCall | None = None
    _verdict: Verdict = "continue"
    _reason: str | None = None
    _decider: Impl | None = None
    _muted: frozenset[str] = frozenset()

    def __init__(self, wiring: Wiring, snapshot: Snapshot) -> None:
        self._wiring = wiring
        self._snapshot = snapshot
        self._answered = False
        self._changes: dict[str, Any] = {}
        self._contexts: list[str] = []
        self._decisions: list[Decision] = []

    def _apply(self, fields: dict[str, Any], wrapped: Any) -> list[str]:
        """Apply the hook's own fields, and return the names of those that changed something."""
        return []

    def _read(self, impl: Impl, answer: object) -> dict[str, Any]:
        return read_answer(answer, self.answer_class)

    async def _accept(self, impl: Impl, fields: dict[str, Any], answer: object, wrapped: Answer | None) -> bool:
        self._answered = True
        changed = self._apply(fields, wrapped)

        notes = [fields.get("append_context", "")]
        if isinstance(answer, Answer):
            # A plugin may pass on the combined answer of plugins that it hosts.
            notes += [note for note in answer.contexts if wrapped is None or note not in wrapped.contexts]
        if (notes := [note for note in notes if note.strip()]) and impl.plugin not in self._muted:
            self._contexts += notes
            changed.append("append_context")

        verdict: Verdict = "stop" if fields.get("stop") else "skip" if fields.get("skip") else "continue"
        reason = None if verdict == "continue" else fields.get("reason")
        # Only a wrapper can get here after a verdict. It replaces that verdict, unless a guard gave it.
        if (verdict, reason) != (self._verdict, self._reason) and not (self._decider and self._decider.guard):
            if self._decider is not None:
                changed.append("verdict")
            self._verdict, self._reason, self._decider = verdict, reason, None if verdict == "continue" else impl
        await self._decide(impl, verdict, tuple(changed), reason)
        return verdict != "continue"

    async def _fail(self, impl: Impl, failure: HookError) -> bool:
        if impl.ignore_errors:
            impl.log(failure)
        else:
            self._failure = failure
        await self._decide(impl, impl.failure_verdict, (), failure.problem)
        return not impl.ignore_errors

    async def _decide(self, impl: Impl, verdict: Verdict, changed: tuple[str, ...], reason: str | None) -> None:
        call = self.tool_call
        call_id, tool_name = (call.tool_call_id, call.tool_name) if call else (None, None)
        decision = Decision(impl.plugin, impl.hook, verdict, call_id, tool_name, changed, reason)
        self._decisions.append(decision)
        await self._wiring.report(self._snapshot, decision)

    def _combined(self) -> Answer | None:
        if not self._answered:
            return None
        verdict: dict[str, Any] = {}
        if self._decider is not None:
            verdict = {self._verdict: True, "reason": self._reason, "decided_by": self._decider.plugin}
        return self.answer_class(
            contexts=tuple(self._contexts), decisions=tuple(self._decisions), **verdict, **self._changes
        )
