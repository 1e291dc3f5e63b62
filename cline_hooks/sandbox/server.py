"""A worker process's end of the pipes: takes over stdin and stdout, answers requests, and dies with its host."""

from __future__ import annotations

import fcntl
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, NoReturn

import anyio
from anyio.abc import TaskGroup

from .._util.processes import signal_group
from ..data.errors import FAILURES, PluginError, describe
from .channel import BlockingOutbox, Inbox

Emit = Callable[[Any], None]


class Job(NamedTuple):
    """What to do for one request. `work(emit)` gives the result; `emit(item)` streams something before it."""

    work: Callable[[Emit], Awaitable[Any]]
    inline: bool = False
    """It will not suspend, so it need not pay for a task and cannot be cancelled."""


class Server:
    """Serves a host. Make it before any plugin is imported, so that no `print` can reach the pipe."""

    group: TaskGroup

    def __init__(self) -> None:
        self._inbox, self._outbox = Inbox(os.dup(0)), BlockingOutbox(os.dup(1))
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._scopes: dict[int, anyio.CancelScope] = {}

    def notify(self, method: str, **params: Any) -> None:
        """Tell the host something, from any thread."""
        self._send({"method": method, "params": params})

    async def serve(self, plan: Callable[[str, dict[str, Any]], Job]) -> None:
        """Answer requests until the host closes the pipe. `plan(method, params)` is called in their order."""
        async with anyio.create_task_group() as self.group:
            while requests := await self._inbox.receive():
                for request in requests:
                    await self._start(request, plan)
            _exit()

    async def _start(self, request: dict[str, Any], plan: Callable[[str, dict[str, Any]], Job]) -> None:
        if request["method"] == "cancel":
            if scope := self._scopes.get(request["params"]["id"]):
                scope.cancel()
            return
        number = request["id"]
        try:
            job = plan(request["method"], request["params"])
        except Exception as error:
            self._send({"id": number, "error": _wire_error(error)})
            return
        if job.inline:
            await self._answer(number, job)
        else:
            self._scopes[number] = anyio.CancelScope()
            self.group.start_soon(self._answer_in_task, number, job)

    async def _answer_in_task(self, number: int, job: Job) -> None:
        with self._scopes[number]:
            await self._answer(number, job)
        if self._scopes.pop(number).cancelled_caught:
            self._send({"id": number, "error": {"type": "Cancelled", "problem": "cancelled", "location": None}})

    async def _answer(self, number: int, job: Job) -> None:
        try:
            self._send({"id": number, "result": await job.work(lambda item: self._send({"id": number, "item": item}))})
        except FAILURES as error:
            self._send({"id": number, "error": _wire_error(error)})

    def _send(self, message: dict[str, Any]) -> None:
        try:
            self._outbox.send(message)
        except BrokenPipeError:
            _exit()


def _wire_error(error: BaseException) -> dict[str, Any]:
    if isinstance(error, PluginError):
        return {"type": type(error).__name__, "problem": error.problem, "location": error.location}
    return {"type": type(error).__name__, "problem": describe(error), "location": None}


def die_with_host(lifeline: int) -> None:
    """End this process group once the pipe `lifeline` closes, which happens however the host ends."""
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux" and os.getpgrp() == os.getpid():
        # The kernel sends the signal itself, so this works even while a plugin holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        _exit()

    threading.Thread(target=watch, daemon=True).start()


def _exit() -> NoReturn:
    """Leave at once, with any children. A plugin's threads would hold up an orderly exit."""
    signal_group(os.getpid())
    os._exit(0)
