"""The tools and commands of one session: those that were registered, and those of skills and MCP servers."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from anyio.abc import TaskGroup

from ..registry.contributions import Command
from ..registry.manager import PluginManager
from ..registry.reports import PluginWarning
from ..tools.tool import Tool
from .config import SessionConfig


class Offer(NamedTuple):
    """What the model and the user can call."""

    tools: dict[str, Tool]
    commands: tuple[Command, ...]
    warnings: list[PluginWarning]


async def gather_offer(
    config: SessionConfig, manager: PluginManager, group: TaskGroup, cleanup: contextlib.AsyncExitStack
) -> Offer:
    """Read the skills and connect the servers. Each part is imported only by a session that has a use for it."""
    made, plugins = manager.contributions, manager.plugins
    tools, commands = {tool.name: tool for tool in made.tools}, made.commands
    warnings: list[PluginWarning] = []
    if config.discover or any("skills" in plugin.manifest.capabilities for plugin in plugins):
        from .skills import load_skills

        taken = [command.name for command in commands]
        found, skills, warnings = load_skills(
            plugins, config.cwd, discover=config.discover, taken_tools=tools, taken_commands=taken
        )
        tools |= {tool.name: tool for tool in found}
        commands += tuple(skills)
    if made.mcp_servers and not config.dry_run:
        from .mcp import connect_servers

        found, problems = await connect_servers(plugins, group, cleanup, taken=tools, seconds=config.mcp_timeout)
        tools |= {tool.name: tool for tool in found}
        warnings += problems
    return Offer(tools, commands, warnings)
