"""What a function or a plugin can get at: its helpers, its constants and its state."""

from __future__ import annotations

import collections
import contextlib
import datetime
import decimal
import dis
import enum
import functools
import inspect
import itertools
import logging
import re
import sys
import types
from collections.abc import Hashable, Iterable, Iterator
from pathlib import PurePath
from typing import Any

from ..registry.context import PluginContext
from ..registry.manifest import Manifest

_MOST_OBJECTS = 5000
_VALUES = (str, bytes, int, float, type(None), re.Pattern, PurePath, enum.Enum, decimal.Decimal, datetime.date)
_STATELESS = (logging.Logger, logging.LoggerAdapter, PluginContext, Manifest, types.GenericAlias, types.UnionType)
_CONTAINERS = (list, tuple, collections.deque)
_WRITTEN_IN_C = 1 << 8  # The flag of a type that Python code cannot change.
_UNREADABLE = object()


def reachable(root: object) -> list[Any]:
    """The objects that `root` leads to, nearest first, in a fixed order. Libraries are not entered."""
    is_module = inspect.ismodule(root)
    home = str(getattr(root, "__name__" if is_module else "__module__", "")).partition(".")[0]
    found, seen = [root], set[int]()
    for item in found:
        if len(found) > _MOST_OBJECTS:
            return [*found, _UNREADABLE]
        if not isinstance(item, _VALUES) and id(item) not in seen:
            seen.add(id(item))
            found += _parts(item, home)
    return found


def fingerprint(root: object) -> Hashable:
    """Equal at two moments only if `root` is in the same state at both. State that cannot be read is never equal."""
    found = reachable(root)
    if any(item is _UNREADABLE for item in found):
        return object()
    return tuple(map(_token, found))


def _token(item: Any) -> Hashable:
    """What an object is, apart from the parts that follow it."""
    if isinstance(item, _VALUES):
        return repr(item)
    if isinstance(item, types.FunctionType | type):
        return item.__qualname__
    size = len(item) if isinstance(item, (*_CONTAINERS, dict, set)) else None
    return type(item).__qualname__, size, *getattr(item, "__dict__", ())


def names_used(function: object) -> set[str]:
    """The names of the globals and attributes that it and its helpers use, and `raise` if they can raise or assert."""
    codes = [item for item in reachable(function) if isinstance(item, types.CodeType)]
    raises = any(step.opname == "RAISE_VARARGS" for code in codes for step in dis.get_instructions(code))
    return {name for code in codes for name in code.co_names} | ({"raise"} if raises else set())


def _parts(item: Any, home: str) -> Iterable[object]:
    if isinstance(item, _STATELESS) or item is _UNREADABLE:
        return ()
    if isinstance(item, types.CodeType):
        return item.co_consts
    if isinstance(item, types.FunctionType):
        return () if _is_library(item.__module__, home) else _function_parts(item)
    if isinstance(item, types.MethodType):
        return item.__func__, item.__self__
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    if isinstance(item, type | types.ModuleType):
        is_class = isinstance(item, type)
        if _is_library(item.__module__ if is_class else item.__name__, home):
            return ()
        own = (value for name, value in vars(item).items() if name == "__call__" or not name.startswith(("__", "_abc")))
        return [*own, *(item.__bases__ if is_class else ())]
    if isinstance(item, property):
        return [item.fget]
    if isinstance(item, staticmethod | classmethod | functools._lru_cache_wrapper):
        return [item.__wrapped__]
    if inspect.isbuiltin(item):
        return [item.__self__]
    return _instance_parts(item)


def _function_parts(function: types.FunctionType) -> Iterator[object]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is not yet assigned.
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
        yield from (function.__globals__[name] for name in code.co_names if name in function.__globals__)


def _instance_parts(item: Any) -> Iterator[object]:
    kind = type(item)
    if isinstance(item, _CONTAINERS):
        yield from item
    elif isinstance(item, dict | types.MappingProxyType):
        yield from itertools.chain.from_iterable(item.items())
    elif isinstance(item, set | frozenset):
        yield from sorted(item, key=repr)
    elif inspect.isdatadescriptor(item) or inspect.ismethoddescriptor(item) or kind.__module__ == "typing":
        return
    elif any(base.__flags__ & _WRITTEN_IN_C for base in kind.__mro__[:-1] if base is not types.SimpleNamespace):
        yield _UNREADABLE
    yield from getattr(item, "__dict__", {}).values()
    yield from (getattr(item, name, None) for name in _slots(kind))
    yield kind


def _slots(kind: type) -> list[str]:
    members = (member for base in kind.__mro__ if not base.__flags__ & _WRITTEN_IN_C for member in vars(base).items())
    return [name for name, value in members if isinstance(value, types.MemberDescriptorType)]


def _is_library(module: str | None, home: str) -> bool:
    top = (module or "").partition(".")[0]
    if top in sys.stdlib_module_names or top == "cline_hooks":
        return not str(module).startswith(("cline_hooks.plugins.", "cline_hooks.testing.bystanders"))
    return top != home and "-packages" in str(getattr(sys.modules.get(top), "__file__", ""))
