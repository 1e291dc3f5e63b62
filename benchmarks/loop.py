"""One iteration of an agent's loop: a scripted model, one async tool, and ten plugins with no-op hooks."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from types import ModuleType

import anyio

from .agents import PLUGINS, ours
from .checking import count_calls, expect
from .measuring import Case
from .peers import CLINE, LANGCHAIN, PYDANTIC_AI, STRANDS, Peer
from .suite import BACKENDS, US, Benchmark, Run
from .targets import growth, speedup

WORK = {iterations: f"Loop iteration, a run of {iterations}" for iterations in (50, 500)}
ADAPTERS = {STRANDS: "strands", PYDANTIC_AI: "pydantic_ai", LANGCHAIN: "langchain"}


def sample(subject: str, agent: ModuleType, iterations: int, **options: bool) -> float:
    """The CPU time of one iteration. `options` go to the agent's `time_run`."""
    run = partial(agent.time_run, iterations, **options)
    return anyio.run(run, backend=BACKENDS.get(subject, "asyncio")) / iterations


def python_agents(run: Run, peers: Iterable[Peer], **options: bool) -> dict[str, ModuleType]:
    """Our agent and those of the `peers` that are here, each warmed up by short runs that count its hook calls."""
    agents = dict.fromkeys(BACKENDS, ours) | {
        peer.name: import_module(f".agents.{ADAPTERS[peer]}", __package__) for peer in peers if run.has(peer)
    }
    for subject, agent in agents.items():
        short = partial(sample, subject, agent, 3, **options)
        model, tool = agent.MODEL_HOOKS, agent.TOOL_HOOKS
        overrides = agent.BUSY_HOOKS if options.get("busy") else ()
        expect(f"{subject}: model hook calls", count_calls(model, short), 3 * PLUGINS * len(model))
        expect(f"{subject}: tool hook calls", count_calls([*tool, *overrides], short), 2 * PLUGINS * len(tool))
    return agents


def _cases(run: Run) -> Iterator[Case]:
    agents = python_agents(run, ADAPTERS)
    for full, work in WORK.items():
        iterations = run.size(full, tiny=3)
        for subject, agent in agents.items():
            yield Case(work, subject, partial(sample, subject, agent, iterations))
        if run.has(CLINE):
            yield Case(work, CLINE.name, run.cline.prepare("iteration", plugins=PLUGINS, iterations=iterations))


BENCHMARK = Benchmark(
    _cases,
    [
        speedup(WORK[50], US, *(peer.name for peer in ADAPTERS), at_least=15),
        speedup(WORK[50], US, CLINE.name, at_least=3),
        growth(WORK[500], WORK[50], US, at_most=1.3),
    ],
)
