"""One script: running it, and wording its failures."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import NamedTuple

import anyio

from .._util import processes
from ..data.errors import HookError, RelayedError
from .interpreters import command_for
from .payloads import Payload, encode
from .replies import Reply, ReplyError, clip, read_reply

_SKIP_STATUS = 2
_STDERR_CHARS = 2000
_MAX_OUTPUT_BYTES = 1 << 20


class _Outcome(NamedTuple):
    """How a script ended. `status` is `None` if it ran out of time or `overflowed` its stdout."""

    status: int | None
    stdout: str
    stderr: str
    overflowed: bool


class Script:
    """A file to run for an event. A `pinned` one runs only while its content is what it was when it loaded.

    Failures are raised as `RelayedError`, so that they point at the script rather than at this package.
    """

    def __init__(self, path: Path, timeout: float, *, pinned: bool) -> None:
        self._path = path
        self._timeout = timeout
        self._pinned = pinned
        self._original: bytes | None = None
        if pinned:
            with contextlib.suppress(OSError):  # Reported when the script is due to run.
                self._original = self._read()

    async def tell(self, payload: Payload, cwd: Path | None) -> None:
        """Run the script, and ignore what it prints."""
        outcome = await self._run(payload, cwd, listen=False)
        if outcome.status != 0:
            raise self._failure(self._ending(outcome), outcome.stderr)

    async def ask(self, payload: Payload, cwd: Path | None, *, may_skip: bool = False, secret: bool = False) -> Reply:
        """Run the script for its answer. If the payload is `secret`, a failure does not quote stderr."""
        outcome = await self._run(payload, cwd, listen=True)
        stderr = "(withheld: it may quote the tool's output)" if secret and outcome.stderr else outcome.stderr
        if outcome.status is None:
            raise self._failure(self._ending(outcome), stderr)
        skips = may_skip and outcome.status == _SKIP_STATUS
        try:
            reply = read_reply(outcome.stdout)
        except ReplyError as error:
            if not skips:
                raise self._failure(str(error), stderr) from None
            reply = None
        if skips and not (reply and reply.cancel):
            return Reply(skip=True, text=clip(stderr.strip()) or (reply.text if reply else None))
        if reply is None and outcome.status != 0:
            raise self._failure(f"{self._ending(outcome)} and gave no answer", stderr)
        return reply or Reply()

    async def _run(self, payload: Payload, cwd: Path | None, *, listen: bool) -> _Outcome:
        limit = anyio.move_on_after(self._timeout)
        out, err = processes.Tail(_MAX_OUTPUT_BYTES, limit.cancel), processes.Tail(_MAX_OUTPUT_BYTES)
        try:
            content = self._read()
            if self._pinned and content != self._original:
                raise self._failure("has changed since the session started, so it was not run. Start a new session")
            command = command_for(self._path, content)
            sink = out.write if listen else lambda data: None
            status = await processes.run(command, cwd, limit, sink, err.write, stdin=encode(payload), linger=True)
        except (OSError, ValueError) as error:
            raise self._failure(f"could not start: {error}") from None
        return _Outcome(None if out.overflowed else status, out.text, err.text, out.overflowed)

    def _read(self) -> bytes:
        # Opening a FIFO or a device could block for ever.
        if not self._path.is_file():
            raise OSError("it is missing, or not a regular file")
        return self._path.read_bytes()

    def _ending(self, outcome: _Outcome) -> str:
        if outcome.overflowed:
            return f"printed more than {_MAX_OUTPUT_BYTES >> 20} MiB"
        if outcome.status is None:
            return (
                f'timed out after {self._timeout:g} s. Make it quicker, or raise "timeout" in the file-hooks settings'
            )
        if outcome.status < 0:
            return f"was killed by signal {-outcome.status}"
        return f"exited with status {outcome.status}"

    def _failure(self, problem: str, stderr: str = "") -> RelayedError:
        quoted = f" Its stderr: {tail}" if (tail := stderr.strip()[-_STDERR_CHARS:]) else ""
        return RelayedError(f"the script {problem}.{quoted}", str(self._path), HookError.__name__)
