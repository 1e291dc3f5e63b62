"""Finds a plugin's hookimpls, and refuses any that could never fire."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pluggy

from .._util.callables import source_of
from .._util.spelling import closest, fold, suggest
from ..data.errors import PluginError
from ..hooks import markers, specs
from ..hooks.impls import Impl, Shape

_MARK = f"{markers.PROJECT}_impl"
_PARSER = pluggy.PluginManager(markers.PROJECT)


class _RefusedError(Exception):
    """Says why a hookimpl could never fire, in a sentence that continues its name."""


def find_hookimpls(
    instance: object, plugin: str, location: str | None, make: Callable[[str, Callable[..., Any]], Impl]
) -> dict[str, Impl | None]:
    """What is marked, by attribute name: `None` for an optional hook that we lack. Raises for one that is lost."""
    found = {}
    for name, raw in _attributes(instance):
        marked = is_marked(raw)
        if not marked and (name.startswith("_") or not _is_callable(raw) or _hook_meant_by(name) is None):
            continue
        try:
            if not marked:
                rename = "" if name in specs.PARAMETERS else f' Rename it "{_hook_meant_by(name)}", too.'
                raise _RefusedError(f"would never be called. Decorate it with @hookimpl from cline_hooks.{rename}")
            found[name] = _check(instance, name, make)
        except _RefusedError as refusal:
            where = source_of(getattr(raw, "__func__", raw)) or location
            raise PluginError(f"{name} {refusal}", plugin, where) from None
    return found


def refuse_strays(module: types.ModuleType, plugin: str, found: Iterable[Impl]) -> None:
    """Raise for a hookimpl that lies beside the plugin which its module exports."""
    used = {getattr(each.function, "__func__", each.function) for each in found}
    for name, raw in vars(module).items():
        if inspect.isfunction(raw) and is_marked(raw) and raw not in used:
            problem = f"{name} would never be called, since the file exports its `plugin`. Move the hook into that."
            raise PluginError(problem, plugin, source_of(raw))


@functools.lru_cache(maxsize=1024)
def _hook_meant_by(name: str) -> str | None:
    """The hook that an unmarked function's name is, in any letter case, or is one slip away from."""
    hook = closest(name, specs.PARAMETERS, cutoff=0.92)
    # A longer name, such as `after_tools`, is more likely a helper.
    return hook if hook and len(fold(name)) <= len(fold(hook)) else None


def _attributes(plugin: object) -> Iterator[tuple[str, object]]:
    """Each attribute as it is stored, so that no property runs."""
    stored: dict[str, object] = {}
    for cls in reversed(type(plugin).__mro__):
        if cls not in (object, types.ModuleType, types.SimpleNamespace):
            stored.update(vars(cls))
    stored.update(getattr(plugin, "__dict__", ()))
    for name, raw in stored.items():
        yield name, getattr(plugin, name, None) if isinstance(raw, types.MemberDescriptorType) else raw


def _is_callable(raw: object) -> bool:
    return callable(raw) or isinstance(raw, classmethod | functools.partialmethod)


def is_marked(raw: object) -> bool:
    """Whether `@hookimpl` was applied to `raw` or to what it wraps, whether or not pluggy would notice."""
    if isinstance(raw, types.FunctionType):
        return _MARK in vars(raw)
    if isinstance(raw, types.MethodType):
        return is_marked(raw.__func__)
    if isinstance(raw, property):
        return is_marked(raw.fget)
    if not _is_callable(raw):
        return False
    if inspect.getattr_static(raw, _MARK, None) is not None:
        return True
    if isinstance(raw, staticmethod | classmethod):
        return is_marked(raw.__func__)
    if isinstance(raw, functools.partial | functools.partialmethod):
        return is_marked(raw.func)
    return hasattr(inspect.getattr_static(type(raw), "__call__", None), _MARK)


def _check(plugin: object, name: str, make: Callable[[str, Callable[..., Any]], Impl]) -> Impl | None:
    if (options := _PARSER.parse_hookimpl_opts(plugin, name)) is None:
        raise _RefusedError(
            "is marked, but pluggy takes only functions and methods: not a partial, a cached function, a property "
            "or a callable object. Call it from a plain `def` that has the @hookimpl."
        )
    hook = options["specname"] or name
    if hook not in specs.PARAMETERS:
        if options["optionalhook"] and _hook_meant_by(hook) is None:
            return None
        raise _RefusedError(f'would never be called: there is no hook "{hook}". {suggest(hook, specs.PARAMETERS)}')
    if options["hookwrapper"]:
        raise _RefusedError("uses the old hookwrapper=True. Use wrapper=True, where `answer = yield` is the answer.")

    impl = make(hook, function := getattr(plugin, name))
    inner = inspect.unwrap(function)
    is_generator = inspect.isgeneratorfunction(function)
    if options["wrapper"] and not is_generator and inspect.isgeneratorfunction(inner):
        raise _RefusedError("cannot be a wrapper while a decorator hides its `yield`. Remove the decorator.")
    if inspect.isasyncgenfunction(inner) or (options["wrapper"] and not is_generator):
        raise _RefusedError("cannot be a wrapper: that must be a plain `def` with one `yield`, and wrapper=True.")
    if not options["wrapper"] and (is_generator or inspect.isgeneratorfunction(inner)):
        raise _RefusedError("has a `yield`, so its body would never run. Use @hookimpl(wrapper=True).")
    if options["wrapper"] and impl.guard and hook in specs.TOOL_HOOKS:
        raise _RefusedError("cannot be a wrapper: a guard's tool hooks run outside the chain. Make it a plain hook.")
    impl.options = options
    impl.shape = Shape(*_parameters(function, hook), inspect.iscoroutinefunction(function), is_generator)
    return impl


def _parameters(function: Callable[..., Any], hook: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The arguments to pass by position and by keyword. pluggy itself overlooks the keyword-only ones."""
    offered = specs.PARAMETERS[hook]
    parameters = list(_signature(getattr(function, "__func__", function)).parameters.values())
    if inspect.ismethod(function):
        if not parameters or parameters[0].name in offered:
            raise _RefusedError("is a method, so its first parameter must be `self`.")
        del parameters[0]
    positional: list[str] = []
    keywords: list[str] = []
    named, by_position = {parameter.name for parameter in parameters}, True
    for parameter in parameters:
        if parameter.kind is parameter.VAR_POSITIONAL:
            raise _RefusedError(
                f"takes *{parameter.name}, but hooks get their arguments by name. Name those that it needs; "
                "if a decorator hides them, give the decorator functools.wraps."
            )
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords += [name for name in offered if name not in positional + keywords]
        elif parameter.name in offered:
            (positional if by_position and parameter.kind is not parameter.KEYWORD_ONLY else keywords).append(
                parameter.name
            )
        elif parameter.default is parameter.empty or closest(parameter.name, set(offered) - named, cutoff=0.8):
            raise _RefusedError(f'has the unknown parameter "{parameter.name}". {suggest(parameter.name, offered)}')
        else:
            by_position = False  # As in pluggy, an extra parameter keeps its default.
    return tuple(positional), tuple(keywords)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        import annotationlib

        # Annotations may name types that are imported only for type checkers.
        return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return inspect.signature(function)
