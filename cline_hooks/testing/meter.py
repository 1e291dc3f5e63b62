"""Times the plugins of a dry session, and our dispatch around them."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Generator, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import anyio.lowlevel
import attrs

from .._util.log import harmless
from ..data.errors import HookError
from ..data.messages import Message
from ..data.runs import Decision, Snapshot
from ..hooks.chains import Wiring
from ..hooks.codegen import Dispatch, compile_hook
from ..hooks.impls import Impl
from ..hooks.monitor import monitored
from ..hooks.specs import PARAMETERS
from ..registry.reports import logged_failures
from .costs import STARTUP_STEPS, Cost
from .harness import AsyncHarness
from .workloads import Workload

SECONDS_PER_HOOK = 1.0
_LONG_HISTORY = 1000
_GLANCE = 45, 0.25


class Meter:
    """Give `monitor` to a harness, then `measure` that harness."""

    def __init__(self) -> None:
        self._calls: list[tuple[str, str, float]] = []
        self._decoys: list[Impl] = []
        self._monitor_costs: dict[tuple[str, str], float] = {}
        self._failures: list[HookError] = []

    def monitor(self, plugin: str, hook: str, seconds: float) -> None:
        """Note one call, and no more: this runs inside the dispatch that is being timed."""
        self._calls.append((plugin, hook, seconds))

    async def measure(self, harness: AsyncHarness, workload: Workload, repeat: int) -> list[Cost]:
        """What starting cost, then each hook, rule and builder, called up to `repeat` times."""
        rows = list(self._startup(harness))
        impls = harness.session.gate.manager.hook.impls
        self._decoys = [self._monitored(_idle(impl)) for chain in impls.values() for impl in chain]
        # One list for all hooks: an observer may first fail on another hook's decision, and repeats go unlogged.
        with logged_failures() as self._failures:
            wanted = await self._measure_all(harness, workload, repeat, SECONDS_PER_HOOK)
            # A brief look at another length of history shows what grows.
            longest = workload.size if workload.size >= _LONG_HISTORY // 10 else _LONG_HISTORY
            found = {workload.size: wanted}
            for size in {1, longest} - {workload.size}:
                found[size] = await self._measure_all(harness, attrs.evolve(workload, size=size), *_GLANCE)
        short, long = found[1], found[longest]
        return rows + [
            row.with_growth(short.get(key), long.get(key), longest) if row.kind == "plugin" else row
            for key, row in wanted.items()
        ]

    def _startup(self, harness: AsyncHarness) -> Iterator[Cost]:
        for step in STARTUP_STEPS:
            for plugin, timed_step, seconds in self._calls:
                if timed_step == step and plugin in harness.plugins:
                    yield Cost(step, plugin=plugin).timed([seconds])
        for failure in harness.session.failures:
            yield Cost("setup", plugin=failure.name, note=f"failed to start: {failure.error.problem}", failed=True)

    async def _measure_all(
        self, harness: AsyncHarness, load: Workload, repeat: int, seconds: float
    ) -> dict[object, Cost]:
        messages, rows = load.messages(), []
        for hook, chain in harness.session.gate.manager.hook.impls.items():
            if chain:
                arguments = [harness.arguments(hook, messages=messages, **given) for given in load.given(hook)]
                rows += await self._measure_hook(harness, hook, chain, arguments, _turns(repeat, seconds))
                await anyio.lowlevel.checkpoint()
        rows += await self._measure_shapers(harness, messages, _turns(repeat, seconds))
        return {row.key: row for row in rows}

    async def _measure_shapers(
        self, harness: AsyncHarness, messages: Sequence[Message], turns: Iterator[int]
    ) -> list[Cost]:
        """The rules that are functions, and the message builders."""
        gate, samples = harness.session.gate, collections.defaultdict(list)
        snapshot, tools = harness.arguments("before_run", messages=messages)["snapshot"], [t.name for t in gate.tools]
        try:
            for _ in turns:
                self._calls.clear()
                await gate.manager.render_rules(snapshot, tools)
                await gate.manager.build_messages(snapshot, messages)
                for plugin, step, seconds in self._calls:
                    samples[plugin, step].append(seconds)
        except HookError as failure:
            self._failures.append(failure)
        texts = {f'rule "{rule.id}"' for rule in gate.rules if not callable(rule.content)}
        problems = {(each.plugin, each.hook or ""): each.problem for each in self._failures}
        return [
            Cost(step, plugin=plugin, note=f"failed: {problems[plugin, step]}", failed=True)
            if (plugin, step) in problems
            else Cost(step, plugin=plugin).timed(samples[plugin, step][1:] or samples[plugin, step])
            for plugin, step in {**samples, **problems}
            if step not in PARAMETERS and step not in texts
        ]

    async def _measure_hook(
        self,
        harness: AsyncHarness,
        hook: str,
        chain: Sequence[Impl],
        calls: Sequence[Mapping[str, Any]],
        turns: Iterator[int],
    ) -> list[Cost]:
        dispatch = getattr(harness.session.gate.manager.hook, hook)
        idle_dispatch = compile_hook(hook, [_idle(impl) for impl in chain], Wiring(_no_report))
        rounds: list[_Round] = []
        ended_by = ""
        try:
            for turn in turns:
                arguments = calls[turn % len(calls)]
                await self._calibrate()  # Every round, because a machine's speed drifts.
                self._calls.clear()
                harness.events.clear()
                _, floor = await _timed(idle_dispatch, arguments)
                answer, elapsed = await _timed(dispatch, arguments)
                rounds.append(self._split(hook, elapsed, floor if answer is None else 0.0))
                if answer is not None and answer.decided_by:
                    ended_by = f'"{answer.decided_by}" {"stopped the run" if answer.stop else "skipped the call"}'
        except HookError as failure:
            self._failures.append(failure)
            ended_by = f'"{failure.plugin}" failed'
        # The first round warms caches, and counts only if there was no time for another.
        return list(_summarize(hook, chain, rounds[1:] or rounds, self._failures, ended_by))

    def _split(self, hook: str, elapsed: float, floor: float) -> _Round:
        """Share out one dispatch. It includes the observers that were told of its decisions.

        When nobody answers, our share is too small to find by subtraction. `floor` is that case, timed unmonitored.
        """
        plugins: dict[str, float] = collections.defaultdict(float)
        theirs = monitoring = 0.0
        for plugin, called, seconds in self._calls:
            theirs += seconds
            monitoring += self._monitor_costs[plugin, called]
            if called == hook:
                plugins[plugin] += seconds
        ours = max(floor, elapsed - theirs - monitoring)
        return _Round(plugins, whole=theirs + ours, ours=ours)

    def _monitored(self, impl: Impl) -> Impl:
        """`impl`, monitored as a session would do it."""
        return attrs.evolve(impl, function=monitored(impl, harmless(self.monitor, "The monitor")))

    async def _calibrate(self) -> None:
        """Find what monitoring adds to each call, beyond the time that it reports."""
        for decoy in self._decoys:
            before, started = perf_counter(), perf_counter()
            call = decoy.function()
            if decoy.shape.is_wrapper:
                list(call)
            elif decoy.shape.is_async:
                await call
            elapsed, clock = perf_counter() - started, started - before
            plugin, hook, reported = self._calls.pop()
            self._monitor_costs[plugin, hook] = elapsed - reported - clock


class _Round(NamedTuple):
    """The seconds of one dispatch."""

    plugins: Mapping[str, float]
    whole: float
    ours: float


def _turns(repeat: int, seconds: float) -> Iterator[int]:
    """One to warm up, and `repeat` more while there is time."""
    deadline = perf_counter() + seconds
    yield from itertools.takewhile(lambda turn: not turn or perf_counter() < deadline, range(repeat + 1))


def _summarize(
    hook: str, chain: Sequence[Impl], rounds: Sequence[_Round], failures: Sequence[HookError], ended_by: str
) -> Iterator[Cost]:
    problems = {failure.plugin: failure.problem for failure in failures if failure.hook == hook}
    for plugin in dict.fromkeys(impl.plugin for impl in chain):
        samples = [each.plugins[plugin] for each in rounds if plugin in each.plugins]
        if plugin in problems:
            yield Cost(hook, plugin=plugin, note=f"failed: {problems[plugin]}", failed=True)
        elif not samples:
            yield Cost(hook, plugin=plugin, note=f"{'not reached' if rounds else 'not measured'}: {ended_by}")
        else:
            note = f"reached in only some dispatches: {ended_by}" if len(samples) < len(rounds) else ""
            yield Cost(hook, plugin=plugin, note=note).timed(samples)
    # With a failure in them, these would time our handling of it.
    if not problems:
        yield Cost(hook, "dispatch").timed([each.whole for each in rounds])
        yield Cost(hook, "overhead").timed([each.ours for each in rounds])


def _idle(impl: Impl) -> Impl:
    """A hookimpl of the same kind that takes nothing and does nothing."""

    def plain() -> None:
        pass

    async def awaited() -> None:
        pass

    def wrapper() -> Generator[None, Any, None]:
        yield

    shape = impl.shape._replace(positional=(), keywords=())
    function = wrapper if shape.is_wrapper else awaited if shape.is_async else plain
    return attrs.evolve(impl, function=function, shape=shape)


async def _no_report(snapshot: Snapshot, decision: Decision) -> None:
    """Idle hooks make no decisions."""


async def _timed(dispatch: Dispatch, arguments: Mapping[str, Any]) -> tuple[Any, float]:
    started = perf_counter()
    answer = await dispatch(**arguments)
    return answer, perf_counter() - started
