"""Drives cline.mjs, in one Node process for the whole run so that its compiler stays warm."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Self

from ..checking import WorkNotDoneError
from ..peers import NO_TELEMETRY, SCRATCH


class ClineWorker:
    """Sends a JSON request a line, and reads the CPU seconds that answer it."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    @classmethod
    @contextmanager
    def start(cls) -> Iterator[Self]:
        """Run Node with an empty home. It exits when its input closes."""
        # Node looks for packages beside the script, so the script goes to them.
        script = shutil.copy(Path(__file__).with_suffix(".mjs"), SCRATCH)
        with (
            tempfile.TemporaryDirectory() as home,
            subprocess.Popen(
                [*_without_network(), "node", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={"PATH": os.environ["PATH"], "HOME": home, "CLINE_DIR": home, **NO_TELEMETRY},
            ) as process,
        ):
            yield cls(process)

    def prepare(self, work: str, **sizes: int) -> Callable[[], float]:
        """Check and warm up one kind of work, and return a function that samples it."""
        self._ask(work=work, prepare=True, **sizes)
        return partial(self._ask, work=work, **sizes)

    def _ask(self, **request: object) -> float:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return float(answer)
        raise WorkNotDoneError(f"Node ended without answering {request}. Its error is above.")


def _without_network() -> list[str]:
    """A prefix that gives a command a network namespace of its own, where the system allows one."""
    prefix = ["unshare", "--map-root-user", "--net"]
    allowed = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if allowed else []
