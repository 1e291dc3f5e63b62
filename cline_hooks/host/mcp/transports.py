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

from ..._util.processes import Tail, pump
from .settings import Local, Remote


@contextlib.asynccontextmanager
async def open_transport(settings: Local | Remote, stderr: Tail) -> AsyncIterator[Transport]:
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
                    group.start_soon(pump, reading, stderr.write)
                    yield stdio_client(parameters, errlog)
                    group.cancel_scope.cancel()
        case Remote(url, headers, sse=True):
            yield sse_client(url, headers, timeout=math.inf, sse_read_timeout=math.inf)
        case Remote(url, headers):
            async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
                yield streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
