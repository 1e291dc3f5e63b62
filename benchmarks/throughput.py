"""How fast `redact-secrets` reads ordinary source: the standard library's files, each the result of a tool call."""

import re
import sysconfig
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import trio

from cline_hooks import ToolCall, create_tool, open_gate

from .agents import PROMPT
from .checking import MASKED, SECRET, expect
from .measuring import Case
from .suite import US, Benchmark, Run
from .targets import Target

SIZE = 10_000_000
WORK = f"Redaction of {SIZE // 10**6} MB of source"
SEARCH = "one regular expression"

_WORDS = re.compile("password|secret|token", re.IGNORECASE)
_NOT_ORDINARY = {"site-packages", "dist-packages", "test", "tests", "idle_test"}


def _read_sources(size: int) -> list[str]:
    """Whole files, up to about `size` bytes. The last ends in a secret, which each subject has to find."""
    root = Path(sysconfig.get_path("stdlib"))
    texts = []
    for folder in sorted(root.iterdir()):
        if folder.name in _NOT_ORDINARY:
            continue  # Not walked, since site-packages can be huge.
        for path in sorted(folder.rglob("*.py")) if folder.is_dir() else [folder]:
            if size > 0 and path.suffix == ".py" and _NOT_ORDINARY.isdisjoint(path.relative_to(root).parts):
                texts.append(path.read_text(encoding="utf-8", errors="replace"))
                size -= path.stat().st_size
    texts[-1] += f"\n{SECRET}"
    return texts


async def _time_ours(texts: list[str]) -> float:
    @create_tool
    async def read(index: int) -> str:
        """Return a file."""
        return texts[index]

    calls = [ToolCall(f"call_{index}", read.name, {"index": index}) for index in range(len(texts))]
    async with open_gate("redact-secrets", tools=[read]) as gate, gate.run(PROMPT) as run:
        start = time.process_time()
        results = [await run.call(read, call) for call in calls]
        seconds = time.process_time() - start
    expect("Failed reads", sum(result.is_error for result in results), 0)
    expect("The last line, redacted", results[-1].output.rpartition("\n")[2], MASKED)
    return seconds


def _time_search(texts: list[str]) -> float:
    start = time.process_time()
    found = [_WORDS.findall(text) for text in texts]  # `search` would stop reading at the first match.
    seconds = time.process_time() - start
    expect("The last word found", found[-1][-1], "PASSWORD")
    return seconds


def _cases(run: Run) -> Iterator[Case]:
    texts = _read_sources(run.size(SIZE, tiny=20_000))
    size = sum(len(text.encode()) for text in texts)
    for subject, timer in {US: partial(trio.run, _time_ours), SEARCH: _time_search}.items():
        yield Case(WORK, subject, lambda timer=timer: size / timer(texts), "bytes a second")


BENCHMARK = Benchmark(
    _cases,
    [
        Target(f"{WORK}: throughput", [(WORK, US)], bound=20e6),
        Target(f"{WORK}: speed against {SEARCH}", [(WORK, US)], (WORK, SEARCH)),
    ],
)
