"""The two ordering properties: an outcome that is the same in every order, and an invariant that holds in all."""

from __future__ import annotations

import copy
import inspect
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from ..data.errors import ClineHooksError, ConfigError
from ..providers.scripted import NO_OUTPUT, Script, Turn
from .mends import Mend, Mender
from .orders import Order
from .outcomes import Outcome, outcome_of
from .search import Search, open_search, shrink
from .trials import Trial, closed_script

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


@attrs.frozen
class OrderReport:
    """What a search covered. `plugins` are those with hooks or builders; `first` is a trial in the given order."""

    plugins: tuple[str, ...]
    orders: int
    exhaustive: bool
    scripts: int = 1
    first: Trial | None = attrs.field(default=None, repr=False)

    def __str__(self) -> str:
        how = "exhaustive: all" if self.exhaustive else "sampled:"
        counts = f"{_count(self.orders, 'allowed order')} of {_count(len(self.plugins), 'plugin')}"
        return f"The search was {how} {counts}{f', with {self.scripts} scripts' if self.scripts > 1 else ''}."


class OrderError(ClineHooksError, AssertionError):
    """An ordering property does not hold.

    `orders` are the two that disagree, shrunk to the fewest plugins, or one if no order helps. Each of `mends` has
    been tried on those plugins.
    """

    def __init__(
        self, lines: Iterable[str], orders: Sequence[tuple[str, ...]], mends: Sequence[Mend], report: OrderReport
    ) -> None:
        super().__init__("\n".join([*lines, str(report)]))
        self.orders = tuple(orders)
        self.mends = tuple(mends)
        self.report = report

    @property
    def plugins(self) -> frozenset[str]:
        """The plugins that it takes to show the fault."""
        return frozenset(self.orders[0])


def check_order(
    plugins: Iterable[Any],
    script: Script,
    *,
    project: Callable[[Trial], Any] | None = None,
    samples: int = 300,
    seed: int = 0,
    **settings: Any,
) -> OrderReport:
    """Raise `OrderError` unless `script` has the same outcome in every load order that the manifests allow.

    The outcome is the status, the calls executed with their inputs, the results and context blocks that the model saw
    (the blocks in any order), and `project(trial)`. Up to 720 orders, so for any six plugins, all are tried; beyond
    that, `samples` of them. `plugins` are classes, factories or paths. `settings` are `Harness`'s. No tool is
    executed unless you pass `dry_run=False`; a call's `"output"` stands in.
    """
    __tracebackhide__ = True
    turns = closed_script(script)

    def observe(trial: Trial) -> Outcome:
        # A copy, in case plugins share the list that they log to.
        return outcome_of(trial, copy.deepcopy(project(trial)) if project else None)

    with open_search(plugins, settings) as search:

        def outcome(order: Order) -> Outcome:
            return observe(search.trial(order, turns))

        orders, exhaustive = search.constraints.to_try(search.movable, samples, seed)
        expected = observe(trial := search.trial(orders[0], turns))
        report = OrderReport(search.names(search.movable), len(orders), exhaustive, first=trial)
        odd = next((order for order in orders[1:] if outcome(order) != expected), None)
        if odd is None:
            return report
        if (again := outcome(orders[0])) != expected:
            what, a, b = expected.first_difference(again)
            raise ConfigError(
                f"Two runs in the same order differ in {what}:\n  {a}\n  {b}\n"
                "Keep time, chance and shared state out of the outcome, or use check_invariant."
            )

        pair = shrink(orders[0], odd, lambda a, b: outcome(a) != outcome(b))
        values = [outcome(order) for order in pair]
        mender = Mender(search, turns, pair[0], observe)
        mends = list(mender.guards(values))
        for number, (order, value) in enumerate(zip(pair, values, strict=True), 1):
            mends += mender.constraints(order, value, number)
    what, a, b = values[0].first_difference(values[1])
    names = [search.names(order) for order in pair]
    lines = [
        f"Load order changes the outcome. It takes {_listed(names[0])}.",
        *(f"  Order {number}: {', '.join(order)}" for number, order in enumerate(names, 1)),
        f"The first difference is in {what}:\n  Order 1: {a}\n  Order 2: {b}",
        *(f"To always get order {mend.keeps}'s outcome, set {mend}." for mend in mends),
    ]
    raise OrderError(lines, names, mends, report)


def check_invariant(
    plugins: Iterable[Any],
    invariant: Callable[[Trial], Any],
    script: Script | SearchStrategy[Any] | None = None,
    *,
    phrases: Iterable[str] = (),
    examples: int = 30,
    samples: int = 100,
    seed: int = 0,
    **settings: Any,
) -> OrderReport:
    """Raise `OrderError` unless `invariant(trial)` holds in every allowed order. It may assert, or return a bool.

    `script` is one script, or a strategy for them. By default Hypothesis draws `examples` scripts that call the
    plugins' tools and the workspace tools. Their inputs and outputs often hold one of `phrases`, or else of the
    strings in the invariant's own code. The other arguments are `check_order`'s.
    """
    __tracebackhide__ = True

    def breach(trial: Trial) -> str | None:
        try:
            verdict = invariant(trial)
        except AssertionError as error:
            return str(error).strip().partition("\n")[0] or "An assertion failed."
        if inspect.iscoroutine(verdict):
            verdict.close()
            raise ConfigError("An invariant must be a plain function: the trial is over by the time that it is called.")
        return None if verdict is None or verdict else f"It returned {verdict!r}."

    with open_search(plugins, settings) as search:
        orders, exhaustive = search.constraints.to_try(search.movable, samples, seed)
        broken: list[Order] = []
        tried = 0

        def breaks(turns: list[Turn]) -> bool:
            nonlocal tried
            # Once an order has failed, Hypothesis is shrinking the script, and that order is enough.
            if broken:
                return breach(search.trial(broken[0], turns)) is not None
            tried += 1
            broken.extend(next(([o] for o in orders if breach(search.trial(o, turns)) is not None), []))
            return bool(broken)

        if isinstance(script, Iterable | os.PathLike):
            breaks(turns := closed_script(script))
        else:
            from .counterexamples import find_script, strings_in  # Needs the extra.

            wanted = [phrases] if isinstance(phrases, str) else list(phrases)
            turns = find_script(search, script, wanted or list(strings_in(invariant)), breaks, examples, seed)
        report = OrderReport(search.names(search.movable), len(orders), exhaustive, tried)
        if not broken:
            return report
        error = _explain_breach(search, turns, orders, broken[0], breach, report)
    raise error


def _explain_breach(
    search: Search,
    turns: list[Turn],
    orders: list[Order],
    bad: Order,
    breach: Callable[[Trial], str | None],
    report: OrderReport,
) -> OrderError:
    def holds(trial: Trial) -> bool:
        return breach(trial) is None

    good = next((order for order in orders if holds(search.trial(order, turns))), None)
    if good is None:
        shown = [search.names(bad)]
        mends = list(Mender(search, turns, bad, holds).guards([True]))
        lines = [f"The invariant fails in every order that was tried, such as: {', '.join(shown[0]) or 'no plugins'}."]
    else:
        good, bad = shrink(good, bad, lambda a, b: holds(search.trial(a, turns)) and not holds(search.trial(b, turns)))
        shown = [search.names(good), search.names(bad)]
        mender = Mender(search, turns, good, holds)
        mends = [*mender.guards([True]), *mender.constraints(good, True, 1)]
        lines = [
            f"The invariant depends on load order. It takes {_listed(shown[0])}.",
            f"  Order 1, where it holds: {', '.join(shown[0])}\n  Order 2, where it fails: {', '.join(shown[1])}",
        ]
        ours, theirs = (outcome_of(search.trial(order, turns)) for order in (good, bad))
        if ours != theirs:
            what, a, b = ours.first_difference(theirs)
            lines.append(f"The first difference is in {what}:\n  Order 1: {a}\n  Order 2: {b}")
    lines += [f"The failure: {breach(search.trial(bad, turns))}", "The model's calls:", *_calls_in(turns)]
    lines += [f"To mend it, set {mend}." for mend in mends] or ["No after=[...] or guard=True mends it."]
    return OrderError(lines, shown, mends, report)


def _calls_in(turns: list[Turn]) -> Iterator[str]:
    for call in (call for turn in turns for call in turn.tool_calls):
        output = "" if call.output is NO_OUTPUT else f" -> {json.dumps(call.output)}"
        yield f"  {call.name} {json.dumps(call.input)}{output}"


def _listed(names: Sequence[str]) -> str:
    return f"{_count(len(names), 'plugin')}: {', '.join(names)}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
