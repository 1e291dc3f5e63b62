"""JSON Schema from type annotations."""

from __future__ import annotations

import collections.abc as abc
import contextlib
import dataclasses
import enum
import functools
import inspect
import types
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Required, TypeAlias, get_args, get_origin

import attrs

from ..data.errors import ConfigError, WireError, describe
from ..data.frozen import freeze

Schema: TypeAlias = dict[str, Any]

UNIONS: tuple[object, ...] = (typing.Union, types.UnionType)

_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", types.NoneType: "null"}
_LISTS = (list, abc.Sequence, abc.MutableSequence)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_NO_DEFAULT = inspect.Parameter.empty


@attrs.frozen
class Field:
    """A parameter of a function, or a field of a record: an attrs class, a dataclass or a `TypedDict`."""

    name: str
    hint: Any
    required: bool
    default: Any = _NO_DEFAULT
    description: str | None = None


class Schemas:
    """Derives the schemas of one tool. `records` keeps the fields of each record class met on the way."""

    def __init__(self) -> None:
        self.records: dict[type, list[Field]] = {}
        self._unfinished: set[object] = set()
        self._names: dict[object, str] = {}
        self._definitions: dict[str, Schema] = {}

    def standalone(self, schema: Schema) -> Schema:
        """`schema`, with the definitions that it may refer to."""
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def of_fields(self, fields: list[Field], owner: str = "") -> Schema:
        """The schema of an object with exactly these fields: those of the record `owner`, else parameters."""
        properties = {}
        for field in fields:
            try:
                schema = self.of(field.hint)
            except ConfigError as error:
                where = f"field {owner}.{field.name}" if owner else f'parameter "{field.name}"'
                raise ConfigError(f"{where}: {error}") from None
            if field.description:
                schema.setdefault("description", field.description)
            if field.default is not _NO_DEFAULT and field.default is not None:
                with contextlib.suppress(WireError):  # A sentinel is a fine default, though JSON cannot show it.
                    schema["default"] = freeze(field.default)
            properties[field.name] = schema
        required = [field.name for field in fields if field.required]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def of(self, hint: Any) -> Schema:
        """A new schema for the values of `hint`."""
        try:
            hash(hint)
        except TypeError:
            raise ConfigError(f"{hint!r} is not a hashable type. Keep lists and dicts out of annotations.") from None
        kind, args = get_origin(hint) or hint, get_args(hint)
        if hint is Any or hint is object:
            return {}
        if hint in _SCALARS:
            return {"type": _SCALARS[hint]}
        if hint is Path:
            return {"type": "string"}
        if kind is Annotated:
            notes = [note for note in args[1:] if isinstance(note, str)]
            return self.of(args[0]) | ({"description": notes[-1]} if notes else {})
        if (meaning := peel(hint)) is not hint:
            return self._named(hint, lambda: self.of(meaning))
        if kind in UNIONS:
            return {"anyOf": [self.of(member) for member in args]}
        if kind is Literal:
            return _choice(args)
        if isinstance(hint, enum.EnumType):
            return _choice(list(hint))
        if kind in _LISTS or kind in _SETS:
            return self._array(args[0] if args else Any, unique=kind in _SETS)
        if kind is tuple:
            return self._tuple(args)
        if kind in _MAPPINGS and len(args) in (0, 2):
            return self._mapping(*args)
        if isinstance(hint, type) and (attrs.has(hint) or dataclasses.is_dataclass(hint) or _is_typed_dict(hint)):
            return self._named(hint, lambda: self._record(hint))
        raise ConfigError(
            f"{inspect.formatannotation(hint)} has no JSON form. Use str, int, float, bool, Path, a Literal, an enum, "
            "an attrs class, a dataclass, a TypedDict, or a list, tuple, set, dict or union of those."
        )

    def _array(self, item: Any, *, unique: bool = False) -> Schema:
        schema = {"type": "array", "items": self.of(item)}
        if unique and not _is_hashable(item):
            raise ConfigError(f"a set cannot hold {inspect.formatannotation(item)}. Use a list.")
        return schema | {"uniqueItems": True} if unique else schema

    def _tuple(self, items: tuple[Any, ...]) -> Schema:
        if not items or items[-1] is ...:
            return self._array(items[0] if items else Any)
        size = len(items)
        return {"type": "array", "prefixItems": [self.of(item) for item in items], "minItems": size, "maxItems": size}

    def _mapping(self, key: Any = str, value: Any = Any) -> Schema:
        schema = {"type": "object", "additionalProperties": self.of(value) or True}
        names = {"type": "string", "pattern": "^(0|-?[1-9][0-9]*)$"} if key is int else self.of(key)
        if names in ({}, {"type": "string"}):
            return schema
        if names.get("type") != "string":
            raise ConfigError(f"{inspect.formatannotation(key)} cannot be a JSON key. Use str or int.")
        return schema | {"propertyNames": names}

    def _record(self, cls: type) -> Schema:
        # A dataclass without a docstring is given its signature as one.
        docstring = cls.__doc__ if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}(") else ""
        description, notes = read_docstring(docstring)
        if cls not in self.records:
            self.records[cls] = [attrs.evolve(field, description=notes.get(field.name)) for field in _fields(cls)]
        return self.of_fields(self.records[cls], cls.__name__) | ({"description": description} if description else {})

    def _named(self, hint: Any, derive: abc.Callable[[], Schema]) -> Schema:
        """Inline a type's schema, which models follow best, unless the type turns out to contain itself."""
        if hint not in self._unfinished and hint not in self._names:
            self._unfinished.add(hint)
            schema = derive()
            self._unfinished.remove(hint)
            if hint not in self._names:
                return schema
            self._definitions[self._names[hint]] = schema
        elif hint not in self._names:
            taken = hint.__name__ in self._names.values()
            self._names[hint] = f"{hint.__name__}-{len(self._names)}" if taken else hint.__name__
        return {"$ref": f"#/$defs/{self._names[hint]}"}


def peel(hint: Any) -> Any:
    """The type inside `Annotated`, `Required`, `NotRequired`, a `NewType` or a `type` statement; else `hint`."""
    if origin := get_origin(hint):
        return get_args(hint)[0] if origin in (Annotated, Required, NotRequired) else hint
    if isinstance(hint, typing.NewType):
        return hint.__supertype__
    return hint.__value__ if type(hint).__name__ == "TypeAliasType" else hint


def type_hints(holder: object, defined: Any) -> dict[str, Any]:
    """Evaluate the annotations of `holder` where the function or class `defined` was defined."""
    names = _enclosing_names(defined)
    if isinstance(defined, type):
        nested = {name: value for name, value in vars(defined).items() if isinstance(value, type)}
        names |= {defined.__name__: defined, **nested}
    try:
        return typing.get_type_hints(holder, getattr(defined, "__globals__", None), names, include_extras=True)
    except Exception as error:  # An annotation can be any expression.
        raise ConfigError(
            f"an annotation of {defined.__name__} cannot be evaluated ({describe(error)}). "
            "Define or import its types before the tool is made, and not under TYPE_CHECKING."
        ) from None


def _enclosing_names(defined: Any) -> dict[str, Any]:
    """The variables of the functions around `defined` that still run, such as a `setup` with classes of its own."""
    names: dict[str, Any] = {}
    frame = inspect.currentframe() if "<locals>" in defined.__qualname__ else None
    while frame := frame and frame.f_back:
        encloses = defined.__qualname__.startswith(f"{frame.f_code.co_qualname}.<locals>.")
        if encloses and frame.f_globals.get("__name__") == defined.__module__:
            names = {**frame.f_locals, **names}
    return names


# Parsing is the slow part of making a tool, and each session brings the same text again.
@functools.lru_cache(maxsize=1024)
def read_docstring(text: str) -> tuple[str, abc.Mapping[str, str]]:
    """The prose of a docstring, and what it says of each parameter or attribute."""
    import docstring_parser

    try:
        parsed = docstring_parser.parse(text)
    except IndexError:  # Its Sphinx parser trips over some lines that begin with a colon.
        return inspect.cleandoc(text), {}
    notes = {param.arg_name: " ".join(param.description.split()) for param in parsed.params if param.description}
    return (parsed.description or "").strip(), notes


def _fields(cls: type) -> abc.Iterator[Field]:
    hints = type_hints(cls, cls)
    if _is_typed_dict(cls):
        for name, hint in hints.items():
            # `__required_keys__` misses the qualifiers in annotations that were strings.
            qualifier = get_origin(peel(hint) if get_origin(hint) is Annotated else hint)
            required = qualifier is Required or (
                qualifier is not NotRequired and name in vars(cls)["__required_keys__"]
            )
            yield Field(name, hint, required)
        return
    if attrs.has(cls):
        hints = {field.alias: hints.get(field.name, field.type or Any) for field in attrs.fields(cls)}
    for name, parameter in inspect.signature(cls).parameters.items():
        if name not in hints:
            raise ConfigError(f'{cls.__name__} takes "{name}", which is not a field. Remove its own __init__.')
        default = _NO_DEFAULT if parameter.default is attrs.NOTHING else parameter.default
        yield Field(name, hints[name], parameter.default is _NO_DEFAULT, default)


def _is_typed_dict(cls: type) -> bool:
    # `typing.is_typeddict` does not know the one from typing_extensions.
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def _is_hashable(hint: Any) -> bool:
    kind = get_origin(hint) or hint
    if (meaning := peel(hint)) is not hint:
        return _is_hashable(meaning)
    if kind in UNIONS or kind is tuple:
        return all(map(_is_hashable, get_args(hint)))
    return kind.__hash__ is not None


def _choice(options: abc.Iterable[object]) -> Schema:
    values = [option.value if isinstance(option, enum.Enum) else option for option in options]
    kinds = {_SCALARS.get(type(value)) for value in values}
    if not kinds or None in kinds:
        raise ConfigError(f"{values!r} are not choices that JSON can hold. Use strings, numbers, booleans or None.")
    return {"type": kinds.pop(), "enum": values} if len(kinds) == 1 else {"enum": values}
