"""One script: running it, and wording its failures."""

from __future__ import annotations

import contextlib
from pathlib import Path

import anyio

from .._util import processes
from ..data.errors import HookError, RelayedError
from .interpreters import command_for
from .payloads import Payload, encode
from .replies import Reply, ReplyError, clip, read_reply

_SKIP_STATUS = 2
_STDERR_CHARS = 2000
_MAX_OUTPUT_BYTES = 1 << 20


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
        status, _, stderr = await self._run(payload, cwd, listen=False)
        if status != 0:
            raise self._failure(_ending(status), stderr)

    async def ask(self, payload: Payload, cwd: Path | None, *, may_skip: bool = False, secret: bool = False) -> Reply:
        """Run the script for its answer. If the payload is `secret`, a failure does not quote stderr."""
        status, stdout, stderr = await self._run(payload, cwd, secret=secret)
        skips = may_skip and status == _SKIP_STATUS
        try:
            reply = read_reply(stdout)
        except ReplyError as error:
            if not skips:
                raise self._failure(str(error), stderr) from None
            reply = None
        if skips and not (reply and reply.cancel):
            return Reply(skip=True, text=clip(stderr.strip()) or (reply.text if reply else None))
        if reply is None and status != 0:
            raise self._failure(f"{_ending(status)} and gave no answer", stderr)
        return reply or Reply()

    async def _run(
        self, payload: Payload, cwd: Path | None, *, listen: bool = True, secret: bool = False
    ) -> tuple[int, str, str]:
        """The exit status, stdout and stderr of a script that ran to its end."""
        limit = anyio.move_on_after(self._timeout)
        out, err = processes.Tail(_MAX_OUTPUT_BYTES, limit.cancel), processes.Tail(_MAX_OUTPUT_BYTES)
        try:
            content = self._read()
            if self._pinned and content != self._original:
                raise self._failure("has changed since the session started, so it was not run. Start a new session")
            command, sink = command_for(self._path, content), out.write if listen else lambda data: None
            status = await processes.run(command, cwd, limit, sink, err.write, stdin=encode(payload), linger=True)
        except (OSError, ValueError) as error:
            raise self._failure(f"could not start: {error}") from None
        stderr = "(withheld: it may quote the tool's output)" if secret and err.text else err.text
        if out.overflowed:
            raise self._failure(f"printed more than {_MAX_OUTPUT_BYTES >> 20} MiB", stderr)
        if status is None:
            mend = 'Make it quicker, or raise "timeout" in the file-hooks settings'
            raise self._failure(f"timed out after {self._timeout:g} s. {mend}", stderr)
        return status, out.text, stderr

    def _read(self) -> bytes:
        # Opening a FIFO or a device could block for ever.
        if not self._path.is_file():
            raise OSError("it is missing, or not a regular file")
        return self._path.read_bytes()

    def _failure(self, problem: str, stderr: str = "") -> RelayedError:
        quoted = f" Its stderr: {tail}" if (tail := stderr.strip()[-_STDERR_CHARS:]) else ""
        return RelayedError(f"the script {problem}.{quoted}", str(self._path), HookError.__name__)


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
