"""Runs one program on some input, so that nothing of it outlives the call."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.abc import Process

MAX_OUTPUT_BYTES = 1 << 20

_CHUNK_BYTES = 65536
_SETTLE_SECONDS = 1


class Outcome(NamedTuple):
    """How a program ended. `status` is `None` if it ran out of time or `overflowed` its stdout."""

    status: int | None
    stdout: str
    stderr: str
    overflowed: bool


class _Pipe:
    """A pipe of our own, because asyncio reports no exit while a background child holds one of its pipes."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._reader, writer = os.pipe()
        cleanup.callback(os.close, self._reader)
        self.writer = cleanup.enter_context(os.fdopen(writer, "wb"))
        self.overflowed = False
        self._tail = bytearray()

    @property
    def text(self) -> str:
        return self._tail.decode("utf-8-sig", "replace")

    async def drain(self, on_overflow: anyio.CancelScope | None = None) -> None:
        self.writer.close()
        while True:
            await anyio.wait_readable(self._reader)
            if not (data := os.read(self._reader, _CHUNK_BYTES)):
                return
            self._tail += data
            if len(self._tail) > MAX_OUTPUT_BYTES:
                del self._tail[:-MAX_OUTPUT_BYTES]
                self.overflowed = True
                if on_overflow is not None:
                    on_overflow.cancel()


async def run(command: Sequence[str], stdin: bytes, cwd: Path | None, seconds: float, *, listen: bool) -> Outcome:
    """Run `command` in a process group of its own, then kill that. Its stdout is discarded unless we `listen`."""
    with contextlib.ExitStack() as cleanup:
        # Unlike a pipe, a nameless file cannot hold us up when the program does not read it.
        source = cleanup.enter_context(tempfile.TemporaryFile())
        source.write(stdin)
        source.seek(0)
        stdout, stderr = _Pipe(cleanup), _Pipe(cleanup)
        await anyio.lowlevel.checkpoint_if_cancelled()
        # Shielded, or a cancellation could leave a process that nobody knows of.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                command,
                stdin=source,
                stdout=stdout.writer if listen else subprocess.DEVNULL,
                stderr=stderr.writer,
                cwd=cwd,
                start_new_session=True,
            )
        try:
            status = await _wait(process, stdout, stderr, seconds)
        finally:
            await _kill_group(process)
    return Outcome(None if stdout.overflowed else status, stdout.text, stderr.text, stdout.overflowed)


async def _wait(process: Process, stdout: _Pipe, stderr: _Pipe, seconds: float) -> int | None:
    status = None
    with anyio.move_on_after(seconds) as limit:
        async with anyio.create_task_group() as draining:
            draining.start_soon(stdout.drain, limit)
            draining.start_soon(stderr.drain)
            status = await process.wait()
            # A child may still be passing the answer on, as in `exec > >(tee log)`.
            limit.deadline = anyio.current_time() + _SETTLE_SECONDS
    return status


async def _kill_group(process: Process) -> None:
    # macOS answers PermissionError for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with anyio.move_on_after(_SETTLE_SECONDS, shield=True):
        await process.wait()
