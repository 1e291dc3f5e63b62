"""Applies the registered rules and message builders to a request."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from .._util.callables import is_async
from .._util.deadlines import call_within
from ..data.errors import WireError, is_failure
from ..data.messages import Message, Messages
from ..data.runs import Snapshot
from ..hooks.answers import Entry, NonsenseError, decision_of, read_messages
from ..hooks.impls import Impl, Report, Shape
from .contributions import Contributions, Rule
from .plugin import Plugin


class RenderedRules(NamedTuple):
    """The text of all the rules, parted by blank lines, and that of each guard's rule on its own."""

    text: str = ""
    guards: tuple[str, ...] = ()


class Shaper:
    """Runs rules and builders in plugin order. They fail closed, as steering hooks do."""

    def __init__(self, report: Report, wrap: Callable[[Impl], Impl]) -> None:
        self._report = report
        self._wrap = wrap
        self._rules: list[tuple[Rule, Impl]] = []
        self._builders: list[Impl] = []
        self._guards: list[Impl] = []

    def add(self, plugin: Plugin, contributions: Contributions, *, leads: bool) -> None:
        """Take on one plugin's rules and builders. A guard's builders work last, and in its place too if it `leads`."""
        for rule in contributions.rules:
            content = rule.content if callable(rule.content) else rule.content.strip
            self._rules.append((rule, self._impl(plugin, f'rule "{rule.id}"', content)))
        for builder in contributions.message_builders:
            impl = self._impl(plugin, f'message builder "{builder.name}"', builder.build)
            self._builders += [impl] if leads or not impl.guard else []
            self._guards += [impl] if impl.guard else []

    async def render_rules(self, snapshot: Snapshot, tool_names: Collection[str]) -> RenderedRules:
        """The rules that apply."""
        texts = []
        for rule, impl in self._rules:
            if rule.when_tool_available is None or rule.when_tool_available in tool_names:
                text = await self._call(impl, snapshot, read_rule_text)
                texts += [(text, impl.guard)] if text and await self._counts(impl, snapshot, "system_prompt") else []
        return RenderedRules("\n\n".join(text for text, _ in texts), tuple(text for text, guard in texts if guard))

    async def build_messages(
        self, snapshot: Snapshot, messages: tuple[Message, ...], guards: bool | None
    ) -> tuple[Message, ...]:
        """`messages` after each builder in turn."""
        for impl in self._builders + self._guards if guards is None else self._guards if guards else self._builders:
            given = messages if type(messages) is Messages else Messages(messages)
            built = await self._call(impl, snapshot, functools.partial(_read_unless, given), given)
            if built is not None and built is not given and built != messages:
                messages = built if await self._counts(impl, snapshot, "messages") else messages
        return messages

    async def _counts(self, impl: Impl, snapshot: Snapshot, field: str) -> bool:
        """Whether a change is to be made. An observed plugin's is only recorded."""
        if impl.observed:
            await self._decide(snapshot, (impl, "continue", None, (field,), None))
        return not impl.observed

    async def _decide(self, snapshot: Snapshot, entry: Entry) -> None:
        if (told := self._report(snapshot, decision_of(entry))) is not None:
            await told

    def _impl(self, plugin: Plugin, step: str, function: Callable[..., Any]) -> Impl:
        impl = plugin.impl(step, function)
        impl.shape = Shape(is_async=is_async(function))
        return self._wrap(impl)

    async def _call(self, impl: Impl, snapshot: Snapshot, read: Callable[[object], Any], *args: object) -> Any:
        try:
            return read(await call_within(impl.timeout, impl.function, *args))
        except BaseException as error:
            if not is_failure(error):
                raise
            failure = impl.blame(error)
        await self._decide(snapshot, (impl, impl.failure_verdict, None, (), failure.problem))
        if not (impl.ignore_errors or impl.observed):
            raise failure
        impl.log(failure)
        return None


def read_rule_text(value: object) -> str:
    """What a rule's function returned, trimmed."""
    if not isinstance(value, str | None):
        raise NonsenseError(f"returned a {type(value).__name__}. Return a string, or None for no rule.")
    return (value or "").strip()


def _read_unless(given: tuple[Message, ...], value: object) -> tuple[Message, ...]:
    """A builder that hands back what it was given costs nothing more, however long the history is."""
    return given if value is given else read_built(value)


def read_built(value: object) -> tuple[Message, ...]:
    """What a message builder returned."""
    try:
        return read_messages(value)
    except WireError as error:
        raise NonsenseError(f"must return the list of messages, changed or not: {error}") from None
