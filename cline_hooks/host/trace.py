"""Watches every call of a plugin's code: how long it takes, and whether it costs the prompt cache."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import attrs

from .._util.callables import call
from .._util.sequences import shared_prefix
from ..data.errors import WireError
from ..data.messages import ToolCall
from ..hooks.answers import BeforeModelResult, NonsenseError, read_answer, read_messages
from ..hooks.impls import Impl, Shape
from ..hooks.monitor import Instrument, monitored
from ..hooks.specs import PARAMETERS
from ..providers.model import ModelRequest


class Step(NamedTuple):
    """One call of a hook, a rule or a builder. `spoils` names the part of a request in which it cost the cache."""

    plugin: str
    hook: str
    seconds: float
    tool_call: ToolCall | None = None
    spoils: str | None = None


class Trace(Instrument):
    """Gives each `Step` to `show`, before any decision that comes of it."""

    def __init__(self, show: Callable[[Step], None]) -> None:
        self._show = show

    def wrap(self, impl: Impl) -> Impl:
        """A stand-in that takes all the hook's arguments."""
        is_builder, shape, cache = impl.hook.startswith("message builder"), impl.shape, _Cache()
        names = ("messages",) if is_builder else PARAMETERS.get(impl.hook, ())
        seconds = [0.0]
        timed = monitored(impl, lambda plugin, hook, spent: seconds.append(spent))

        def start(given: dict[str, Any]) -> Any:
            positional = (given[name] for name in (names if is_builder else shape.positional))
            return timed(*positional, **{name: given[name] for name in shape.keywords})

        def report(given: dict[str, Any], answer: object) -> None:
            spoils = cache.spoilt_by(given, answer) if is_builder or impl.hook == "before_model" else None
            self._show(Step(impl.plugin, impl.hook, seconds.pop(), given.get("tool_call"), spoils))

        async def traced(*args: object) -> object:
            given, answer = dict(zip(names, args, strict=True)), None
            try:
                return (answer := await call(start, given))
            finally:
                report(given, answer)

        def wrapper(*args: object) -> Generator[None, Any, object]:
            given, answer = dict(zip(names, args, strict=True)), None
            try:
                return (answer := (yield from start(given)))
            finally:
                report(given, answer)

        function = functools.wraps(impl.function)(wrapper if shape.is_wrapper else traced)
        return attrs.evolve(impl, function=function, shape=Shape(names, (), not shape.is_wrapper, shape.is_wrapper))


class _Cache:
    """A service reuses its work on a request as far as that starts like the last one."""

    _last: tuple[ModelRequest, ModelRequest] | None = None

    def spoilt_by(self, given: dict[str, Any], answer: object) -> str | None:
        """The part that came to one plugin as it did last time, and left it different."""
        request = result = given.get("request") or ModelRequest(messages=given["messages"])
        with contextlib.suppress(NonsenseError, WireError):
            if answer is not None:
                fields = (
                    read_answer(answer, BeforeModelResult)
                    if "request" in given
                    else {"messages": read_messages(answer)}
                )
                result = attrs.evolve(request, **{name: fields[name] for name in _PARTS if name in fields})
        last, self._last = self._last, (request, result)
        if last is None:
            return None
        for name, label in _PARTS.items():
            (old_in, old_out), (new_in, new_out) = (
                [getattr(each, name) for each in pair] for pair in (last, self._last)
            )
            if name != "messages":
                is_spoilt = old_in == new_in and old_out != new_out
            else:  # What a plugin puts at the very end is expected to move.
                kept = min(len(old_in), len(old_out))
                is_spoilt = shared_prefix(old_in, new_in) == len(old_in) and old_out[:kept] != new_out[:kept]
            if is_spoilt:
                return label
        return None


_PARTS = {"tools": "the tools", "system_prompt": "the system prompt", "messages": "earlier messages"}
