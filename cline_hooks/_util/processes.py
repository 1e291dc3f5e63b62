"""Programs in process groups of their own, so that nothing of one outlives its owner."""

from __future__ import annotations

import contextlib
import os
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import anyio
import anyio.lowlevel
from anyio.abc import Process

from . import watchdog

Sink: TypeAlias = Callable[[bytes], None]

_GRACE_SECONDS = 1


def signal_group(leader: int, number: int = signal.SIGKILL) -> None:
    """Signal the process group of `leader`, if any of it is left."""
    # macOS answers PermissionError for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


async def start(command: str | Sequence[str], cwd: Path | None, **streams: Any) -> Process:
    """Start `command` as the leader of a new group, which dies with us. Call `end` when it is done."""
    await anyio.lowlevel.checkpoint_if_cancelled()
    # Shielded, or a cancellation could leave a process that nobody knows of.
    with anyio.CancelScope(shield=True):
        process = await anyio.open_process(command, cwd=cwd, start_new_session=True, **streams)
        watchdog.watch(process.pid)
    return process


def end(process: Process) -> None:
    """Kill what is left of a group that `start` began."""
    signal_group(process.pid)
    watchdog.release(process.pid)


async def run(
    command: Sequence[str],
    cwd: Path | None,
    limit: anyio.CancelScope,
    stdout: Sink,
    stderr: Sink | None = None,
    *,
    stdin: bytes = b"",
    linger: bool = False,
    may_detach: bool = False,
) -> int | None:
    """Run `command`, pass on its output, and then end its whole group. Without `stderr`, both streams go to `stdout`.

    Returns the exit status, or `None` if `limit`, a scope not yet entered, ended the command first. With `linger`,
    its children get a moment to finish by themselves, as in `exec > >(tee log)`. With `may_detach` too, they live on
    if all of them have let go of its output by then.
    """
    with contextlib.ExitStack() as cleanup:
        with contextlib.ExitStack() as childs_ends:
            # Pipes of our own, because asyncio reports no exit while a background child holds one of its pipes.
            sinks, writers = {}, []
            for sink in filter(None, (stdout, stderr)):
                reader, writer = os.pipe()
                cleanup.callback(os.close, reader)
                childs_ends.callback(os.close, writer)
                sinks[reader] = sink
                writers.append(writer)
            # Unlike a pipe, a nameless file cannot hold us up when the program does not read it.
            source = childs_ends.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
            process = await start(command, cwd, stdin=source, stdout=writers[0], stderr=writers[-1])
        status = None
        try:
            with limit:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(_pump_all, sinks)
                    status = await process.wait()
                    tasks.cancel_scope.cancel()
        finally:
            await _end_group(process, sinks, ask=status is None or not linger, spare=may_detach)
    return status


async def _end_group(process: Process, sinks: Mapping[int, Sink], *, ask: bool, spare: bool) -> None:
    """Ask first, so that programs can remove their lock files. The pipes close when the last of them has gone."""
    detached = False
    try:
        if ask:
            signal_group(process.pid, signal.SIGTERM)
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            await _pump_all(sinks)
            await process.wait()
            detached = spare and not ask
    finally:
        if detached:
            watchdog.release(process.pid)
        else:
            end(process)
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            await process.wait()


async def _pump_all(sinks: Mapping[int, Sink]) -> None:
    async with anyio.create_task_group() as pumps:
        for reader, sink in sinks.items():
            pumps.start_soon(pump, reader, sink)


async def pump(reader: int, sink: Sink) -> None:
    """Pass all that comes through a pipe to `sink`."""
    while True:
        await anyio.wait_readable(reader)
        if not (data := os.read(reader, 65536)):
            return
        sink(data)


class Tail:
    """The last `size` bytes of a stream. `on_overflow` is called when there are more."""

    def __init__(self, size: int, on_overflow: Callable[[], None] = lambda: None) -> None:
        self.overflowed = False
        self._size = size
        self._on_overflow = on_overflow
        self._kept = bytearray()

    def write(self, data: bytes) -> None:
        """Take in more of the stream."""
        self._kept += data
        if len(self._kept) > self._size:
            del self._kept[: -self._size]
            self.overflowed = True
            self._on_overflow()

    @property
    def text(self) -> str:
        """What was kept."""
        return self._kept.decode("utf-8-sig", "replace")
