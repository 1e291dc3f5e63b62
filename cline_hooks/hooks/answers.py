"""What a steering hook may answer, and the reading of what it did answer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from .._util.spelling import camel, suggest
from ..data.errors import WireError
from ..data.frozen import Json, freeze
from ..data.messages import Message
from ..data.runs import Decision
from ..data.wire import from_wire
from ..tools.tool import Tool, ToolPolicy, ToolResult


@attrs.frozen
class Stop:
    """Abort the run. Any steering hook may answer this."""

    reason: str | None = None


@attrs.frozen
class Skip:
    """Refuse one tool call and tell the model why; the run goes on. Only `before_tool` may answer this."""

    reason: str | None = None


@attrs.frozen(kw_only=True, slots=False)
class Answer:
    """The fields that every steering answer has.

    The last three are filled in on a combined answer: every `append_context` that was collected, the plugin whose
    verdict ended the chain, and what each plugin decided.
    """

    stop: bool = False
    reason: str | None = None
    contexts: tuple[str, ...] = ()
    decided_by: str | None = attrs.field(default=None, eq=False)
    decisions: tuple[Decision, ...] = attrs.field(default=(), eq=False, repr=False)


@attrs.frozen(kw_only=True, slots=False)
class BeforeRunResult(Answer):
    """An answer from `before_run`. `append_context` reaches the model after the prompt."""

    append_context: str | None = None


@attrs.frozen(kw_only=True, slots=False)
class BeforeModelResult(Answer):
    """An answer from `before_model`. `messages` and `tools` replace the request's; `options` are merged into it."""

    messages: Sequence[Message] | None = None
    tools: Sequence[Tool] | None = None
    options: Mapping[str, Any] | None = None


@attrs.frozen(kw_only=True, slots=False)
class AfterModelResult(Answer):
    """An answer from `after_model`, which can only stop the run."""


@attrs.frozen(kw_only=True, slots=False)
class BeforeToolResult(Answer):
    """An answer from `before_tool`. `input` replaces the call's whole input."""

    skip: bool = False
    input: Json = None
    policy: ToolPolicy | None = None
    append_context: str | None = None


@attrs.frozen(kw_only=True, slots=False)
class AfterToolResult(Answer):
    """An answer from `after_tool`. `result` replaces the tool's."""

    result: ToolResult | None = None
    append_context: str | None = None


class Printed(str):
    """Context that is another program's output, and so must pass the redactors."""

    __slots__ = ()


class NonsenseError(Exception):
    """A plugin's answer cannot be used. The message continues a sentence that begins with the hook's name."""


def read_answer(raw: object, cls: type[Answer]) -> dict[str, Any]:
    """Check an answer in any of its forms, and return the fields that it sets."""
    spellings = _SPELLINGS[cls]
    given: Mapping[Any, Any]
    if isinstance(raw, Mapping):
        given = raw
    elif isinstance(raw, cls):
        if raw.contexts != ():
            _check_contexts(raw.contexts, "append_context" in spellings)
        given = {name: value for name, value in vars(raw).items() if name in spellings}
    elif isinstance(raw, Stop):
        given = {"stop": True, "reason": raw.reason}
    elif isinstance(raw, Skip) and "skip" in spellings:
        given = {"skip": True, "reason": raw.reason}
    else:
        # Only the type is shown, since the value may be output that the hook was meant to mask.
        shown = repr(raw) if isinstance(raw, bool | type) else f"a {type(raw).__name__}"
        skip = " Skip(reason)," if "skip" in spellings else ""
        raise NonsenseError(f"answered {shown}. Answer None, Stop(reason),{skip} {cls.__name__}(...) or a dict of it.")

    fields: dict[str, Any] = {}
    for key, value in given.items():
        name = spellings.get(key)
        if name is None:
            raise NonsenseError(
                f'answered the unknown field "{key}". {suggest(key, dict.fromkeys(spellings.values()))}'
            )
        if name in fields:
            raise NonsenseError(f'answered "{name}" twice, in two spellings. Keep one.')
        if value is not None:
            try:
                fields[name] = _READERS[name](value)
            except WireError as error:
                raise NonsenseError(f'answered a bad "{name}": {error}') from None
    return fields


def read_messages(value: object) -> tuple[Message, ...]:
    """A list of messages, each an object or a wire mapping."""
    return _read_all(Message, value)


def _check_contexts(contexts: object, allowed: bool) -> None:
    if not allowed:
        raise NonsenseError("cannot add context. Do that from before_run, before_tool or after_tool.")
    if not isinstance(contexts, list | tuple) or not all(isinstance(note, str) for note in contexts):
        raise NonsenseError('answered a bad "contexts". To add context, set append_context to a string.')


def _spellings(cls: type[Answer]) -> dict[str, str]:
    names = [field.name for field in attrs.fields(cls) if field.name in _READERS]
    return {spelling: name for name in names for spelling in (name, camel(name))}


def _read(cls: type, value: object) -> Any:
    return value if isinstance(value, cls) else from_wire(value, cls)


def _read_all(cls: Any, value: object) -> tuple[Any, ...]:
    if isinstance(value, list | tuple) and set(map(type, value)) <= {cls}:
        return tuple(value)
    return from_wire(value, tuple[cls, ...])


def _read_object(value: object) -> Json:
    if not isinstance(value, Mapping):
        raise WireError(f"expected a dict, not {type(value).__name__}")
    return freeze(value)


def _read_result(value: object) -> ToolResult:
    result: ToolResult = _read(ToolResult, value)
    _read(bool, result.is_error)
    return result


def read_policy(value: object) -> ToolPolicy:
    """A policy, as an object or as wire data. Objects are checked too, or `auto_approve="no"` would count as a yes."""
    policy: ToolPolicy = _read(ToolPolicy, value)
    if not (isinstance(policy.enabled, bool | None) and isinstance(policy.auto_approve, bool | None)):
        raise WireError("expected true or false: enabled and auto_approve must be True, False or None.")
    return policy


_READERS: dict[str, Callable[[Any], Any]] = {
    "stop": functools.partial(_read, bool),
    "skip": functools.partial(_read, bool),
    "reason": functools.partial(_read, str),
    "append_context": functools.partial(_read, str),
    "result": _read_result,
    "tools": functools.partial(_read_all, Tool),
    "messages": read_messages,
    "input": _read_object,
    "options": _read_object,
    "policy": read_policy,
}
_SPELLINGS = {cls: _spellings(cls) for cls in Answer.__subclasses__()}
