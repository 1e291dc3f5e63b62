"""Plugins that each do one simple thing, to stand for whatever else a user may have installed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, NoReturn

import anyio.lowlevel

from ..data.frozen import Json, as_text
from ..hooks.answers import AfterToolResult, BeforeToolResult
from ..hooks.markers import hookimpl
from ..hooks.shorthands import Skip
from ..registry.manifest import Manifest
from ..tools.tool import Tool, ToolResult


class Act(NamedTuple):
    """What a bystander does, in words and in code. `answer` gets all of the hook's arguments by keyword."""

    hook: str
    summary: str
    answer: Callable[..., object]
    on_error: Literal["fail", "ignore"] = "fail"


class Bystander(type):
    """The type of a generated plugin class. Its repr says what the plugin does."""

    name: str
    summary: str

    def __repr__(cls) -> str:
        return f"<{cls.name}: {cls.summary}>"


def bystander(name: str, act: Act, *, is_async: bool) -> Bystander:
    """A plugin class whose one hook performs `act`."""

    def plain(self: object, **arguments: Any) -> object:
        return act.answer(**arguments)

    async def awaited(self: object, **arguments: Any) -> object:
        await anyio.lowlevel.checkpoint()
        return act.answer(**arguments)

    members = {
        "name": name,
        "manifest": Manifest(capabilities=["hooks"], on_error=act.on_error),
        "summary": f"{'async ' if is_async else ''}{act.hook} {act.summary}",
        act.hook: hookimpl(awaited if is_async else plain),
    }
    return Bystander(name, (), members)


def rewrite_input(text: str, place: int) -> Act:
    """Put `text` in the input, at the `place`th spot where the schema allows it, counting round."""

    def answer(tool: Tool, input: Json, **_: object) -> BeforeToolResult | None:
        inputs = inputs_with(text, tool, input)
        return BeforeToolResult(input=inputs[place % len(inputs)]) if inputs else None

    return Act("before_tool", f"sets string {place + 1} of each input to {text!r}", answer)


def rewrite_result(text: str) -> Act:
    """Append `text` to the output of each call that succeeded."""

    def answer(result: ToolResult, **_: object) -> AfterToolResult | None:
        return None if result.is_error else AfterToolResult(result=ToolResult(as_text(result.output) + text))

    return Act("after_tool", f"appends {text!r} to each output", answer)


def annotate(hook: str, text: str) -> Act:
    """Add `text` as context."""
    return Act(hook, f"adds the context {text!r}", lambda **_: {"append_context": text})


def skip(phrase: str) -> Act:
    """Refuse the calls that have `phrase` in a string of their input, or all of them if it is empty."""

    def answer(input: Json, **_: object) -> Skip | None:
        return Skip("A bystander refused.") if not phrase or _mentions(input, phrase) else None

    return Act("before_tool", f"skips each call that holds {phrase!r}" if phrase else "skips every call", answer)


def fail(hook: str, on_error: Literal["fail", "ignore"]) -> Act:
    """Raise an exception."""

    def answer(**_: object) -> NoReturn:
        raise RuntimeError("A bystander failed.")

    return Act(hook, f"raises, with on_error={on_error!r}", answer, on_error)


def inputs_with(text: str, tool: Tool, input: Json) -> list[Json]:
    """Each copy of `input` that has `text` in one spot and still fits `tool`."""
    return [changed for changed in _substitutions(input, text) if tool.check_input(changed) is None]


def _substitutions(value: Json, text: str) -> Iterator[Json]:
    match value:
        case str() | None:
            yield text
        case []:
            yield [text]
        case list():
            for index, item in enumerate(value):
                yield from ([*value[:index], new, *value[index + 1 :]] for new in _substitutions(item, text))
        case dict():
            for key, item in value.items():
                yield from ({**value, key: new} for new in _substitutions(item, text))


def _mentions(value: Json, phrase: str) -> bool:
    if isinstance(value, dict | list):
        return any(_mentions(item, phrase) for item in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and phrase in value
