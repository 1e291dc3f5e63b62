"""Running a program so that nothing of it outlives the call."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import anyio
from anyio.abc import Process

from .workspace import Refusal

Sink: TypeAlias = Callable[[bytes], None]

_GRACE_SECONDS = 1
_CHUNK_BYTES = 65536


async def run(command: Sequence[str], cwd: Path, sink: Sink, limit: anyio.CancelScope) -> int | None:
    """Run `command` with no input, pass its stdout and stderr to `sink`, and then end its whole process group.

    Returns the exit status, or `None` if `limit`, a scope not yet entered, ended the command first.
    """
    # A pipe of our own, because asyncio reports no exit while a background child holds one of its pipes.
    reader, writer = os.pipe()
    try:
        process = await _start(command, cwd, writer)
        try:
            with limit:
                return await _wait(process, reader, sink)
        finally:
            await _end_group(process, reader, sink)
    finally:
        os.close(reader)
    return None


async def _start(command: Sequence[str], cwd: Path, writer: int) -> Process:
    try:
        await anyio.lowlevel.checkpoint_if_cancelled()
        # Shielded, or a cancellation could leave a process that nobody knows of.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                command, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, cwd=cwd, start_new_session=True
            )
    except (OSError, ValueError) as error:
        raise Refusal(f"Could not start: {error}.") from None
    finally:
        os.close(writer)
    return process


async def _wait(process: Process, reader: int, sink: Sink) -> int:
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_pump, reader, sink)
        status = await process.wait()
        tasks.cancel_scope.cancel()
    return status


async def _pump(reader: int, sink: Sink) -> None:
    while True:
        await anyio.wait_readable(reader)
        if not (data := os.read(reader, _CHUNK_BYTES)):
            return
        sink(data)


async def _end_group(process: Process, reader: int, sink: Sink) -> None:
    """Ask first, so that programs can remove their lock files. The pipe closes when the last of them has gone."""
    try:
        _signal_group(process, signal.SIGTERM)
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            await _pump(reader, sink)
            await process.wait()
    finally:
        _signal_group(process, signal.SIGKILL)
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            await process.wait()


def _signal_group(process: Process, number: signal.Signals) -> None:
    # macOS answers PermissionError for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
