"""`create_tool`: a `Tool` from a typed function and its docstring."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, SimpleNamespace
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, cast, get_args, get_origin, overload

import attrs

from .._util.callables import is_async, source_of
from .._util.spelling import suggest
from ..data.errors import ConfigError, describe
from ..data.frozen import Json, thaw
from .schemas import UNIONS, Field, Schemas, peel, read_docstring, type_hints
from .tool import Tool, ToolContext
from .validator import ObjectSchema

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")


class ToolOptions(TypedDict, total=False):
    """The keywords of `create_tool`."""

    name: str | None
    description: str | None
    timeout: float | None
    completes_run: bool
    needs_approval: bool
    effects: Mapping[str, str | Sequence[str]] | None
    timeout_ms: float


@overload
def create_tool(function: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> Tool: ...


@overload
def create_tool(*, input_schema: Json, execute: Callable[..., Any], **options: Unpack[ToolOptions]) -> Tool: ...


@overload
def create_tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...


def create_tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = 30,
    completes_run: bool = False,
    needs_approval: bool = False,
    effects: Mapping[str, str | Sequence[str]] | None = None,
    timeout_ms: float | None = None,
    input_schema: Json = None,
    execute: Callable[..., Any] | None = None,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a `Tool` of a typed function or bound method. As a decorator, it works bare or with keywords.

    The annotations give the input schema, and the function gets values of those types. The docstring describes the
    tool and its parameters. A parameter annotated `ToolContext`, or an unannotated one named `context`, gets the
    call's context instead. What cannot be expressed in JSON raises `ConfigError` here, not at the first call.
    `effects` names the parameters that hold commands or paths, as in `{"writes": "target"}`, for guards to read.

    As in Cline, it also takes a `name`, an `input_schema` and an `execute(input, context)`, and `timeout_ms`.
    """
    timeout = timeout if timeout_ms is None else timeout_ms / 1000
    if input_schema is not None or execute is not None:
        if input_schema is None or execute is None or name is None or function is not None:
            raise ConfigError("create_tool takes a typed function, or else all of name, input_schema and execute.")
        flags: dict[str, Any] = {"needs_approval": needs_approval, "declared_effects": effects}
        return Tool(name, description or "", input_schema, execute, completes_run, timeout, **flags)

    def decorate(function: Callable[..., Any]) -> Tool:
        _check_function(function, name)
        prose, notes = read_docstring(inspect.getdoc(function) or "")
        schemas = Schemas()
        try:
            fields = [
                attrs.evolve(_field(parameter, function), description=notes.get(parameter.name))
                for parameter in inspect.signature(function).parameters.values()
            ]
            inputs = [field for field in fields if not _is_context(field.hint)]
            schema = schemas.standalone(schemas.of_fields(inputs))
        except ConfigError as error:
            raise _refusal(function, str(error)) from None
        binder = _Binder(inputs, [field.name for field in fields if _is_context(field.hint)], schemas)

        def execute(input: Json, context: ToolContext) -> Any:
            return function(**binder.arguments(input, context))

        async def execute_async(input: Json, context: ToolContext) -> Any:
            return await execute(input, context)

        # Messages about the tool point at the author's function, not at these two.
        vars(execute)["defined_at"] = vars(execute_async)["defined_at"] = source_of(function)
        return Tool(
            name=function.__name__ if name is None else name,
            description=prose if description is None else description,
            input_schema=schema,
            execute=execute_async if is_async(function) else execute,
            completes_run=completes_run,
            timeout=timeout,
            needs_approval=needs_approval,
            declared_effects=effects,
        )

    return decorate if function is None else decorate(function)


def structure_settings(data: Json, cls: type[T]) -> T:
    """Build a record class from settings, as a tool's parameter is built. `ConfigError` names each bad key."""
    schemas = Schemas()
    schema = schemas.standalone(schemas.of(cls))
    known = [field.name for field in schemas.records.get(cls, ())]
    given = {key.replace("-", "_") if key.replace("-", "_") in known else key: value for key, value in data.items()}
    for key in given:
        if known and key not in known:
            raise ConfigError(f'config: unknown key "{key}". {suggest(key, known)}')
    if problem := ObjectSchema(schema, cls.__name__, "config").check(given):
        raise ConfigError(f"{problem}. Correct it in plugins.toml or plugin_config.")
    try:
        return cast(T, _Binder([Field("config", cls, True)], [], schemas).structure({"config": thaw(given)})["config"])
    except (TypeError, ValueError) as error:
        raise ConfigError(f"config: {error.args[0] if error.args else describe(error)}") from None


def _refusal(function: Callable[..., Any], problem: str) -> ConfigError:
    return ConfigError(f"Cannot make a tool of {function.__name__} ({source_of(function)}): {problem}")


def _check_function(function: Callable[..., Any], name: str | None) -> None:
    if not hasattr(inspect.unwrap(function), "__globals__"):
        raise ConfigError(
            f"create_tool takes a function or a bound method, not a {type(function).__name__}. "
            'Wrap other callables in a def, and give options by keyword, as in create_tool(name="greet").'
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise _refusal(function, "it is a generator. Return the result, and report progress with context.emit_update.")
    if name is None and not function.__name__.isidentifier():
        raise _refusal(function, 'it has no name. Pass name="...".')


def _field(parameter: inspect.Parameter, function: Callable[..., Any]) -> Field:
    try:
        hint = _hint(parameter, function)
    except ConfigError as error:
        raise ConfigError(f'parameter "{parameter.name}": {error}') from None
    return Field(parameter.name, hint, parameter.default is parameter.empty, parameter.default)


def _hint(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    if parameter.kind is parameter.POSITIONAL_ONLY:
        raise ConfigError('it is positional-only, but input is passed by name. Remove the "/".')
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise ConfigError("a schema cannot list * or ** parameters. Name each one, or take a list or a dict.")
    if parameter.annotation is not parameter.empty:
        # One at a time, so that an error names its parameter and the return annotation is never evaluated.
        holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
        return type_hints(holder, inspect.unwrap(function))[parameter.name]
    if parameter.name == "context":
        return ToolContext
    if parameter.name in ("self", "cls"):
        raise ConfigError(f"the method is not bound yet. In setup, register create_tool(self.{function.__name__}).")
    raise ConfigError(f'it has no annotation. Add one, such as "{parameter.name}: str"; Any accepts all of JSON.')


def _is_context(hint: Any) -> bool:
    if get_origin(hint) in UNIONS:
        return all(member is NoneType or _is_context(member) for member in get_args(hint))
    return hint is ToolContext or (peel(hint) is not hint and _is_context(peel(hint)))


@attrs.define
class _Binder:
    """Turns input that fits a tool's schema into the arguments of its function."""

    inputs: list[Field]
    context_names: list[str]
    schemas: Schemas

    def arguments(self, input: Json, context: ToolContext) -> dict[str, Any]:
        return self.structure(input) | dict.fromkeys(self.context_names, context)

    def structure(self, input: Json) -> dict[str, Any]:
        return self._structure_fields(input, self.inputs)

    @functools.cached_property
    def _converter(self) -> cattrs.BaseConverter:
        """One for each tool, because a converter holds on to every class that it has seen."""
        import cattrs

        # The schema has vouched for the shape, so a failure comes from the user's own validator: leave it unwrapped.
        converter = cattrs.BaseConverter(detailed_validation=False)
        converter.register_structure_hook_func(lambda hint: hint in (object, NoneType), lambda value, _: value)
        converter.register_structure_hook_func(lambda hint: peel(hint) is not hint, self._structure_peeled)
        converter.register_structure_hook_func(lambda hint: hint in self.schemas.records, self._structure_record)
        converter.register_structure_hook_factory(lambda hint: get_origin(hint) in UNIONS, self._union_hook)
        return converter

    def _structure_fields(self, data: Json, fields: list[Field]) -> dict[str, Any]:
        return {field.name: self._structure(data[field.name], field.hint) for field in fields if field.name in data}

    def _structure(self, value: Json, hint: Any) -> Any:
        # Most tools take only strings and numbers, and so never need a converter.
        return value if type(value) is hint else self._converter.structure(value, hint)

    def _structure_peeled(self, value: Json, hint: Any) -> Any:
        return self._converter.structure(value, peel(hint))

    def _structure_record(self, value: Json, cls: type) -> Any:
        # cattrs would evaluate the annotations again, when the scope that defined their names may be gone.
        return cls(**self._structure_fields(value, self.schemas.records[cls]))

    def _union_hook(self, union: Any) -> Callable[[Json, Any], Any]:
        """A value becomes the first member whose schema it fits. cattrs alone tells few kinds of member apart."""
        import jsonschema_rs

        *others, last = get_args(union)
        checks = [
            (member, jsonschema_rs.validator_for(self.schemas.standalone(self.schemas.of(member)), offline=True))
            for member in others
        ]

        def structure_union(value: Json, _: Any) -> Any:
            member = next((member for member, check in checks if check.is_valid(value)), last)
            return self._converter.structure(value, member)

        return structure_union
