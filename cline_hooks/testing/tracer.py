"""Records what each plugin was given and what it did, in a form that compares from one trial to the next."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from .._util.callables import call
from ..data.events import EVENT_TYPES
from ..data.messages import Message
from ..data.runs import Decision, RunResult, Snapshot
from ..hooks.answers import Answer, NonsenseError, read_answer
from ..hooks.impls import Impl, Shape
from ..hooks.kinds import CHAINS
from ..hooks.monitor import Instrument
from ..hooks.specs import PARAMETERS
from ..providers.model import ModelRequest
from ..tools.tool import Tool
from .harness import AsyncHarness
from .outcomes import message_text, request_columns
from .reach import fingerprint

BUILDER = "message builder"
_CLOCKS = ("started_at", "ended_at", "duration_ms")

Arguments = tuple[int, ...]
"""A number for each value. The last stands for what else the answer may depend on, such as a wrapped answer."""


class Tier(NamedTuple):
    """The callables of a hook among which load order decides, as those with `tryfirst` are. It may run backwards."""

    hook: str
    rank: tuple[bool, ...]
    is_reversed: bool = False
    is_unwinding: bool = False
    """It holds the second halves of wrappers."""


class Spot(NamedTuple):
    """One callable of one plugin, and the places of the arguments that it takes."""

    plugin: int
    tier: Tier
    number: int
    takes: tuple[int, ...]

    def question(self, state: int, arguments: Arguments) -> Hashable:
        """All that its answer can depend on."""
        return self, state, tuple([arguments[place] for place in self.takes])


class Effect(NamedTuple):
    """What a call did. Unless it `steers`, it at most added context, and so changed nothing for the next plugin."""

    said: Hashable = None
    steers: bool = False
    ends_chain: bool = False


@attrs.define(eq=False)
class Call:
    """One call of a spot."""

    spot: Spot
    arguments: Arguments
    question: Hashable
    answer: object = None
    has_failed: bool = False
    has_changed_state: bool = False
    effect: Effect = attrs.Factory(Effect)


@attrs.define(eq=False)
class Round:
    """One pass along a tier's `spots`. One that `is_nested` tells observers of a decision, in the middle of another."""

    tier: Tier
    spots: Sequence[Spot]
    is_nested: bool
    calls: list[Call] = attrs.Factory(list)


@attrs.define
class Knowledge:
    """What the trials of one script have shown. A plugin's state is a number, which is 0 after its `setup`."""

    effects: dict[Hashable, Effect] = attrs.Factory(dict)
    next_states: dict[Hashable, int] = attrs.Factory(dict)
    next_arguments: dict[Hashable, Arguments] = attrs.Factory(dict)
    """What the next plugin gets after a call that steers, by that call's tier, arguments and effect."""
    stateful: set[int] = attrs.Factory(set)
    doubt: str | None = None
    """Why the trials cannot stand for other orders, if they cannot."""
    _numbers: dict[Hashable, int] = attrs.Factory(dict)

    def number(self, value: Hashable) -> int:
        """The same number, above 0, for equal values."""
        return self._numbers.setdefault(value, len(self._numbers) + 1)


class Tracer(Instrument):
    """Watches one trial. `places` numbers the plugins that can move. The state of the `hidden` is elsewhere."""

    _harness: AsyncHarness | None = None

    def __init__(
        self, knowledge: Knowledge, places: Mapping[str, int], hidden: frozenset[int], runs_tools: bool
    ) -> None:
        self.rounds: list[Round] = []
        self.spots: dict[Tier, list[Spot]] = collections.defaultdict(list)
        self.tangled: set[str] = set()
        """The hooks whose calls did not come in whole rounds."""
        self.steers_at_setup = False
        self._known, self._places, self._hidden, self._runs_tools = knowledge, places, hidden, runs_tools
        self._names = {place: name for name, place in places.items()}
        self._taken: dict[str, set[int]] = collections.defaultdict(set)
        self._open: dict[Tier, Round] = {}
        self._states: dict[int, int] = collections.defaultdict(int)
        self._numbers: dict[int, tuple[object, int]] = {}
        self._pending: list[tuple[Call, int, tuple[str, ...]]] = []

    def attach(self, harness: AsyncHarness) -> None:
        """Learn of the session, once its plugins are set up."""
        self._harness, self._plugins = harness, harness.plugins
        self.steers_at_setup = len(harness.steered) > 1

    def wrap(self, impl: Impl) -> Impl:
        """A stand-in that takes every argument, and notes each call."""
        if self._harness is not None:
            self._known.doubt = "a plugin started a sub-agent"
        if self._harness is not None or impl.plugin not in self._places:
            return impl
        is_builder = impl.hook.startswith(BUILDER)
        hook, shape = BUILDER if is_builder else impl.hook, impl.shape
        names = ("messages",) if is_builder else PARAMETERS.get(hook, ())
        positional = names if is_builder else shape.positional
        wanted = {*positional, *shape.keywords} - {*_CLOCKS}
        takes = tuple(place for place, name in enumerate(names) if name in wanted)
        self._taken[hook].update(takes)
        first, last = (bool(impl.options.get(option)) for option in ("tryfirst", "trylast"))
        self.tangled.update([hook] * (first and last))
        is_apart = impl.guard and hook in ("before_tool", "after_tool", "before_model", BUILDER)
        tier = Tier(hook if names else f"{impl.plugin} {hook}", (is_apart, shape.is_wrapper, first, last), last)
        if impl.events is not None and hook == "on_event":
            tier = tier._replace(rank=(*tier.rank, *(type in impl.events for type in EVENT_TYPES)))

        def add(tier: Tier, at: int | None = None) -> Spot:
            spots, place = self.spots[tier], self._places[impl.plugin]
            spot = Spot(place, tier, sum(each.plugin == place for each in spots), (*takes, len(names)))
            spots.insert(len(spots) if at is None else at, spot)
            return spot

        def start(args: Sequence[object]) -> Any:
            given = dict(zip(names, args, strict=True))
            return impl.function(*(given[name] for name in positional), **{key: given[key] for key in shape.keywords})

        spot = add(tier)
        unwinding = add(tier._replace(is_reversed=not last, is_unwinding=True), 0) if shape.is_wrapper else None
        spy = self._spy(spot, start) if unwinding is None else self._wrapper_spy(spot, unwinding, start)
        new_shape = Shape(names, (), not shape.is_wrapper, shape.is_wrapper)
        return attrs.evolve(impl, function=functools.wraps(impl.function)(spy), shape=new_shape)

    def finish(self) -> None:
        """Work out each call's effect from the decision that followed it, and add that to the knowledge."""
        assert self._harness is not None
        events, known = self._harness.events, self._known
        wrapped = {tier.hook for tier in self.spots if tier.is_unwinding}
        for made, place, steered in self._pending:
            decision = events[place].decision if place < len(events) else None
            is_its = decision is not None and decision.plugin == self._names[made.spot.plugin]
            effect = self._effect(made, decision if is_its else None, made.spot.tier.hook in wrapped)
            made.effect = effect._replace(said=(effect.said, steered), steers=True) if steered else effect
            if known.effects.setdefault(made.question, made.effect) != made.effect:
                known.doubt = f'"{self._names[made.spot.plugin]}" gave two answers to the same arguments'
        for each in self.rounds:
            for made, following in itertools.pairwise(each.calls):
                if made.effect.steers:
                    known.next_arguments[each.tier, made.arguments, made.effect] = following.arguments

    def _spy(self, spot: Spot, start: Callable[[Sequence[object]], Any]) -> Callable[..., Any]:
        async def spy(*args: object) -> object:
            with self._noting(spot, args) as made:
                answer = made.answer = await call(start, args)
                if spot.tier.hook == BUILDER and isinstance(answer, list | tuple) and tuple(answer) == args[0]:
                    made.answer = None
            return answer

        return spy

    def _wrapper_spy(self, spot: Spot, unwinding: Spot, start: Callable[[Sequence[object]], Any]) -> Callable[..., Any]:
        def spy(*args: object) -> Generator[None, Any, Any]:
            with self._noting(spot, args) as made:
                made.has_failed = True
                try:
                    next(inner := start(args))
                except StopIteration:
                    return None
                made.has_failed = False
            try:
                step, given = inner.send, (yield)
            except BaseException as error:
                step, given = inner.throw, error
            with self._noting(unwinding, args, given) as made:
                try:
                    step(given)
                except StopIteration as done:
                    made.answer = None if done.value is given else done.value
                    return done.value
                made.has_failed = True
            return (yield)  # It yielded twice, for which the chain blames it.

        return spy

    @contextlib.contextmanager
    def _noting(self, spot: Spot, args: Sequence[object], given: object = None) -> Iterator[Call]:
        assert self._harness is not None
        known, harness, tier = self._known, self._harness, spot.tier
        # A tool that really runs may change what a plugin finds.
        world = (
            [event.tool_call for event in harness.events if event.type == "tool-started"] if self._runs_tools else ()
        )
        taken, state = self._taken[tier.hook], self._states[spot.plugin]
        numbers = [self._number(value) if place in taken else 0 for place, value in enumerate(args)]
        arguments = (*numbers, self._number([given, world]) if given is not None or world else 0)
        made = Call(spot, arguments, spot.question(state, arguments))
        self._round_for(spot, tier.hook == "on_event" and getattr(args[0], "decision", None) is not None).calls.append(
            made
        )
        is_new, waiting = made.question not in known.next_states, len(harness.steered)
        before = self._fingerprint(spot.plugin) if is_new else None
        try:
            yield made
        except BaseException as error:
            made.has_failed = error is not given
            raise
        finally:
            if is_new:
                after = self._fingerprint(spot.plugin)
                known.next_states[made.question] = state if after == before else known.number(after)
            self._states[spot.plugin] = known.next_states[made.question]
            if self._states[spot.plugin] != state:
                made.has_changed_state = True
                known.stateful.add(spot.plugin)
            self._pending.append((made, len(harness.events), harness.steered[waiting:]))

    def _round_for(self, spot: Spot, is_nested: bool) -> Round:
        spots, current = self.spots[spot.tier], self._open.get(spot.tier)
        if current is not None and spot is not spots[0] and spots[len(current.calls) % len(spots)] is spot:
            return current
        if spot is not spots[0]:
            self.tangled.add(spot.tier.hook)
        self.rounds.append(started := Round(spot.tier, spots, is_nested))
        self._open[spot.tier] = started
        return started

    def _fingerprint(self, plugin: int) -> Hashable:
        return object() if plugin in self._hidden else fingerprint(self._plugins[self._names[plugin]])

    def _effect(self, made: Call, decision: Decision | None, is_wrapped: bool) -> Effect:
        tier, verdict = made.spot.tier, decision.verdict if decision else None
        answer_class = getattr(CHAINS.get(tier.hook), "answer_class", None)
        if decision is not None and not decision.enforced:
            return Effect()
        if verdict == "error":
            return Effect("failed", steers=True, ends_chain=not tier.is_unwinding)
        if made.answer is None or verdict == "error-ignored":
            return Effect()
        if answer_class is None:  # A rule, a builder or an observer.
            return Effect(self._number(made.answer), steers=tier.hook == BUILDER)
        try:
            fields = read_answer(made.answer, answer_class)
        except NonsenseError:
            fields = {}
        notes = (fields.get("append_context", ""), *getattr(made.answer, "contexts", ()))
        said = self._number([fields, notes])
        if decision is None or verdict != "continue" or {*decision.changed} - {"append_context"} or tier.is_unwinding:
            return Effect(said, steers=True, ends_chain=verdict in ("skip", "stop") and not tier.is_unwinding)
        return Effect(said if is_wrapped or any(notes) else None)  # A wrapper can tell an empty answer from none.

    def _number(self, value: object) -> int:
        if (found := self._numbers.get(id(value))) is None:
            found = self._numbers[id(value)] = value, self._known.number(self._essence(value))
        return found[1]

    def _essence(self, value: Any) -> Hashable:
        """What is the same in two trials that count as alike: no ids, no times, and context blocks in any order."""
        match value:
            case Message():
                return message_text(value)
            case Tool():
                return value.name, value.description
            case ModelRequest():
                return self._number(value.messages), *request_columns(value)
            case Snapshot():
                value = attrs.evolve(value, session_id="", agent_id="", run_id="")
            case RunResult():
                value = attrs.evolve(value, decisions=())
            case Answer():
                value = attrs.evolve(value, decisions=(), contexts=tuple(sorted(value.contexts)))
            case Mapping():
                return "mapping", *((str(key), self._number(item)) for key, item in value.items())
            case list() | tuple():
                return "list", *map(self._number, value)
        if attrs.has(type(value)):
            return type(value), *map(self._number, attrs.astuple(value, recurse=False))
        return repr(value)
