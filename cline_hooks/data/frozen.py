"""Immutable JSON values that still pass for `dict` and `list`."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import json
import math
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, NoReturn, TypeAlias

import attrs

from .errors import ImmutableError, WireError

MAX_DEPTH = 200

Json: TypeAlias = Any
"""A JSON value. Inside our data classes it is always frozen."""


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise ImmutableError(
        "a hook's arguments cannot be edited in place. Answer with a changed copy, such as "
        '`return {"input": {**input, "key": value}}`; copy.deepcopy(input) gives one that you can edit.'
    )


class FrozenDict(dict[str, Any]):
    """A `dict` that refuses edits. Only `freeze` makes one, so its contents are frozen too."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        # People copy a value in order to edit it.
        return dict, (dict(self),)


class FrozenList(list[Any]):
    """A `list` that refuses edits. Only `freeze` makes one, so its contents are frozen too."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


EMPTY = FrozenDict()
_SETTLED = frozenset({str, int, bool, type(None), FrozenDict, FrozenList})


def freeze(value: object, depth: int = 0) -> Json:
    """Return `value` as immutable JSON, or raise `WireError` if it has no obvious JSON form."""
    kind = type(value)
    if kind in _SETTLED:
        return value
    if depth >= MAX_DEPTH and not isinstance(value, float):
        raise WireError(f"the value is nested deeper than {MAX_DEPTH} levels, or contains itself. Flatten it.")
    if isinstance(value, dict):
        frozen = FrozenDict({k if type(k) is str else _key(k): freeze(v, depth + 1) for k, v in value.items()})
        if len(frozen) < len(value):
            raise WireError('two keys, such as 1 and "1", are the same in JSON. Use strings as keys.')
        return frozen
    if isinstance(value, list | tuple):
        return FrozenList([freeze(item, depth + 1) for item in value])
    if isinstance(value, float):
        if not math.isfinite(value):
            raise WireError(f"JSON has no {value}. Use None or a string.")
        return float(value)
    return freeze(_simplify(value), depth)


def _key(key: object) -> str:
    simple = freeze(key)
    if isinstance(simple, dict | list):
        raise WireError(f"a {type(key).__name__} cannot be a JSON key. Use strings as keys.")
    return simple if isinstance(simple, str) else json.dumps(simple)


def _simplify(value: Any) -> object:
    """One step from a richer Python value towards JSON."""
    # Imported here because few values get this far.
    from decimal import Decimal
    from uuid import UUID

    match value:
        case enum.Enum():
            return value.value
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case Mapping():
            return dict(value)
        case Set():
            items = [freeze(item) for item in value]
            numeric = all(isinstance(item, int | float) for item in items)
            return sorted(items, key=None if numeric else str)
        case os.PathLike():
            return os.fsdecode(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Decimal() | UUID():
            return str(value)
        case bytes() | bytearray():
            raise WireError("bytes have no single JSON form. Decode them to text, or encode them as base64.")
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if callable(getattr(type(value), "model_dump", None)):
        return dict(value.model_dump(mode="json"))
    raise WireError(
        f"the type {type(value).__name__} has no JSON form. Use a dict, list, string, number, bool or None."
    )


def thaw(value: Json) -> Any:
    """A plain, editable, deep copy of a JSON value."""
    if isinstance(value, dict):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list):
        return [thaw(item) for item in value]
    return value


def as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    """`tuple`, as an attrs converter that type checkers can read."""
    return items if isinstance(items, tuple) else tuple(items)


def same_json(a: Json, b: Json) -> bool:
    """Equality that tells `1` from `True` and `1.0`, as a tool would."""
    return a is b or (a == b and (type(a) is str or json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)))


def as_text(value: Json) -> str:
    """A string as it is; any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
