"""Opens the SDK's transport for a server's settings."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import AsyncIterator

import anyio
import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from .settings import Local, Remote

_TAIL_BYTES = 65536


@contextlib.asynccontextmanager
async def open_transport(settings: Local | Remote, stderr: bytearray) -> AsyncIterator[Transport]:
    """A transport for `mcp.Client`. The end of a child's standard error collects in `stderr`.

    HTTP has no timeouts here: connecting and each call have their own deadlines, and a quiet stream is no fault.
    """
    match settings:
        case Local(command, args, cwd, env):
            parameters = StdioServerParameters(command=command, args=args, cwd=cwd, env=env)
            # A pipe, since what a server prints may hold its secrets, which must reach no terminal or file.
            reading, writing = os.pipe()
            with os.fdopen(reading, "rb"), os.fdopen(writing, "w") as errlog:
                async with anyio.create_task_group() as group:
                    group.start_soon(_keep_tail, reading, stderr)
                    yield stdio_client(parameters, errlog)
                    group.cancel_scope.cancel()
        case Remote(url, headers, sse=True):
            yield sse_client(url, headers, timeout=math.inf, sse_read_timeout=math.inf)
        case Remote(url, headers):
            async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
                yield streamable_http_client(url, http_client=http, keep_open_on_network_error=True)


async def _keep_tail(pipe: int, tail: bytearray) -> None:
    while True:
        await anyio.wait_readable(pipe)
        tail += os.read(pipe, _TAIL_BYTES)
        del tail[:-_TAIL_BYTES]
