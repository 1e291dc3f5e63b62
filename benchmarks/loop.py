"""One iteration of an agent's loop: a scripted model, one async tool, and ten plugins with no-op hooks."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from types import ModuleType

import anyio

from .agents import PLUGINS, ours
from .checking import count_calls, expect
from .measuring import Case
from .peers import CLINE, LANGCHAIN, PYDANTIC_AI, STRANDS
from .suite import BACKENDS, US, Benchmark, Run
from .targets import growth, speedup

WORK = {iterations: f"Loop iteration, a run of {iterations}" for iterations in (50, 500)}
ADAPTERS = {STRANDS: "strands", PYDANTIC_AI: "pydantic_ai", LANGCHAIN: "langchain"}


def _sample(subject: str, agent: ModuleType, iterations: int) -> float:
    return anyio.run(agent.time_run, iterations, backend=BACKENDS.get(subject, "asyncio")) / iterations


def _check(subject: str, agent: ModuleType) -> None:
    """Count the hook calls in a short run, which also warms the agent up."""
    run = partial(_sample, subject, agent, 3)
    expect(f"{subject}: model hook calls", count_calls(agent.MODEL_HOOKS, run), 3 * PLUGINS * len(agent.MODEL_HOOKS))
    expect(f"{subject}: tool hook calls", count_calls(agent.TOOL_HOOKS, run), 2 * PLUGINS * len(agent.TOOL_HOOKS))


def _cases(run: Run) -> Iterator[Case]:
    agents = dict.fromkeys(BACKENDS, ours) | {
        peer.name: import_module(f".agents.{adapter}", __package__)
        for peer, adapter in ADAPTERS.items()
        if run.has(peer)
    }
    for subject, agent in agents.items():
        _check(subject, agent)
    for full, work in WORK.items():
        iterations = run.size(full, tiny=3)
        for subject, agent in agents.items():
            yield Case(work, subject, partial(_sample, subject, agent, iterations))
        if run.has(CLINE):
            yield Case(work, CLINE.name, run.cline.prepare("iteration", plugins=PLUGINS, iterations=iterations))


BENCHMARK = Benchmark(
    _cases,
    [
        speedup(WORK[50], US, *(peer.name for peer in ADAPTERS), at_least=15),
        speedup(WORK[50], US, CLINE.name, at_least=2),
        growth(WORK[500], WORK[50], US, at_most=1.3),
    ],
)
