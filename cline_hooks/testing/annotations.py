"""Compares a hookimpl's annotations with its spec. No type checker can, since nothing links the two."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import NoneType, SimpleNamespace
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from ..data.errors import ConfigError
from ..hooks import specs
from ..hooks.impls import Impl
from ..hooks.shorthands import Continue, Skip, Stop
from ..tools.schemas import UNIONS, peel, type_hints


def annotation_flaws(impl: Impl) -> Iterator[str]:
    """Each annotation that the hook's arguments or answers cannot fit. One that cannot be evaluated is passed over."""
    wanted, function = get_type_hints(getattr(specs, impl.hook)) | {"input": dict}, inspect.unwrap(impl.function)
    answers = [*_classes(wanted["return"]), NoneType]
    if wanted["return"] is not NoneType:
        answers += [Stop, dict, *[Skip] * (impl.hook == "before_tool"), *[Continue] * (impl.hook == "after_model")]
    for name, annotation in inspect.get_annotations(function).items():
        try:
            hint = type_hints(SimpleNamespace(__annotations__={name: annotation}), function)[name]
        except ConfigError:
            continue
        if name in specs.PARAMETERS[impl.hook]:
            (given, *_) = _classes(wanted[name])
            if not any(_fits(given, cls) for cls in _classes(hint)):
                yield f'{impl.hook} gets a {given.__name__} as "{name}", not {_show(hint)}. Correct the annotation.'
        elif name == "return" and not impl.shape.is_wrapper:
            for cls in _classes(hint):
                if not (hasattr(cls, "__await__") or any(_fits(one, cls) or _fits(cls, one) for one in answers)):
                    choices = ", ".join(dict.fromkeys(map(_show, answers)))
                    yield f"{impl.hook} cannot answer {_show(cls)}. It may answer: {choices}."


def _classes(hint: Any) -> list[Any]:
    """The classes that values of `hint` have."""
    if (meaning := peel(hint)) is not hint:
        return _classes(meaning)
    if get_origin(hint) in UNIONS:
        return [cls for member in get_args(hint) for cls in _classes(member)]
    if get_origin(hint) is Literal:
        return [type(value) for value in get_args(hint)]
    return [object if hint is Any else dict if is_typeddict(hint) else get_origin(hint) or hint]


def _fits(cls: Any, wider: Any) -> bool:
    try:
        return issubclass(cls, wider)
    except TypeError:
        return True  # A protocol or a type variable, which only a type checker can judge.


def _show(hint: Any) -> str:
    return "None" if hint is NoneType else getattr(hint, "__name__", None) or str(hint)
