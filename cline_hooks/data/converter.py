"""The cattrs rules behind `to_wire` and `from_wire`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.cols import homogenous_tuple_structure_factory, list_structure_factory
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.v import format_exception

from .._util.spelling import camel, suggest
from .errors import ClineHooksError, WireError
from .frozen import FrozenDict, FrozenList, thaw
from .messages import Message, Messages, Part
from .runs import Snapshot

T = TypeVar("T")
_Structure = Callable[[Any, Any], Any]

_PARTS = {part.type: part for part in get_args(Part)}
_NOUNS = {str: "a string", bool: "true or false", int: "a whole number", float: "a number"}
_MAX_PROBLEMS = 10
_PATH = re.compile(r" @ \$[\w.\[\]]+")

converter = cattrs.Converter(unstruct_collection_overrides={tuple: list})


def structure(data: object, cls: type[T]) -> T:
    """Structure `data`, and word any failure by the path of each bad field."""
    try:
        return converter.structure(data, cls)
    except (cattrs.BaseValidationError, WireError) as error:
        problems = cattrs.transform_error(error, "$", _word)[:_MAX_PROBLEMS]
    text = "; ".join(problem.removesuffix(" @ $") for problem in problems)
    # cattrs spells a path with our attribute names, which the reader will not find in their JSON.
    raise WireError(_PATH.sub(lambda path: ".".join(map(camel, path[0].split("."))), text))


def _word(error: BaseException, expected: Any) -> str:
    return str(error) if isinstance(error, WireError) else format_exception(error, expected)


def _is_a(*origins: object) -> Callable[[Any], bool]:
    return lambda cls: get_origin(cls) in origins


def _mismatch(wanted: str, value: object) -> WireError:
    # The value itself stays out of the message: it may be a secret that a hook was about to mask.
    return WireError(f"expected {wanted}, not {'null' if value is None else type(value).__name__}")


def _structure_scalar(value: object, cls: type) -> object:
    """cattrs would coerce, and so read "false" as true."""
    accepted = (int, float) if cls is float else cls
    if not isinstance(value, accepted) or (isinstance(value, bool) and cls is not bool):
        raise _mismatch(_NOUNS[cls], value)
    return value


def _structure_literal(value: object, cls: Any) -> object:
    if value not in get_args(cls):
        raise WireError(f"unknown value. {suggest(value, get_args(cls))}")
    return value


def _structure_array(cls: Any) -> _Structure:
    """cattrs would take any iterable, and so read a string as its letters and `{}` as no items."""
    factory = list_structure_factory if get_origin(cls) is list else homogenous_tuple_structure_factory
    structure_items = factory(cls, converter)

    def structure_array(value: object, _: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise _mismatch("a list", value)
        return structure_items(value, cls)

    return structure_array


def _structure_part(value: object, _: Any) -> object:
    if isinstance(value, Part):
        return value
    if not isinstance(value, Mapping):
        raise _mismatch("a message part", value)
    kind = str(value.get("type"))
    if kind not in _PARTS:
        raise WireError(f'a part needs a known "type". {suggest(kind, _PARTS)}')
    return converter.structure(value, _PARTS[kind])


def _stubs(cls: Any) -> dict[str, Any]:
    """The fields that hold code, which cannot cross the wire, and what takes the place of each."""
    return {field.name: field.metadata["stub"] for field in attrs.fields(cls) if "stub" in field.metadata}


def _structure_class(cls: Any) -> _Structure:
    fields = attrs.fields(attrs.resolve_types(cls))
    keys = {field.name: camel(field.name) for field in fields if field.init}
    spellings = keys | {key: key for key in keys.values()}
    overrides: dict[str, Any] = {name: override(rename=key) for name, key in keys.items()}
    stubs = _stubs(cls)
    overrides |= {name: override(struct_hook=lambda value, _: value) for name in stubs}
    build = make_dict_structure_fn(cls, converter, **overrides)

    def structure_class(value: object, _: Any) -> Any:
        if isinstance(value, cls):
            return value
        if not isinstance(value, Mapping):
            raise _mismatch(f"an object with the fields of {cls.__name__}", value)
        data = {}
        for key, item in value.items():
            if key in spellings:
                if spellings[key] in data:
                    raise WireError(f'"{key}" is given twice, in two spellings. Keep one.')
                data[spellings[key]] = item
            elif not (key == "type" and cls in _PARTS.values() and item == cls.type):
                raise WireError(f'unknown field "{key}". {suggest(key, keys.values())}')
        if cls is Message and isinstance(data.get("content"), str):
            data["content"] = [{"type": "text", "text": data["content"]}]
        return build(stubs | data, cls)

    return structure_class


def _unstructure_class(cls: Any) -> Callable[[Any], Any]:
    overrides: dict[str, Any] = {}
    stubs = _stubs(cls)
    for field in attrs.fields(attrs.resolve_types(cls)):
        # A definition, such as a tool's, has only what differs from the defaults.
        optional = bool(stubs) or (field.name == "session_usage" if cls is Snapshot else field.default is None)
        overrides[field.name] = override(rename=camel(field.name), omit_if_default=optional, omit=field.name in stubs)
    flatten = make_dict_unstructure_fn(cls, converter, **overrides)
    return (lambda part: {"type": cls.type, **flatten(part)}) if cls in _PARTS.values() else flatten


def _unstructure_error(error: BaseException) -> dict[str, str]:
    return {"name": getattr(error, "wire_name", type(error).__name__), "message": str(error)}


def _structure_error(value: object, _: Any) -> BaseException:
    if isinstance(value, BaseException):
        return value
    if not isinstance(value, Mapping):
        raise _mismatch('an object with "name" and "message"', value)
    error = ClineHooksError(str(value.get("message", "")))
    vars(error)["wire_name"] = str(value.get("name", "Error"))
    return error


converter.register_structure_hook_func(_is_a(Literal), _structure_literal)
converter.register_structure_hook_factory(_is_a(tuple, list, Sequence), _structure_array)
converter.register_structure_hook_factory(attrs.has, _structure_class)
converter.register_structure_hook(Part, _structure_part)
converter.register_structure_hook(BaseException, _structure_error)
for _scalar in _NOUNS:
    converter.register_structure_hook(_scalar, _structure_scalar)

converter.register_unstructure_hook_factory(attrs.has, _unstructure_class)
converter.register_unstructure_hook(Messages, lambda messages: list(map(converter.unstructure, messages)))
converter.register_unstructure_hook(FrozenDict, thaw)
converter.register_unstructure_hook(FrozenList, thaw)
converter.register_unstructure_hook(BaseException, _unstructure_error)
