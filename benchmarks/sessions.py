"""Many sessions at once, each with ten plugins and a run of five iterations."""

import gc
import sys
import time
import tracemalloc
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import trio

from cline_hooks import ClineCore, Session, SessionConfig, create_tool

from .agents import PLUGINS, PROMPT, TEXT, ours
from .checking import count_calls, expect
from .measuring import Case
from .suite import US, Benchmark, Run
from .targets import Target, growth

ITERATIONS = 5
FEW, MANY = 1_000, 10_000
LINEAR = 1.3
"""Growth counts as linear if a session among many costs at most this many times one among few."""
TIME, BLOCKS, ALIVE = (
    {count: f"{what}, {count:,} at once" for count in (FEW, MANY)}
    for what in ("Session time", "Session memory blocks", "Objects alive after close")
)
PEAK = f"Session peak memory, {FEW:,} at once"
KEPT = f"Session memory kept after close, {FEW:,} at once"


class _Cost(NamedTuple):
    seconds: float
    blocks: float
    alive: int


class _Bytes(NamedTuple):
    kept: float
    peak: float


@create_tool
async def echo(text: str) -> str:
    """Return the text, once the other sessions have had a turn."""
    await trio.lowlevel.checkpoint()
    return text


def _configs(count: int) -> list[SessionConfig]:
    return [ours.configure(ITERATIONS, echo) for _ in range(count)]


async def _converse(host: ClineCore, configs: list[SessionConfig]) -> list[Session]:
    """Start every session, and then run them all at once."""

    async def run(session: Session) -> None:
        ours.check(await session.run(PROMPT), [TEXT] * (ITERATIONS - 1))

    sessions = [await host.start(config) for config in configs]
    async with trio.open_nursery() as nursery:
        for session in sessions:
            nursery.start_soon(run, session)
    return sessions


async def _close(sessions: list[Session]) -> None:
    while sessions:
        await sessions.pop().close()


async def _collect() -> None:
    await trio.lowlevel.checkpoint()  # Let trio drop its last batch of tasks.
    gc.collect()


def _count_our_objects() -> int:
    """Count instances of the library's classes and plugins. Bytes would include tables that grew and emptied."""
    return sum(str(type(item).__module__).startswith(("cline_hooks", ours.__name__)) for item in gc.get_objects())


async def _serve(count: int) -> _Cost:
    """Time a session's start, run and close. Look for leaks with the host still open, as a server's is."""
    async with ClineCore() as host:
        await _close(await _converse(host, _configs(1)))  # Fill the caches that sessions share.
        await _collect()
        objects_before, blocks_before = _count_our_objects(), sys.getallocatedblocks()
        configs = _configs(count)

        start = time.process_time()
        sessions = await _converse(host, configs)
        seconds = time.process_time() - start
        del configs
        await _collect()
        blocks = sys.getallocatedblocks() - blocks_before

        start = time.process_time()
        await _close(sessions)
        seconds += time.process_time() - start
        await _collect()
        return _Cost(seconds / count, blocks / count, _count_our_objects() - objects_before)


async def _trace(count: int) -> _Bytes:
    async with ClineCore() as host:
        tracemalloc.start()
        try:
            await _close(await _converse(host, _configs(count)))
            await _collect()
            kept, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    return _Bytes(kept / count, peak / count)


def _crowd_cases(full: int, count: int) -> Iterator[Case]:
    """One slow pass gives three figures. Cases are sampled in order, so the first makes the pass for all."""
    costs: list[_Cost] = []

    def sample_time() -> float:
        costs.append(trio.run(_serve, count))
        return costs[-1].seconds

    yield Case(TIME[full], US, sample_time)
    yield Case(BLOCKS[full], US, lambda: costs[-1].blocks, "objects", once=True)
    yield Case(ALIVE[full], US, lambda: costs[-1].alive, "objects", once=True)


def _cases(run: Run) -> Iterator[Case]:
    calls = count_calls([*ours.MODEL_HOOKS, *ours.TOOL_HOOKS], partial(trio.run, _trace, 2))
    each = ITERATIONS * len(ours.MODEL_HOOKS) + (ITERATIONS - 1) * len(ours.TOOL_HOOKS)
    expect("Hook calls in two sessions", calls, 2 * PLUGINS * each)
    few, many = run.size(FEW, tiny=2), run.size(MANY, tiny=20)
    yield from _crowd_cases(FEW, few)
    yield from _crowd_cases(MANY, many)
    # Tracing the larger crowd would take minutes, so growth is judged by the allocator's count of blocks.
    traced = cache(partial(trio.run, _trace, few))
    yield Case(PEAK, US, lambda: traced().peak, "bytes", once=True)
    yield Case(KEPT, US, lambda: traced().kept, "bytes", once=True)


BENCHMARK = Benchmark(
    _cases,
    [
        Target(PEAK, [(PEAK, US)], relation="under", bound=100_000),
        growth(TIME[MANY], TIME[FEW], US, at_most=LINEAR),
        growth(BLOCKS[MANY], BLOCKS[FEW], US, at_most=LINEAR),
        Target(ALIVE[MANY], [(ALIVE[MANY], US)], relation="at most", bound=0),
    ],
)
