"""Calling what a user supplied, which may be `def` or `async def`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any


async def call(function: Callable[..., Any], *args: object) -> Any:
    """Call `function` inline, and await its result if that is awaitable."""
    result = function(*args)
    return await result if result is not None and inspect.isawaitable(result) else result


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling `function` is known to give a coroutine, looking through partials and callable objects."""
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def source_of(thing: object) -> str | None:
    """The `file:line` where a function is defined, or the file of a module."""
    while isinstance(thing, functools.partial):
        thing = thing.func
    # What stands in for a function in another process knows where the real one is.
    if defined_at := getattr(thing, "defined_at", None) or getattr(
        getattr(thing, "__self__", None), "defined_at", None
    ):
        return str(defined_at)
    if code := getattr(inspect.unwrap(thing) if callable(thing) else thing, "__code__", None):
        return f"{code.co_filename}:{code.co_firstlineno}"
    return getattr(thing, "__file__", None)


def file_of(thing: object) -> str | None:
    """The file of a module, or of an object's class. One from the standard library says nothing of the object."""
    module = thing if inspect.ismodule(thing) else sys.modules.get(type(thing).__module__)
    return None if module is not thing and type(thing).__module__ in sys.stdlib_module_names else source_of(module)
