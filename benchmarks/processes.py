"""Whole processes, from start to exit, beside ones that only import the libraries that they rest on."""

import re
import resource
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .checking import expect
from .imports import child_environment
from .measuring import Case
from .peers import ROOT
from .suite import US, Benchmark, Run
from .targets import Target


class _Command(NamedTuple):
    arguments: list[str]
    prints: str = ""
    status: int = 0


class _Comparison(NamedTuple):
    work: str
    command: _Command
    baseline: str
    at_most: float


_CLI = str(Path(sysconfig.get_path("scripts"), "cline-hooks"))
_PUSH = ["--tool", "run_commands", "--input", '{"commands": ["git push"]}']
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
]


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _time_process(command: _Command, folder: Path) -> float:
    # An empty home keeps the user's own plugins from being discovered.
    home = folder / "home"
    env = child_environment() | {"HOME": str(home), "CLINE_DIR": str(home), "CLINE_DATA_DIR": str(home)}
    start = _children_seconds()
    child = subprocess.run([sys.executable, *command.arguments], cwd=folder, env=env, stdout=subprocess.PIPE)
    seconds = _children_seconds() - start
    actual = child.returncode, command.prints.encode() in child.stdout
    expect(f"{command.arguments}: status, and whether it printed {command.prints!r}", actual, (command.status, True))
    return seconds


def _cases(run: Run) -> Iterator[Case]:
    folder = Path(run.enter_context(tempfile.TemporaryDirectory()))
    (guard,) = re.findall(r"^# no_push\.py\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.S | re.M)
    (folder / "no_push.py").write_text(guard, encoding="utf-8")
    for work, ours, baseline, _ in _COMPARISONS:
        for subject, command in {US: ours, baseline: _Command(["-c", baseline])}.items():
            sample = partial(_time_process, command, folder)
            if not run.tiny:
                sample()  # The first run may have to compile bytecode.
            yield Case(work, subject, sample)


BENCHMARK = Benchmark(
    _cases,
    [
        Target(f"{work}: cost against `{baseline}`", [(work, US)], (work, baseline), "at most", at_most)
        for work, _, baseline, at_most in _COMPARISONS
    ],
)
