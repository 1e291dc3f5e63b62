"""One turn of a long run beside one of a shorter run, with ten plugins, and with `redact-secrets` as well."""

import time
from collections.abc import AsyncIterator, Iterator
from functools import partial

import trio

from cline_hooks import ClineCore, Finish, ModelRequest, SessionConfig, TextDelta, ToolCall, create_tool

from .agents import ANSWER, PLUGINS, PROMPT, echo, ours
from .checking import MASKED, SECRET, count_calls, expect
from .measuring import Case
from .suite import US, Benchmark, Run
from .targets import growth

SHORT, LONG = 300, 3_000
WORK = {
    (redacting, turns): f"Turn{' with redact-secrets' * redacting}, a run of {turns:,}"
    for redacting in (False, True)
    for turns in (SHORT, LONG)
}


class _Model:
    """Has each of `texts` echoed. Unlike `ScriptedModel` it keeps no requests, which grow as the square of a run."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = enumerate(texts)

    async def stream(self, request: ModelRequest) -> AsyncIterator[ToolCall | TextDelta | Finish]:
        index, text = next(self._texts, (0, None))
        yield ToolCall(f"call_{index}", "echo", {"text": text}) if text else TextDelta(ANSWER)
        yield Finish("tool-calls" if text else "stop")


async def _time_turn(redacting: bool, turns: int) -> float:
    # No two texts are alike, so that no cache can answer for them. The last shows whether the redactor is at work.
    texts = [f"Line {index}." for index in range(turns - 2)]
    config = SessionConfig(
        model=_Model([*texts, SECRET]),
        tools=[create_tool(echo)],
        extensions=[*ours.make_plugins(), *["redact-secrets"] * redacting],
    )
    async with ClineCore() as host:
        session = await host.start(config)
        start = time.process_time()
        result = await session.run(PROMPT)
        seconds = time.process_time() - start
    ours.check(result, [*texts, MASKED if redacting else SECRET])
    return seconds / turns


def _cases(run: Run) -> Iterator[Case]:
    for (redacting, turns), work in WORK.items():
        sample = partial(trio.run, _time_turn, redacting)
        calls = count_calls([*ours.MODEL_HOOKS, *ours.TOOL_HOOKS], partial(sample, 3))
        expect(f"{work}: hook calls", calls, PLUGINS * (3 * len(ours.MODEL_HOOKS) + 2 * len(ours.TOOL_HOOKS)))
        yield Case(work, US, partial(sample, run.size(turns, tiny=3)))


BENCHMARK = Benchmark(
    _cases, [growth(WORK[redacting, LONG], WORK[redacting, SHORT], US, at_most=1.5) for redacting in (False, True)]
)
