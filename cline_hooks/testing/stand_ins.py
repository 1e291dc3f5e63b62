"""Tools for the calls that no plugin under test provides."""

from __future__ import annotations

import functools

import attrs

from ..registry.api import PluginApi, Staging
from ..registry.context import PluginContext
from ..tools.tool import Tool, ToolContext


async def _do_nothing(input: object, context: ToolContext) -> str:
    return "ok"


@functools.cache
def workspace_stand_ins() -> dict[str, Tool]:
    """The workspace tools' real schemas, which most guards are written for, with none of their effects."""
    from ..plugins import workspace_tools

    staging = Staging(workspace_tools.name, None, workspace_tools.manifest.capabilities, {})
    workspace_tools.setup(PluginApi(staging), PluginContext())
    return {tool.name: attrs.evolve(tool, execute=_do_nothing) for tool in staging.commit().tools}


@functools.lru_cache(maxsize=256)
def stand_in_tool(name: str) -> Tool:
    """A tool of this name that does nothing."""
    return workspace_stand_ins().get(name) or Tool(name, "A stand-in.", {"type": "object"}, _do_nothing)
