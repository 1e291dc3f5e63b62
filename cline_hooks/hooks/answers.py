"""What a steering hook may answer, and the reading of what it did answer."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from .._util.spelling import camel, suggest
from ..data.errors import WireError
from ..data.frozen import Json, as_tuple, freeze
from ..data.messages import Message, ToolCall
from ..data.runs import Decision, Verdict
from ..data.wire import from_wire
from ..tools.tool import Tool, ToolPolicy, ToolResult
from .shorthands import Continue, Skip, Stop

if TYPE_CHECKING:
    from .impls import Impl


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
    """An answer from `before_run`. `prompt` replaces the prompt's text, and `append_context` follows it."""

    append_context: str | None = None
    prompt: str | None = None


@attrs.frozen(kw_only=True, slots=False)
class BeforeModelResult(Answer):
    """An answer from `before_model`. `messages`, `tools` and `system_prompt` replace the request's.

    `options` are merged into it, and `append_context` goes at its end. The history stays as it is.
    """

    messages: Sequence[Message] | None = None
    tools: Sequence[Tool] | None = None
    options: Mapping[str, Any] | None = None
    system_prompt: str | None = None
    append_context: str | None = None


@attrs.frozen(kw_only=True, slots=False)
class AfterModelResult(Answer):
    """An answer from `after_model`. `message` replaces the reply or, as a string, only its text.

    `feedback` is what `Continue` sets, and `append_context` reaches the model with its next request.
    """

    message: Message | str | None = None
    feedback: str | None = None
    append_context: str | None = None


@attrs.frozen(kw_only=True, slots=False)
class BeforeToolResult(Answer):
    """An answer from `before_tool`. `input` replaces the call's whole input.

    `result` answers the call without running the tool. With a `policy` that asks, the approver gets the `reason`.
    """

    skip: bool = False
    input: Json = None
    policy: ToolPolicy | None = None
    append_context: str | None = None
    result: ToolResult | None = None


@attrs.frozen(kw_only=True, slots=False)
class AfterToolResult(Answer):
    """An answer from `after_tool`. `result` replaces the tool's."""

    result: ToolResult | None = None
    append_context: str | None = None


class _LazyDecisions:
    """Few combined answers are asked for their decisions, so one keeps its chain's entries until then."""

    def __get__(self, answer: Any, owner: object = None) -> tuple[Decision, ...]:
        if answer is None:
            return ()
        decisions = answer.__dict__["decisions"] = tuple(map(decision_of, answer._entries))
        return decisions


Entry: TypeAlias = "Decision | tuple[Impl, Verdict, ToolCall | None, tuple[str, ...], str | None]"
"""A decision, or what it takes to make one."""


def decision_of(entry: Entry) -> Decision:
    """The decision that an entry stands for."""
    if isinstance(entry, Decision):
        return entry
    impl, verdict, call, changed, reason = entry
    call_id, tool_name = (call.tool_call_id, call.tool_name) if call else (None, None)
    return Decision(impl.plugin, impl.hook, verdict, call_id, tool_name, changed, reason, not impl.observed)


class Printed(str):
    """Context that is another program's output, and so must pass the redactors."""

    __slots__ = ()


class NonsenseError(Exception):
    """A plugin's answer cannot be used. The message continues a sentence that begins with the hook's name."""


def read_answer(raw: Any, cls: type[Answer]) -> dict[str, Any]:
    """Check an answer in any of its forms, and return the fields that it sets. A flag that is false sets nothing."""
    if (kind := type(raw)) is Skip and cls is BeforeToolResult and type(raw.reason) is str:
        return {"skip": True, "reason": raw.reason}  # What every guard answers.
    if kind is dict:
        given = raw
    elif kind is cls or isinstance(raw, cls):
        given = raw.__dict__
        if raw.contexts != ():
            _check_contexts(raw.contexts)
    else:
        given = raw if isinstance(raw, Mapping) else _spelt_out(raw, cls)

    plan = _PLANS[cls]
    fields: dict[str, Any] = {}
    for key, value in given.items():
        if (value is None or value is False) and key in plan and (value is None or key in _FLAGS):
            continue
        if (step := plan.get(key)) is None:
            if given is raw:
                names = dict.fromkeys(name for name, _, _ in plan.values())
                raise NonsenseError(f'answered the unknown field "{key}". {suggest(key, names)}')
            continue
        name, ready, read = step
        if name in fields:
            raise NonsenseError(f'answered "{name}" twice, in two spellings. Keep one.')
        try:
            fields[name] = value if type(value) is ready else read(value)
        except WireError as error:
            raise NonsenseError(f'answered a bad "{name}": {error}') from None
    return fields


def bare_note(raw: Any, cls: type[Answer]) -> str | None:
    """The context of an answer that sets nothing else. That is the commonest answer, and needs no more reading."""
    if (kind := type(raw)) is dict:
        note = raw.get(_NOTE) if len(raw) == 1 else None
    elif kind is cls:
        others, unset = _BESIDES_A_NOTE[cls]
        note = raw.append_context if others(raw) == unset else None
    else:
        return None
    return note if type(note) is str and note.strip() else None


def _spelt_out(raw: object, cls: type[Answer]) -> dict[str, Any]:
    if isinstance(raw, Skip) and cls is BeforeToolResult:
        return {"skip": True, "reason": raw.reason}
    if isinstance(raw, Stop):
        return {"stop": True, "reason": raw.reason}
    if isinstance(raw, Continue) and cls is AfterModelResult:
        return {"feedback": raw.feedback or ""}
    # Only the type is shown, since the value may be output that the hook was meant to mask.
    shown = repr(raw) if isinstance(raw, bool | type) else f"a {type(raw).__name__}"
    own = " Skip(reason)," if cls is BeforeToolResult else " Continue(feedback)," if cls is AfterModelResult else ""
    raise NonsenseError(f"answered {shown}. Answer None, Stop(reason),{own} {cls.__name__}(...) or a dict of it.")


def read_messages(value: object) -> tuple[Message, ...]:
    """A list of messages, each an object or a wire mapping."""
    return _read_all(Message, value)


def _check_contexts(contexts: object) -> None:
    if not isinstance(contexts, list | tuple) or not all(isinstance(note, str) for note in contexts):
        raise NonsenseError('answered a bad "contexts". To add context, set append_context to a string.')


def _plan(cls: type[Answer]) -> dict[str, tuple[str, type | None, Callable[[Any], Any]]]:
    """For each spelling of a field: its name, the type that needs no reading, and the reader of any other."""
    names = [field.name for field in attrs.fields(cls) if field.name in _READERS]
    return {key: (name, _READY.get(name), _READERS[name]) for name in names for key in (name, camel(name))}


def _besides_a_note(cls: type[Answer]) -> tuple[Callable[[Answer], object], object]:
    """A getter of the other fields that can have an effect, and what it gets when none is set."""
    others = operator.attrgetter(*(field.name for field in attrs.fields(cls) if field.eq and field.name != _NOTE))
    return others, others(cls())


def _read_text(value: object) -> str:
    text: str = _read(str, value)
    if not text.strip():
        raise WireError("it is blank, and a model cannot take an empty message.")
    return text


def _read_reply(value: object) -> Message | str:
    reply: Message | str = value if isinstance(value, str) else _read(Message, value)
    if isinstance(reply, Message) and reply.role != "assistant":
        raise WireError('a reply must have the role "assistant".')
    return reply


def _read(cls: type, value: object) -> Any:
    return value if isinstance(value, cls) else from_wire(value, cls)


def _read_all(cls: Any, value: object) -> tuple[Any, ...]:
    if isinstance(value, list | tuple) and set(map(type, value)) <= {cls}:
        return as_tuple(value)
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
    "prompt": _read_text,
    "feedback": _read_text,
    "system_prompt": functools.partial(_read, str),
    "message": _read_reply,
}
_NOTE = "append_context"
_FLAGS = ("stop", "skip")
_READY = {"stop": bool, "skip": bool, "reason": str, "append_context": str, "system_prompt": str}
_PLANS = {cls: _plan(cls) for cls in Answer.__subclasses__()}
_BESIDES_A_NOTE = {cls: _besides_a_note(cls) for cls in _PLANS}

# A chain makes its combined answer without `__init__`, and sets only what differs from these.
for _cls in _PLANS:
    for _field in attrs.fields(_cls):
        setattr(_cls, _field.name, _LazyDecisions() if _field.name == "decisions" else _field.default)
