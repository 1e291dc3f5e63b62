"""One worker process, from the host's side: starting it, talking to it, and ending it."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

from .._util.processes import signal_group
from ..data.errors import ClineHooksError, WireError
from .channel import Inbox, Outbox
from .codec import Encoder

# The worker finds this package, and everything else, where the host does.
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from cline_hooks.sandbox.worker import main; main(*sys.argv[2:])"
)
CANCEL_SECONDS = 1
_GARBLED = (ValueError, LookupError, TypeError)
_NOT_A_MESSAGE = "it wrote something that is not a message"


class WorkerLostError(ClineHooksError):
    """The worker ended before it answered. The message continues a sentence about the plugin."""


class Reply:
    """What has come back for one request so far."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.items: collections.deque[Any] = collections.deque()
        self.final: Mapping[str, Any] | None = None
        self.on_final: Callable[[Mapping[str, Any]], None] | None = None
        self._changed: anyio.Event | None = None

    async def changed(self) -> None:
        """Wait for another item, or for the end."""
        self._changed = self._changed or anyio.Event()
        await self._changed.wait()

    async def ended(self) -> None:
        """Wait for the end."""
        while self.final is None:
            await self.changed()

    def take(self, message: Mapping[str, Any]) -> None:
        """Note a message from the worker."""
        if "item" in message:
            self.items.append(message["item"])
        else:
            self.final = message
            if self.on_final is not None:
                self.on_final(message)
        if self._changed is not None:
            self._changed.set()
            self._changed = None


class Connection:
    """`await group.start(connection.run)` starts the worker. Once it has ended, `lost` says why."""

    _process: subprocess.Popen[bytes]
    _inbox: Inbox
    _outbox: Outbox
    _group: TaskGroup

    def __init__(self, env: Mapping[str, str], on_notification: Callable[[str, dict[str, Any]], None]) -> None:
        self._env = env
        self._on_notification = on_notification
        self._encoder = Encoder()
        self._numbers = itertools.count(1)
        self._open: dict[int, Reply] = {}
        self.cancelling: list[Reply] = []
        """Requests that it was asked to drop. Until it has, it may be stuck."""
        self.ended = anyio.Event()
        self.lost: str | None = None
        self.is_quick = False
        """Whether the last reply came so soon that the next is worth a `glance`."""

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Own the process for as long as it lives. Only `kill` ends it, so that it can see a cancelled run out."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.ended.set)
            lifeline, held_end = os.pipe()
            stack.callback(os.close, held_end)
            backend = "asyncio" if anyio.get_cancelled_exc_class().__module__.startswith("asyncio") else "trio"
            path = json.dumps([entry for entry in sys.path if isinstance(entry, str)])
            command = [sys.executable, "-P", "-u", "-c", _BOOT, path, backend, str(lifeline)]
            pipe = subprocess.PIPE
            try:
                # A session of its own keeps the terminal's Ctrl-C from it, and makes its children killable.
                self._process = subprocess.Popen(
                    command, 0, stdin=pipe, stdout=pipe, env=self._env, pass_fds=[lifeline], start_new_session=True
                )
            finally:
                os.close(lifeline)
            stack.enter_context(self._process)
            assert self._process.stdin and self._process.stdout
            with anyio.CancelScope(shield=True):
                async with anyio.create_task_group() as self._group:
                    self._inbox = Inbox(self._process.stdout.fileno())
                    self._outbox = Outbox(self._process.stdin.fileno(), self._group)
                    try:
                        task_status.started()
                        await self._read()
                    finally:
                        self.kill("the session ended")

    def request(self, method: str, params: dict[str, Any], arguments: Mapping[str, Any] | None = None) -> Reply:
        """Send a request, without waiting."""
        reply = Reply(next(self._numbers))
        if self.lost is None:
            if arguments is not None:
                params = params | {"arguments": self._encoder.arguments(arguments)}
            try:
                self._outbox.send({"id": reply.number, "method": method, "params": params})
            except WireError as error:
                self.kill(str(error))  # The two sides no longer agree on the history.
        if self.lost is None:
            self._open[reply.number] = reply
        else:
            reply.take({"lost": self.lost})
        return reply

    def cancel(self, reply: Reply) -> None:
        """Ask the worker to drop a request. One that does not is stuck, and is ended."""

        async def insist() -> None:
            with anyio.move_on_after(CANCEL_SECONDS):
                await reply.ended()
            self.cancelling.remove(reply)
            if reply.final is None:
                self.kill("it did not react to a cancellation")

        if reply.final is None:
            self._outbox.send({"method": "cancel", "params": {"id": reply.number}})
            self.cancelling.append(reply)
            self._group.start_soon(insist)

    def kill(self, why: str) -> None:
        """End the worker and its children, and fail whatever waits for it."""
        if self.lost is None:
            self.lost = why
            signal_group(self._process.pid)
            self._group.cancel_scope.cancel()
            for number in list(self._open):
                self._open.pop(number).take({"lost": why})

    def glance(self) -> None:
        """Block for up to a millisecond for a reply, which is cheaper than two turns of the event loop."""
        try:
            self._take(self._inbox.receive_within(1))
        except _GARBLED:
            self.kill(_NOT_A_MESSAGE)

    def _take(self, messages: list[dict[str, Any]]) -> None:
        for message in messages:
            if "method" in message:
                self._on_notification(message["method"], message["params"])
            elif reply := self._open.get(message["id"]):
                if "item" not in message:
                    del self._open[reply.number]
                reply.take(message)

    async def _read(self) -> None:
        try:
            while messages := await self._inbox.receive():
                self._take(messages)
        except _GARBLED:
            self.kill(_NOT_A_MESSAGE)
            return
        # The pipe closes a moment before the exit status is there to be read.
        for _ in range(50):
            if (status := self._process.poll()) is not None:
                self.kill(f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}")
                return
            await anyio.sleep(0.01)
        self.kill("it closed its pipe")
