"""One dispatch of `before_tool`. Every subject but agent-hooks calls the very same hookimpls."""

from collections.abc import Iterator, Sequence
from functools import partial

import anyio

from ..checking import count_calls, expect
from ..measuring import Case
from ..peers import AGENT_HOOKS, APLUGGY, PLUGGY
from ..suite import BACKENDS, US, US_ON_ASYNCIO, Benchmark, Run
from ..targets import Target, speedup
from .plugins import Appending, AppendingDict, Async, Plain, Plugin, Rewriting, Skipping, Suspending, Wrapper
from .timers import Timer, time_agent_hooks, time_apluggy, time_bare, time_gate, time_ours, time_pluggy

BARE = "bare loop"
GATE = f"{US} (run.call, with schema check, execution and after_tool)"
PLAIN = {count: f"Dispatch, {count} plain hookimpl{'s' * (count > 1)}" for count in (1, 10, 100)}
ASYNC = "Dispatch, 10 async hookimpls"
SUSPENDING = "Dispatch, 10 async hookimpls that suspend"
SKIPPING = "Dispatch, 9 plain hookimpls and then a Skip"
APPENDING = "Dispatch, 10 hookimpls that append context"
APPENDING_DICTS = "Dispatch, 10 hookimpls that append context with dicts"
REWRITING = "Dispatch, 10 hookimpls that rewrite the input"
WRAPPED = "Dispatch, 5 wrappers around 5 hookimpls"

MOST_CALLS = {GATE: 500, AGENT_HOOKS.name: 100}
"""Subjects that do far more for each call make fewer of them."""


def _cases(run: Run) -> Iterator[Case]:
    plain: dict[str, Timer] = {US: time_ours, PLUGGY.name: time_pluggy}
    awaited: dict[str, Timer] = dict.fromkeys(BACKENDS, time_ours)
    enforcing: dict[str, Timer] = {GATE: time_gate}
    if run.has(APLUGGY):
        awaited[APLUGGY.name] = time_apluggy
    if run.has(AGENT_HOOKS):
        enforcing[AGENT_HOOKS.name] = time_agent_hooks

    def compare(work: str, kinds: Sequence[type[Plugin]], timers: dict[str, Timer], calls: int) -> Iterator[Case]:
        plugins = [kind(f"plugin-{index}") for index, kind in enumerate(kinds)]
        for subject, timer in timers.items():
            hooks = [getattr(kind, "intercept" if subject == AGENT_HOOKS.name else "before_tool") for kind in kinds]
            backend = "trio" if subject == GATE else BACKENDS.get(subject, "asyncio")
            sample = partial(anyio.run, timer, plugins, backend=backend)
            expect(f"{work}, {subject}: hook calls", count_calls(hooks, partial(sample, 2)), 2 * len(plugins))
            yield Case(work, subject, partial(sample, run.size(MOST_CALLS.get(subject, calls), tiny=10)))

    for count, work in PLAIN.items():
        timers = plain | {BARE: time_bare} | (enforcing if count == 10 else {})
        yield from compare(work, [Plain] * count, timers, calls=400_000 // (count + 5))
    yield from compare(ASYNC, [Async] * 10, awaited, calls=2_000)
    yield from compare(SUSPENDING, [Suspending] * 10, awaited, calls=300)
    yield from compare(SKIPPING, [Plain] * 9 + [Skipping], plain, calls=5_000)
    yield from compare(APPENDING, [Appending] * 10, plain | enforcing, calls=2_000)
    yield from compare(APPENDING_DICTS, [AppendingDict] * 10, plain, calls=2_000)
    # pluggy cannot pass one hook's rewrite to the next.
    yield from compare(REWRITING, [Rewriting] * 10, {US: time_ours} | enforcing, calls=1_000)
    yield from compare(WRAPPED, [Wrapper] * 5 + [Plain] * 5, plain, calls=5_000)


def _against_agent_hooks(work: str) -> list[Target]:
    title = f"{work}: speed of a whole run.call against {AGENT_HOOKS.name}' dispatch"
    return [speedup(work, US, AGENT_HOOKS.name), Target(title, [(work, AGENT_HOOKS.name)], (work, GATE))]


BENCHMARK = Benchmark(
    _cases,
    [
        speedup(PLAIN[1], US, PLUGGY.name, at_least=3),
        speedup(PLAIN[10], US, PLUGGY.name, at_least=9),
        Target(f"{PLAIN[10]}: cost against a bare loop", [(PLAIN[10], US)], (PLAIN[10], BARE), "at most"),
        speedup(PLAIN[100], US, PLUGGY.name, at_least=6),
        # apluggy needs asyncio, so that is where the two are compared.
        speedup(ASYNC, US_ON_ASYNCIO, APLUGGY.name, at_least=3),
        speedup(SUSPENDING, US_ON_ASYNCIO, APLUGGY.name),
        speedup(SKIPPING, US, PLUGGY.name, at_least=1.5),
        speedup(APPENDING, US, PLUGGY.name, at_least=0.7),
        speedup(APPENDING_DICTS, US, PLUGGY.name, at_least=0.7),
        speedup(WRAPPED, US, PLUGGY.name, at_least=1),
        *_against_agent_hooks(PLAIN[10]),
        *_against_agent_hooks(APPENDING),
        *_against_agent_hooks(REWRITING),
    ],
)
