"""The MCP servers that plugins register, as tools of one session."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import anyio
import attrs

from ...data.errors import ConfigError, import_extra
from ...registry.reports import PluginInfo, PluginWarning, warn
from ...tools.tool import Tool
from ..config import CommandLineConfig, GateConfig
from ..loader import Loader
from .settings import read_settings
from .timeouts import DEFAULT_SECONDS, read_timeout


async def connect_servers(
    plugins: Sequence[PluginInfo],
    approved: Mapping[str, bool | frozenset[str] | None],
    tools: dict[str, Tool],
    loader: Loader,
) -> list[PluginWarning]:
    """Connect every server at once, and add their tools. Returns a warning for each server or tool that is left out.

    `approved` has each plugin's `auto_approve` setting. The connections last until `loader` closes.
    """
    import_extra("mcp.client.client", "mcp", '"mcp>=2"')  # Version 1 of the SDK has no such module.
    from .connection import Connection, close_all
    from .tools import as_tool

    group, config = loader.site.group, loader.config
    warnings: list[PluginWarning] = []
    owners: dict[Connection, PluginInfo] = {}

    def report(type: str, plugin: PluginInfo, problem: str) -> None:
        warnings.append(warn(type, plugin.name, problem, plugin.path))

    loader.cleanup.push_async_callback(close_all, owners)
    for plugin in plugins:
        for server in plugin.contributions.mcp_servers:
            try:
                owners[Connection(server.name, read_settings(server, plugin.path), group)] = plugin
            except ConfigError as error:
                report("mcp_server_unavailable", plugin, f'MCP server "{server.name}" was skipped: {error}')

    started = anyio.current_time()
    for connection, plugin in owners.items():
        complain = functools.partial(report, "mcp_settings_invalid", plugin)
        timeout = read_timeout(connection.name, complain) if config.discover else None
        # As in Cline, a long timeout is also how a user gives a slow server time to start.
        seconds = max(config.mcp_timeout, timeout or 0)
        with anyio.CancelScope(deadline=started + seconds):
            await connection.settled.wait()
        if not connection.settled.is_set():
            connection.give_up(f"it did not list its tools in {seconds:g} s", "If it is just slow, raise mcp_timeout.")
        if connection.problem is not None:
            report("mcp_server_unavailable", plugin, connection.problem)
        for listed in connection.listing:
            try:
                tool = as_tool(connection, listed, timeout or DEFAULT_SECONDS)
                if tool.name in tools:
                    raise ConfigError(f'the name "{tool.name}" is taken. Rename the server, or the other tool.')
                asks = _needs_approval({tool.name, listed.name}, approved.get(plugin.name), config)
                tools[tool.name] = attrs.evolve(tool, needs_approval=asks)
            except ConfigError as error:
                problem = f'a tool of MCP server "{connection.name}" was left out: {connection.mask(str(error))}'
                report("mcp_tool_skipped", plugin, problem)
    return warnings


def _needs_approval(names: set[str], approved: bool | frozenset[str] | None, config: GateConfig) -> bool:
    if approved is None:
        return isinstance(config, CommandLineConfig) and config.mcp_needs_approval()
    return not approved if isinstance(approved, bool) else names.isdisjoint(approved)
