"""Turns a server's tools and their results into ours."""

from __future__ import annotations

import hashlib
import re

from mcp import types

from ...data.errors import ConfigError
from ...data.frozen import Json, as_text
from ...tools.tool import Tool, ToolContext, ToolResult, failure
from .connection import Connection


def as_tool(connection: Connection, listed: types.Tool) -> Tool:
    """A tool that calls `listed` on its server. Raises `ConfigError` if its input schema is invalid."""

    async def execute(input: Json, context: ToolContext) -> ToolResult:
        result = await connection.call(listed.name, input, context)
        if result.is_error:
            text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
            return failure(connection.mask(text or as_text(_output(result)) or "The tool failed, and gave no reason."))
        return ToolResult(_output(result))

    try:
        tool = Tool(_tool_name(connection.name, listed.name), listed.description or "", listed.input_schema, execute)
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


def _output(result: types.CallToolResult) -> Json:
    """The plainest JSON that holds the result. Beside structured content, text is by convention a copy of it."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if len(texts) < len(result.content):
        return result.model_dump(
            mode="json", by_alias=True, exclude_none=True, include={"content", "structured_content"}
        )
    return "\n".join(texts) if result.structured_content is None else result.structured_content
