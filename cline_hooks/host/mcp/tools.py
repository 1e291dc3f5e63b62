"""Turns a server's tools into ours."""

from __future__ import annotations

import hashlib
import re

from mcp import types

from ...data.errors import ConfigError
from ...data.frozen import Json
from ...tools.tool import Tool, ToolContext, ToolResult, failure
from .connection import Connection
from .results import output_of, reason_of


def as_tool(connection: Connection, listed: types.Tool, timeout: float) -> Tool:
    """A tool that calls `listed` on its server. Raises `ConfigError` if its input schema is invalid."""

    async def execute(input: Json, context: ToolContext) -> ToolResult:
        result = await connection.call(listed.name, input, context)
        return failure(connection.mask(reason_of(result))) if result.is_error else ToolResult(output_of(result))

    name = _tool_name(connection.name, listed.name)
    try:
        tool = Tool(name, listed.description or "", listed.input_schema, execute, timeout=timeout)
        tool.check_input({})  # Compiles the schema.
    except ConfigError as error:
        raise ConfigError(f"{str(error).rstrip('.')}. Fix the schema in the server.") from None
    return tool


def _tool_name(server: str, tool: str) -> str:
    """`server__tool`, made fit for a model in the way that Cline does, so that policies name the same tools."""
    name = f"{server}__{tool}"
    clean = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    if clean == name and len(name) <= 64:
        return name
    digest = hashlib.sha1(name.encode(errors="replace"), usedforsecurity=False).hexdigest()
    return f"{clean[:55]}_{digest[:8]}"
