"""The two ordering properties: an outcome that is the same in every order, and an invariant that holds in all."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from ..data.messages import Message
from ..providers.scripted import Script, Turn
from .faults import explain_breach, explain_difference
from .harness import PROMPT
from .invariants import Breach, Invariant
from .order_reports import OrderReport, VacuousCheckWarning
from .orders import Order
from .outcomes import Outcome, outcome_of
from .proof import Proof
from .search import Effort, Search, open_search
from .trials import Trial, closed_script

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

BUDGET = 2000
_TO_SILENCE = "If you meant this, silence cline_hooks.testing.VacuousCheckWarning with a warnings filter."


def check_order(
    plugins: Iterable[Any],
    script: Script,
    *,
    project: Callable[[Trial], Any] | None = None,
    samples: int = 300,
    seed: int = 0,
    prompt: str | Message = PROMPT,
    budget: int = BUDGET,
    on_trial: Callable[[], object] | None = None,
    **settings: Any,
) -> OrderReport:
    """Raise `OrderError` unless `script` has the same outcome in every load order that the manifests allow.

    The outcome is the status, all that the model and the tools got, and `project(trial)`. Context blocks, rules and
    tools may come in any order. A few trials stand for all the orders; if it would take more than `budget` of them,
    `samples` random orders follow, and the report says so. `on_trial()` is called before each trial.

    `plugins` are classes, factories or paths. `settings` are `Harness`'s. No tool is executed unless you pass
    `dry_run=False`; a call's `"output"` stands in. A check that could not have failed gives a `VacuousCheckWarning`.
    """
    __tracebackhide__ = True
    firsts: list[Trial] = []
    outcomes: list[Outcome] = []

    def observe(trial: Trial) -> Outcome:
        firsts[:] = firsts or [trial]
        # A copy, in case plugins share the list that they log to.
        outcome = outcome_of(trial, copy.deepcopy(project(trial)) if project else None)
        outcomes[:] = outcomes or [outcome]
        return outcomes[0] if outcome == outcomes[0] else outcome  # Thousands of equal ones need not be kept.

    effort = Effort(budget=budget, samples=samples, seed=seed, on_trial=on_trial)
    with open_search(plugins, effort, prompt, settings) as search:
        proof = Proof(search, closed_script(script), observe, by_outcome=project is None)
        expected = proof.value(given := search.constraints.precedence.arrange(search.movable))
        odd = proof.find(lambda outcome: outcome != expected)
        report = _report(search, [proof], firsts[0])
        if odd is not None:
            raise explain_difference(proof, given, odd, report)
        _warn(_weaknesses(search, [proof.script]))
    return report


def check_invariant(
    plugins: Iterable[Any],
    invariant: Callable[[Trial], Any],
    script: Script | SearchStrategy[Any] | None = None,
    *,
    phrases: Iterable[str] = (),
    examples: int = 30,
    samples: int = 100,
    seed: int = 0,
    prompt: str | Message = PROMPT,
    budget: int = BUDGET,
    on_trial: Callable[[], object] | None = None,
    **settings: Any,
) -> OrderReport:
    """Raise `OrderError` unless `invariant(trial)` holds in every allowed order. It may assert, or return a bool.

    `script` is one script, or a strategy for them. By default, `examples` scripts are generated that call the plugins'
    tools and the workspace tools. Their inputs and outputs hold the `phrases`, or else the strings and patterns in the
    invariant, its helpers and the plugins. The other arguments are `check_order`'s.
    """
    __tracebackhide__ = True
    rule, proofs, firsts = Invariant(invariant), list[Proof](), list[Trial]()
    broken: list[tuple[Order, Breach | None]] = []

    def holds(trial: Trial) -> bool:
        firsts[:] = firsts or [trial]
        return rule.breach(trial) is None

    def breaks(turns: list[Turn]) -> bool:
        # Once an order has failed, the script is being shrunk, and that order is enough.
        if broken:
            return rule.breach(search.trial(broken[0][0], turns)) == broken[0][1]
        proofs.append(proof := Proof(search, turns, holds))
        if (bad := proof.find(lambda has_held: not has_held)) is not None:
            broken.append((bad, rule.breach(search.trial(bad, turns)) or Breach("")))
        elif proof.gap:  # The proof is lost, so the other scripts need not spend the budget on it.
            search.effort = attrs.evolve(search.effort, budget=min(budget, samples))
        proof.forget()
        return bool(broken)

    effort = Effort(budget=budget, samples=samples, seed=seed, on_trial=on_trial)
    with open_search(plugins, effort, prompt, settings) as search:
        if isinstance(script, Iterable | os.PathLike):
            breaks(turns := closed_script(script))
            others: list[list[Turn]] = []
        else:
            from .counterexamples import find_script  # Needs the extra.

            wanted = [phrases] if isinstance(phrases, str) else list(phrases)
            turns, others = find_script(search, script, wanted, invariant, breaks, examples)
        report = _report(search, proofs, firsts[0] if firsts else None)
        if broken:
            raise explain_breach(Proof(search, turns or proofs[-1].script, holds), rule, broken[0][0], report, others)
        scripts = [proof.script for proof in proofs]
        _warn(list(_weaknesses(search, scripts)) or rule.weaknesses(search, scripts))
    return attrs.evolve(report, trials=search.tally.trials)


def _report(search: Search, proofs: Sequence[Proof], first: Trial | None) -> OrderReport:
    tally, total = search.tally, search.constraints.precedence.count(search.movable)
    played = min((proof.orders_played for proof in proofs), default=0)
    is_complete = bool(proofs) and all(proof.is_complete for proof in proofs)
    reason = next((proof.gap for proof in proofs if proof.gap), None)
    method = ("played" if played == total else "proved") if is_complete else "sampled" if reason else "stopped"
    return OrderReport(
        search.names(search.movable),
        (total or played) if is_complete else max((proof.orders_played for proof in proofs), default=0),
        is_complete,
        len(proofs),
        first,
        trials=tally.trials,
        reached=tally.reached,
        ran=tally.ran,
        refused=tally.refused,
        steered=tuple(name for name in search.constraints.names if name in tally.steered),
        method=method,
        reason=reason,
    )


def _weaknesses(search: Search, scripts: Sequence[list[Turn]]) -> Iterator[str]:
    failures = list(search.tally.always_failed())
    for name, problem in failures:
        yield f'Plugin "{name}" failed in every trial that called it: {problem.rstrip(".")}. Fix that first.'
    calls = [call for script in scripts for turn in script for call in turn.tool_calls]
    if calls and not search.tally.reached and not failures:
        yield f"No call of the script reached a hook. {search.tally.unfit or 'The run ends before them.'}"


def _warn(problems: Iterable[str]) -> None:
    for problem in problems:
        warnings.warn(f"This check shows nothing. {problem} {_TO_SILENCE}", VacuousCheckWarning, stacklevel=3)
