"""Whole processes, from start to exit, beside ones that only import the libraries that they rest on."""

import json
import re
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .checking import expect
from .imports import child_environment
from .measuring import Case
from .peers import ROOT
from .suite import US, Benchmark, Run
from .targets import Target


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class _Command(NamedTuple):
    arguments: list[str]
    prints: str = ""
    status: int = 0
    stdin: str = ""


class _Comparison(NamedTuple):
    work: str
    command: _Command
    baseline: str
    at_most: float
    clock: Callable[[], float] = _children_seconds


_CLI = str(Path(sysconfig.get_path("scripts"), "cline-hooks"))
_PUSH = ["--tool", "run_commands", "--input", '{"commands": ["git push"]}']
_HOOK = ["-P", "-m", "cline_hooks.external.hook", "claude", "--plugin=no_push.py"]
_EVENT = {"session_id": "bench", "tool_name": "Bash", "tool_input": {"command": "git push"}}
_COMPARISONS = [
    _Comparison(
        "Process that defines a guard",
        _Command(["-c", "import no_push; print(no_push.name)"], "no-push"),
        "import pluggy, attrs",
        at_most=1.3,
    ),
    _Comparison("Process for cline-hooks --help", _Command([_CLI, "--help"], "Usage:"), "import click", at_most=2),
    _Comparison(
        "Process for cline-hooks fire",
        _Command([_CLI, "fire", "before_tool", "--plugin", "no_push.py", *_PUSH], "blocked by no-push", status=3),
        "import pluggy, attrs, click, anyio, trio, rich, jsonschema_rs",
        at_most=1.4,
    ),
    _Comparison(
        "Process for a coding agent's hook",
        _Command(_HOOK, "Pushing is for people.", stdin=json.dumps(_EVENT | {"hook_event_name": "PreToolUse"})),
        "import json, socket",
        at_most=2,
        clock=time.perf_counter,  # The warm server does part of the work, and is no child of ours.
    ),
]


def _time_process(command: _Command, folder: Path, clock: Callable[[], float]) -> float:
    # An empty home keeps the user's own plugins from being discovered.
    home = folder / "home"
    env = child_environment() | {"HOME": str(home), "CLINE_DIR": str(home), "CLINE_DATA_DIR": str(home)}
    start = clock()
    words = [sys.executable, *command.arguments]
    child = subprocess.run(words, input=command.stdin.encode(), cwd=folder, env=env, stdout=subprocess.PIPE)
    seconds = clock() - start
    actual = child.returncode, command.prints.encode() in child.stdout
    expect(f"{command.arguments}: status, and whether it printed {command.prints!r}", actual, (command.status, True))
    return seconds


def _cases(run: Run) -> Iterator[Case]:
    folder = Path(run.enter_context(tempfile.TemporaryDirectory()))
    (guard,) = re.findall(r"^# no_push\.py\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.S | re.M)
    (folder / "no_push.py").write_text(guard, encoding="utf-8")
    farewell = _Command(_HOOK, stdin=json.dumps(_EVENT | {"hook_event_name": "SessionEnd"}))
    run.callback(_time_process, farewell, folder, time.perf_counter)
    for work, ours, baseline, _, clock in _COMPARISONS:
        for subject, command in {US: ours, baseline: _Command(["-c", baseline])}.items():
            sample = partial(_time_process, command, folder, clock)
            if not run.tiny:
                sample()  # The first run may have to compile bytecode, or start the server.
            yield Case(work, subject, sample)


BENCHMARK = Benchmark(
    _cases,
    [
        Target(f"{work}: cost against `{baseline}`", [(work, US)], (work, baseline), "at most", at_most)
        for work, _, baseline, at_most, _ in _COMPARISONS
    ],
)
