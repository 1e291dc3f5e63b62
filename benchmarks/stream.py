"""One streamed delta, seen by ten observers, after a short history and a long one."""

import time
from collections.abc import AsyncIterator, Iterator
from functools import partial

import trio

from cline_hooks import (
    ClineCore,
    Event,
    Finish,
    Manifest,
    Message,
    ModelRequest,
    SessionConfig,
    TextDelta,
    TextPart,
    hookimpl,
)

from .agents import PLUGINS, PROMPT
from .checking import count_calls, expect
from .measuring import Case
from .peers import CLINE
from .suite import US, Benchmark, Run
from .targets import growth, speedup

WORK = {history: f"Streamed delta, {history:,} messages" for history in (10, 1_000)}


class _Observer:
    manifest = Manifest(capabilities=["hooks"])

    def __init__(self, name: str) -> None:
        self.name = name

    @hookimpl
    def on_event(self, event: Event) -> None:
        pass


class _TimingModel:
    """Times its own stream, which leaves out what a run pays only once."""

    def __init__(self, deltas: int) -> None:
        self.deltas = deltas
        self.seconds = 0.0

    async def stream(self, request: ModelRequest) -> AsyncIterator[TextDelta | Finish]:
        start = time.process_time()
        for _ in range(self.deltas):
            yield TextDelta("x")
        self.seconds = time.process_time() - start
        yield Finish("stop")


async def _time_delta(history: int, deltas: int) -> float:
    model = _TimingModel(deltas)
    config = SessionConfig(
        model=model,
        extensions=[_Observer(f"plugin-{index}") for index in range(PLUGINS)],
        initial_messages=[
            Message("assistant" if index % 2 else "user", [TextPart(f"Message {index}.")]) for index in range(history)
        ],
    )
    async with ClineCore() as host:
        session = await host.start(config)
        result = await session.run(PROMPT)
    expect("Streamed characters and messages", (len(result.output_text), len(result.messages)), (deltas, history + 2))
    return model.seconds / deltas


def _cases(run: Run) -> Iterator[Case]:
    deltas = run.size(5_000, tiny=10)
    for history, work in WORK.items():
        sample = partial(trio.run, _time_delta, history)
        # Observers see other events too, so count what one more delta adds.
        one, two = (count_calls([_Observer.on_event], partial(sample, count)) for count in (1, 2))
        expect(f"{work}: hook calls", two - one, PLUGINS)
        yield Case(work, US, partial(sample, deltas))
        if run.has(CLINE):
            yield Case(work, CLINE.name, run.cline.prepare("delta", plugins=PLUGINS, history=history, deltas=deltas))


BENCHMARK = Benchmark(
    _cases,
    [growth(WORK[1_000], WORK[10], US, at_most=1.2), speedup(WORK[1_000], US, CLINE.name, at_least=10)],
)
