"""The warm process of one session. It ends with the session, when idle, or when a plugin blocks it for too long."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import logging
import math
import os
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import anyio
import anyio.abc

from ..._util.log import log
from ..._util.printable import plain
from ...data.errors import ClineHooksError, WireError, describe
from ...data.files import parse_json
from ...host.config import GateConfig
from ...host.site import open_site
from ...registry.context import ClientInfo, PluginContext
from .agent import Agent
from .client import seconds_for
from .conversation import Conversation
from .keeper import Keeper
from .known import AGENTS

IDLE_SECONDS = 30 * 60


def inherited_listener() -> socket.socket:
    """The socket that the client passes as standard input, which no plugin or child must get hold of."""
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return listener


async def serve(
    listener: socket.socket, agent: Agent, config: GateConfig, accept: Sequence[str], timeout: float
) -> None:
    """Answer one event on each connection, until the session is over."""
    with listener, _Warnings().collecting() as warnings:
        async with open_site(PluginContext(client=ClientInfo(agent.limits.host))) as site:
            keeper = Keeper(site, config, agent.limits, accept)
            site.cleanup.push_async_callback(keeper.aclose)
            await _Server(listener, agent, Conversation(agent, keeper, config.cwd), warnings, timeout).run()


class _Warnings(logging.Handler):
    """Keeps warnings for the user, who never sees this process's output."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.waiting: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        name = getattr(record, "plugin_name", "cline-hooks")
        self.waiting[plain(f"{name}: {record.getMessage()}")] = None

    @contextlib.contextmanager
    def collecting(self) -> Iterator[dict[str, None]]:
        log.addHandler(self)
        try:
            yield self.waiting
        finally:
            log.removeHandler(self)


class _Server:
    def __init__(
        self,
        listener: socket.socket,
        agent: Agent,
        conversation: Conversation,
        warnings: dict[str, None],
        timeout: float,
    ) -> None:
        self._listener, self._agent, self._conversation = listener, agent, conversation
        self._path = Path(listener.getsockname())
        self._warnings, self._timeout = warnings, timeout
        self._deadlines: list[float] = []
        self._is_withdrawn = False
        self._listening = anyio.CancelScope(deadline=anyio.current_time() + IDLE_SECONDS)

    async def run(self) -> None:
        self._listener.setblocking(False)
        async with anyio.create_task_group() as group:
            with self._listening:
                while True:
                    await anyio.wait_readable(self._listener)
                    self._accept_all(group)
            self._withdraw()
            self._accept_all(group)
        with contextlib.suppress(FileNotFoundError):
            if not (file := self._path.with_suffix(".log")).stat().st_size:
                file.unlink()

    def _accept_all(self, group: anyio.abc.TaskGroup) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                group.start_soon(self._serve_one, self._listener.accept()[0])

    def _withdraw(self) -> None:
        """Remove the socket, but only once: after that, the path may be another server's."""
        if not self._is_withdrawn:
            self._is_withdrawn = True
            self._path.unlink(missing_ok=True)

    async def _serve_one(self, connection: socket.socket) -> None:
        with contextlib.suppress(anyio.BrokenResourceError, ValueError):  # The client has gone.
            async with await anyio.abc.UNIXSocketStream.from_socket(connection) as stream:
                if data := b"".join([chunk async for chunk in stream]):
                    await stream.send(json.dumps(await self._reply(data)).encode())

    async def _reply(self, data: bytes) -> dict[str, str]:
        event: dict[str, Any] = {}
        try:
            event = parse_json(data.decode("utf-8-sig"), "the event")
            with self._limit(seconds := seconds_for(event["hook_event_name"], self._timeout)):
                return await self._answer(event)
            problem = (
                f"the plugins took more than {seconds:g} s. Find the slow one, or install with a longer --timeout."
            )
        except Exception as error:
            if not isinstance(error, ClineHooksError):
                log.exception("An event could not be answered.")
            problem = "\n".join([describe(error), *getattr(error, "__notes__", ())])
        if self._agent.events.get(event.get("hook_event_name", "")) == "after_tool":
            # It is too late to refuse the call. Its output must be kept from the model.
            return {
                "answer": json.dumps(self._conversation.stop("after_tool", event, plain(f"cline-hooks: {problem}")))
            }
        return {"error": problem}

    async def _answer(self, event: dict[str, Any]) -> dict[str, str]:
        name = event["hook_event_name"]
        if (moment := self._agent.events.get(name)) is None:
            for other in (other for other, agent in AGENTS.items() if name in agent.events):
                raise WireError(f"{name} is not an event of {self._agent.limits.host}. Use `cline-hooks hook {other}`.")
            return {}
        if moment == "end":
            self._withdraw()  # Before the answer, since the session may be resumed at once.
            self._listening.cancel()
        answer = await self._conversation.answer(moment, event)
        warnings = "\n".join(self._warnings)
        # A message beside a tool's verdict could be taken for its reason.
        if warnings and (not answer or moment in ("prompt", "reply")):
            answer["systemMessage"] = "\n".join(filter(None, [warnings, answer.get("systemMessage")]))
            self._warnings.clear()
        return {"answer": json.dumps(answer), "log": warnings and f"{warnings}\n"}

    @contextlib.contextmanager
    def _limit(self, seconds: float) -> Iterator[None]:
        """Cancel the block in time. A plain hook cannot be cancelled, so the process then ends, with a traceback."""
        self._deadlines.append(deadline := time.monotonic() + seconds + 1)
        self._set_alarms()
        try:
            with anyio.move_on_after(seconds):
                yield
        finally:
            self._deadlines.remove(deadline)
            self._set_alarms()

    def _set_alarms(self) -> None:
        if self._deadlines:
            self._listening.deadline = math.inf
            faulthandler.dump_traceback_later(max(max(self._deadlines) - time.monotonic(), 0.1), exit=True, file=2)
        else:
            self._listening.deadline = anyio.current_time() + IDLE_SECONDS
            faulthandler.cancel_dump_traceback_later()
