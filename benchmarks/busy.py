"""One iteration of the loop when three of the ten plugins have work to do: a guard, an annotator and an observer."""

from collections.abc import Iterator
from functools import partial

from .agents import PLUGINS
from .loop import python_agents, sample
from .measuring import Case
from .peers import CLINE, STRANDS
from .suite import US, Benchmark, Run
from .targets import speedup

ITERATIONS = 50
WORK = f"Busy loop iteration, a run of {ITERATIONS}"


def _cases(run: Run) -> Iterator[Case]:
    iterations = run.size(ITERATIONS, tiny=3)
    for subject, agent in python_agents(run, [STRANDS], busy=True).items():
        yield Case(WORK, subject, partial(sample, subject, agent, iterations, busy=True))
    if run.has(CLINE):
        yield Case(WORK, CLINE.name, run.cline.prepare("iteration", plugins=PLUGINS, iterations=iterations, busy=True))


BENCHMARK = Benchmark(_cases, [speedup(WORK, US, CLINE.name, at_least=2), speedup(WORK, US, STRANDS.name, at_least=15)])
