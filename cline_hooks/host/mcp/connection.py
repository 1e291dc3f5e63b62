"""One server's client, from its start to its end."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import re
from collections.abc import AsyncIterator, Collection
from typing import Any

import anyio
import httpx2
import mcp
from anyio.abc import TaskGroup
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ..._util.processes import Tail, pump
from ...data.errors import ClineHooksError, describe
from ...data.frozen import Json
from ...tools.tool import ToolContext
from .settings import Local, Remote

MAX_PAGES = 100
"""How many pages a tool list may have."""

_MAX_QUOTED_CHARS = 300
_MIN_SECRET_CHARS = 4  # Masking a value such as "1" would garble messages and hide nothing.
# Before mcp 2.4, to which Strands holds its users, one network error ends the connection.
_KEEP_OPEN: dict[str, Any] = dict.fromkeys(
    {"keep_open_on_network_error"} & inspect.signature(streamable_http_client).parameters.keys(), True
)


class Connection:
    """A client in a task of its own, as the SDK needs the task that opened it to close it.

    Once `settled` is set, either `listing` has the server's tools or `problem` says why it has none.
    """

    def __init__(self, name: str, settings: Local | Remote, group: TaskGroup) -> None:
        self.name = name
        self.listing: list[mcp.types.Tool] = []
        self.problem: str | None = None
        self.settled = anyio.Event()
        self._settings = settings
        self._stderr = Tail(65536)
        self._client: mcp.Client | None = None
        self._scope = anyio.CancelScope()
        self._ended = anyio.Event()
        group.start_soon(self._hold, name=f"MCP server {name}")

    async def call(self, tool: str, input: Json, context: ToolContext) -> mcp.types.CallToolResult:
        """Call one of the server's tools, passing its progress on to `context`."""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            context.emit_update({"progress": progress, "total": total, "message": message})

        if self._client is None:
            raise ClineHooksError(self.problem or f'MCP server "{self.name}" is closed.')
        try:
            return await self._client.call_tool(tool, input, progress_callback=report)
        except Exception as error:
            problem = f'MCP server "{self.name}" failed: {self.mask(describe(error))}'
        # Raised out here, so that the unmasked error is not its context.
        raise ClineHooksError(problem)

    def give_up(self, reason: str, fix: str) -> None:
        """Start to shut the server down, and word the `problem`."""
        self._scope.cancel()
        lines = self.mask(self._stderr.text).strip().splitlines()
        last_words = f" It last printed {lines[-1][-_MAX_QUOTED_CHARS:]!r}." if lines else ""
        self.problem = f'MCP server "{self.name}" is unavailable: {reason.rstrip(".")}.{last_words} {fix}'

    def mask(self, text: str) -> str:
        """`text` without the server's secrets, or any word of one, such as the token of `Bearer <token>`."""
        parts = {part for secret in self._settings.secrets for part in (secret, *secret.split())}
        secrets = sorted((part for part in parts if len(part) >= _MIN_SECRET_CHARS), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, secrets)), "***", text) if secrets else text

    async def _hold(self) -> None:
        try:
            with self._scope:
                async with _open_transport(self._settings, self._stderr) as transport, mcp.Client(transport) as client:
                    self.listing, self._client = await _list_tools(client), client
                    self.settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            suspects = "command, args, cwd and env" if isinstance(self._settings, Local) else "url and headers"
            self.give_up(self.mask(describe(error)).partition("\n")[0], f"Check that it runs, and its {suspects}.")
        finally:
            self._client = None
            self.settled.set()
            self._ended.set()


async def close_all(connections: Collection[Connection]) -> None:
    """End the connections together, and wait until their processes are gone. The SDK bounds that wait."""
    for connection in connections:
        connection._scope.cancel()
    for connection in connections:
        await connection._ended.wait()


async def _list_tools(client: mcp.Client) -> list[mcp.types.Tool]:
    tools: list[mcp.types.Tool] = []
    if client.server_capabilities.tools is None:
        return tools
    cursor: str | None = None
    followed = set()
    for _ in range(MAX_PAGES):
        # An empty cursor is a cursor. But older servers send one after their last page, and when they get it back
        # they either refuse it or start again.
        try:
            page = await client.list_tools(cursor=cursor)
        except mcp.MCPError as error:
            if cursor == "" and error.code != mcp.types.CONNECTION_CLOSED:
                return tools
            raise
        known = {tool.name for tool in tools}
        tools += (new := [tool for tool in page.tools if tool.name not in known])
        followed.add(cursor)
        if (cursor := page.next_cursor) is None or (cursor in followed and not new):
            return tools
    raise ClineHooksError(f"its tool list did not end after {MAX_PAGES} pages")


@contextlib.asynccontextmanager
async def _open_transport(settings: Local | Remote, stderr: Tail) -> AsyncIterator[Transport]:
    """A transport for `mcp.Client`. The end of a child's standard error collects in `stderr`.

    HTTP has no timeouts here: connecting and each call have their own deadlines, and a quiet stream is no fault.
    """
    match settings:
        case Local(command, args, cwd, env):
            parameters = mcp.StdioServerParameters(command=command, args=args, cwd=cwd, env=env)
            # A pipe, since what a server prints may hold its secrets, which must reach no terminal or file.
            reading, writing = os.pipe()
            with os.fdopen(reading, "rb"), os.fdopen(writing, "w") as errlog:
                async with anyio.create_task_group() as group:
                    group.start_soon(pump, reading, stderr.write)
                    yield mcp.stdio_client(parameters, errlog)
                    group.cancel_scope.cancel()
        case Remote(url, headers, sse=True):
            yield sse_client(url, headers, timeout=math.inf, sse_read_timeout=math.inf)
        case Remote(url, headers):
            async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
                yield streamable_http_client(url, http_client=http, **_KEEP_OPEN)
