"""Many sessions at once, each with ten plugins and a run of five iterations."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import trio

from cline_hooks import ClineCore, Session, SessionConfig, create_tool

from .agents import PLUGINS, PROMPT, ours
from .checking import count_calls, expect
from .measuring import Case
from .suite import US, Benchmark, Run
from .targets import Target, growth

ITERATIONS = 5
FEW, MANY = 1_000, 10_000
LINEAR = 1.3
"""Growth counts as linear if a session among many costs at most this many times one among few."""
TIME, PEAK, KEPT, ALIVE = (
    {count: f"{what}, {count:,} at once" for count in (FEW, MANY)}
    for what in ("Session time", "Session peak memory", "Session memory kept after close", "Objects alive after close")
)


class _Memory(NamedTuple):
    peak: float
    kept: float
    alive: int


@create_tool
async def echo(text: str) -> str:
    """Return the text, once the other sessions have had a turn."""
    await trio.lowlevel.checkpoint()
    return text


def _configs(count: int) -> list[SessionConfig]:
    return [ours.configure(ITERATIONS, echo) for _ in range(count)]


async def _serve(host: ClineCore, configs: list[SessionConfig]) -> None:
    """Start every session, run them all at once, and close them."""

    async def converse(session: Session) -> None:
        ours.check(await session.run(PROMPT), ITERATIONS)

    sessions = [await host.start(config) for config in configs]
    async with trio.open_nursery() as nursery:
        for session in sessions:
            nursery.start_soon(converse, session)
    for session in sessions:
        await session.close()


async def _time_session(count: int) -> float:
    configs = _configs(count)
    async with ClineCore() as host:
        start = time.process_time()
        await _serve(host, configs)
        return (time.process_time() - start) / count


async def _trace_memory(count: int) -> _Memory:
    """Look while the host is still open, since a server's host never closes."""
    async with ClineCore() as host:
        await _serve(host, _configs(1))  # Fill the caches that sessions share.
        before = await _count_our_objects()
        tracemalloc.start()
        try:
            await _serve(host, _configs(count))
            alive = await _count_our_objects() - before
            kept, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    return _Memory(peak / count, kept / count, alive)


async def _count_our_objects() -> int:
    """Count instances of the library's classes and plugins. Bytes alone would include tables that grew and emptied."""
    await trio.lowlevel.checkpoint()  # trio holds its last batch of tasks until the next.
    gc.collect()
    return sum(str(type(item).__module__).startswith(("cline_hooks", ours.__name__)) for item in gc.get_objects())


def _memory_cases(full: int, trace: Callable[[], _Memory]) -> Iterator[Case]:
    memory = cache(trace)  # One slow pass gives all three figures.
    yield Case(PEAK[full], US, lambda: memory().peak, "bytes", once=True)
    yield Case(KEPT[full], US, lambda: memory().kept, "bytes", once=True)
    yield Case(ALIVE[full], US, lambda: memory().alive, "objects", once=True)


def _cases(run: Run) -> Iterator[Case]:
    calls = count_calls([*ours.MODEL_HOOKS, *ours.TOOL_HOOKS], partial(trio.run, _time_session, 2))
    each = ITERATIONS * len(ours.MODEL_HOOKS) + (ITERATIONS - 1) * len(ours.TOOL_HOOKS)
    expect("Hook calls in two sessions", calls, 2 * PLUGINS * each)
    for full in (FEW, MANY):
        count = run.size(full, tiny=full // 500)
        yield Case(TIME[full], US, partial(trio.run, _time_session, count))
        yield from _memory_cases(full, partial(trio.run, _trace_memory, count))


BENCHMARK = Benchmark(
    _cases,
    [
        Target(PEAK[FEW], [(PEAK[FEW], US)], relation="under", bound=100_000),
        growth(TIME[MANY], TIME[FEW], US, at_most=LINEAR),
        growth(PEAK[MANY], PEAK[FEW], US, at_most=LINEAR),
        Target(ALIVE[MANY], [(ALIVE[MANY], US)], relation="at most", bound=0),
    ],
)
