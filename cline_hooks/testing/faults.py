"""From an order that goes wrong to an error that says why, with the fewest plugins, and how to fix it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from ..data.errors import ConfigError
from ..providers.scripted import NO_OUTPUT, Turn
from .invariants import Invariant
from .mends import guard_mends, holds_for, order_mends
from .order_reports import OrderError, OrderReport, count
from .orders import Order
from .outcomes import Difference, outcome_of
from .proof import Proof
from .search import shrink


def explain_difference(proof: Proof, first: Order, odd: Order, report: OrderReport) -> OrderError:
    """For two orders whose outcomes differ."""
    search = proof.search

    def difference(a: Order, b: Order) -> Difference | None:
        ours, theirs = (proof.observe(search.trial(order, proof.script)) for order in (a, b))
        return ours.first_difference(theirs)  # type: ignore[no-any-return]

    found = proof.value(first).first_difference(proof.value(odd))
    if drift := proof.value(first).first_difference(proof.observe(search.trial(first, proof.script))):
        raise ConfigError(
            f"Two runs in the same order differ in {drift.what}:\n  {drift.shown()[0]}\n  {drift.shown()[1]}\n"
            "Keep time, chance and shared state out of the outcome, or use check_invariant."
        )
    pair = shrink(first, odd, lambda a, b: _fault(difference(a, b)) == found.fault)
    mends = list(guard_mends(proof, pair[0], [proof.observe(search.trial(order, proof.script)) for order in pair]))
    mends += [*order_mends(proof, first, 1), *order_mends(proof, odd, 2)]
    names = [search.names(order) for order in pair]
    lines = [
        f"Load order changes the outcome. It takes {_listed(names[0])}.",
        *(f"  Order {number}: {', '.join(order)}" for number, order in enumerate(names, 1)),
        *_shown(difference(*pair) or found),
        *(f"To always get order {mend.keeps}'s outcome, set {mend}." for mend in mends),
        *_why_no_guard(proof, pair[0]),
    ]
    return OrderError(lines, names, mends, report)


def explain_breach(
    proof: Proof, invariant: Invariant, bad: Order, report: OrderReport, others: Sequence[list[Turn]]
) -> OrderError:
    """For an order in which an invariant fails. A fix must hold for the `others` too, which are further scripts."""
    search, script = proof.search, proof.script
    breach = invariant.breach(search.trial(bad, script))

    def fault(good: Order, bad: Order) -> object:
        trials = search.trial(good, script), search.trial(bad, script)
        return *map(invariant.breach, trials), _fault(outcome_of(trials[0]).first_difference(outcome_of(trials[1])))

    if (good := proof.find(bool)) is None:
        shown, suspects, mends = [search.names(bad)], bad, list(guard_mends(proof, bad, [True]))
        lines = [f"The invariant fails in every order that was tried, such as: {', '.join(shown[0]) or 'no plugins'}."]
    else:
        original = fault(good, bad)
        suspects, fewer = shrink(good, bad, lambda a, b: fault(a, b) == original)
        shown = [search.names(suspects), search.names(fewer)]
        mends = [*guard_mends(proof, suspects, [True]), *order_mends(proof, good, 1)]
        holding, failing = search.trial(suspects, script), search.trial(fewer, script)
        breach = invariant.breach(failing) or breach
        lines = [
            f"The invariant depends on load order. It takes {_listed(shown[0])}.",
            f"  Order 1, where it holds: {', '.join(shown[0])}\n  Order 2, where it fails: {', '.join(shown[1])}",
            *_shown(outcome_of(holding).first_difference(outcome_of(failing))),
        ]
    mends = [mend for mend in mends if all(holds_for(mend, proof, other) for other in others)]
    lines += [
        f"The failure: {breach.message if breach else 'It did not recur.'}",
        "The model's calls:",
        *_calls(script),
    ]
    lines += [f"To fix it, set {mend}." for mend in mends] or ["No after=[...] or guard=True fixes it."]
    return OrderError([*lines, *_why_no_guard(proof, suspects)], shown, mends, report)


def _fault(difference: Difference | None) -> object:
    return difference and difference.fault


def _shown(difference: Difference | None) -> Iterator[str]:
    if difference is not None:
        yield f"The first difference is in {difference.what}:"
        yield from (f"  Order {number}: {text}" for number, text in enumerate(difference.shown(), 1))


def _why_no_guard(proof: Proof, suspects: Order) -> Iterator[str]:
    for index in proof.known.stateful.intersection(suspects):
        plugin = proof.search.plugins[index]
        if plugin.name in proof.search.tally.relied_on and not plugin.guard:
            yield f'guard=True is not offered for "{plugin.name}": it may keep state, and a guard can be asked twice.'


def _calls(turns: list[Turn]) -> Iterator[str]:
    for turn in turns:
        for call in turn.tool_calls:
            output = "" if call.output is NO_OUTPUT else f" -> {json.dumps(call.output)}"
            yield f"  {call.name} {json.dumps(call.input)}{output}"
    if tokens := sum(turn.usage.input_tokens + turn.usage.output_tokens for turn in turns if turn.usage):
        yield f"  ({count(tokens, 'token')} in all)"


def _listed(names: Sequence[str]) -> str:
    return f"{count(len(names), 'plugin')}: {', '.join(names)}"
