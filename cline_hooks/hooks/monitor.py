"""Times plugins for a host that asks. It wraps their functions, so generated code is the same either way."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Generator
from typing import Any, TypeAlias

from .impls import Impl

Monitor: TypeAlias = Callable[[str, str, float], Any]
"""`monitor(plugin, hook, seconds)`."""


class Instrument:
    """A monitor that wants more than times, and so wraps each hookimpl, rule and builder itself."""

    def __call__(self, plugin: str, step: str, seconds: float) -> None:
        """Pass over the time of an import or a `setup`."""

    def wrap(self, impl: Impl) -> Impl:
        """What to call in place of `impl`. A hook's implementations come in call order."""
        raise NotImplementedError


def monitored(impl: Impl, monitor: Monitor) -> Callable[..., Any]:
    """`impl.function`, reporting the time of each call. A wrapper's time leaves out the hooks that it wraps."""
    function, plugin, hook, now = impl.function, impl.plugin, impl.hook, time.perf_counter

    def plain(*args: Any, **kwargs: Any) -> Any:
        started = now()
        try:
            return function(*args, **kwargs)
        finally:
            monitor(plugin, hook, now() - started)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        started = now()
        try:
            return await function(*args, **kwargs)
        finally:
            monitor(plugin, hook, now() - started)

    def wrapper(*args: Any, **kwargs: Any) -> Generator[None, Any, Any]:
        inner, spent = function(*args, **kwargs), 0.0
        step, value = inner.send, None
        try:
            while True:
                started = now()
                try:
                    step(value)
                except StopIteration as done:
                    return done.value
                finally:
                    spent += now() - started
                try:
                    step, value = inner.send, (yield)
                except BaseException as error:
                    step, value = inner.throw, error
        finally:
            monitor(plugin, hook, spent)

    timed: Callable[..., Any] = wrapper if impl.shape.is_wrapper else awaited if impl.shape.is_async else plain
    return functools.wraps(function)(timed)
