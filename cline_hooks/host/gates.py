"""From loaded plugins to an open gate."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import attrs

from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..data.events import Event
from ..data.runs import new_id
from ..gate.gate import Gate
from ..gate.limits import HostLimits, check_plugins
from ..gate.state import Approver, GateState, Spent
from ..hooks.impls import Impl
from ..hooks.monitor import Monitor
from ..registry.context import HostServices, PluginContext, SessionInfo
from ..registry.manager import PluginManager
from ..registry.manifest import ANY_PROVIDER
from ..registry.plugin import Plugin
from ..tools.tool import Tool, ToolPolicy, defined_elsewhere
from .config import GateConfig, SessionConfig
from .dead_ends import dead_ends, dead_ends_elsewhere, idle_settings
from .loader import Loader, open_loader
from .models import built_in_providers
from .workspace import describe_workspace

ANY_SESSION = SessionInfo("dry-run", ANY_PROVIDER, ANY_PROVIDER)
"""For looking at plugins: none is left out for being meant for another model."""


class GateSettings(TypedDict, total=False):
    """The settings that a gate has in common with a session. `SessionConfig` describes each."""

    cwd: str | os.PathLike[str] | None
    tools: Sequence[Tool]
    enable_tools: bool
    tool_policies: Mapping[str, ToolPolicy | Mapping[str, Any]]
    plugin_config: Mapping[str, Mapping[str, Any]]
    discover: bool
    file_hooks: bool
    trust_workspace: bool
    sandbox: bool
    sandbox_grants: Mapping[str, Sequence[str]]
    sandbox_import_timeout: float
    strict: bool
    tolerate_setup_errors: bool
    dry_run: bool
    on_event: Callable[[Event], object] | None
    monitor: Monitor | None
    mcp_timeout: float
    observe: Sequence[str]
    max_continues: int


@contextlib.asynccontextmanager
async def open_gate(
    *plugins: object,
    approve: Approver | None = None,
    context: PluginContext | None = None,
    host_limits: HostLimits | None = None,
    accept: Sequence[str] = (),
    **settings: Unpack[GateSettings],
) -> AsyncIterator[Gate]:
    """`async with open_gate(...) as gate:` loads plugins for an agent loop of your own, and disposes of them after.

    A plugin is a class, a factory, an instance, a module, a bundled name, or a path, which starts from `cwd`. `approve`
    gets an `ApprovalRequest`, and returns `True` to let the call run. `context` is what the plugins' `setup` may know.
    An adapter passes its `host_limits`. A guard that they weaken loads only if the user names it in `accept`.
    """
    if any(isinstance(plugin, list | tuple) for plugin in plugins):
        raise ConfigError("open_gate takes each plugin as an argument of its own. Write open_gate(*plugins).")
    for name in settings.keys() - GateSettings.__annotations__.keys():
        known = [*GateSettings.__annotations__, "approve", "context", "host_limits", "accept"]
        raise ConfigError(f'open_gate has no setting "{name}". {suggest(name, known)}')
    if isinstance(accept, str):
        raise ConfigError(f'The setting accept must be a list, such as ["{accept}"].')
    given: dict[str, Any] = {"plugin_paths": plugins, "request_tool_approval": approve, **settings}
    async with open_loader(GateConfig(**given), context) as loader:
        yield await build_gate(loader, await loader.load(), limits=host_limits, accept=accept)


@contextlib.asynccontextmanager
async def open_dry_gate(config: GateConfig, context: PluginContext) -> AsyncIterator[tuple[Gate, list[Plugin]]]:
    """A gate to look at rather than use, and its active plugins in load order."""
    async with open_loader(config, context) as loader:
        gate = await build_gate(loader, plugins := await loader.load(), ANY_SESSION)
        active = {(info.name, info.path) for info in gate.plugins}
        yield gate, [each for each in plugins if not each.left_out and (each.name, each.source.file) in active]


async def build_gate(
    loader: Loader,
    plugins: Sequence[Plugin],
    info: SessionInfo | None = None,
    base_url: str | None = None,
    start_session: Callable[..., Awaitable[Any]]
    | str = "work in a gate, which has no model. Run the plugin in a session",
    spent: Spent | None = None,
    *,
    limits: HostLimits | None = None,
    accept: Sequence[str] = (),
) -> Gate:
    """Set the plugins up, and gather what they offer. The gate lasts until the loader closes."""
    config, site, shared = loader.config, loader.site, loader.site.context
    info = info or shared.session or SessionInfo(new_id("session"))
    state = GateState(
        session_id=info.session_id,
        parent_agent_id=info.parent_agent_id,
        workspace_root=config.cwd,
        group=site.group,
        policies=config.tool_policies if config.enable_tools else {"*": ToolPolicy(enabled=False)},
        approve=config.request_tool_approval,
        listener=Impl("the host", "on_event", config.on_event, math.inf) if config.on_event else None,
        dry_run=config.dry_run,
        max_continues=config.max_continues,
        spent=spent or Spent(),
        limits=limits,
    )
    workspace = shared.workspace_info
    if workspace is None and config.cwd is not None:
        workspace = await describe_workspace(config.cwd, site.git_limiter)
    skill_folders: list[Path] = []
    host = shared._host or HostServices(state.steering.append, state.announce, start_session, skill_folders)
    session = shared.session or info
    state.manager = manager = PluginManager(
        wanted := [plugin for plugin in plugins if not plugin.left_out],
        attrs.evolve(shared, session=session, workspace_info=workspace, dry_run=config.dry_run, host=host),
        plugin_config=config.plugin_config,
        tools=config.tools,
        providers=built_in_providers(base_url),
        on_decision=state.report,
        monitor=config.monitor,
        task_group=site.group,
    )
    await manager.initialize(config.tolerate_setup_errors)
    loader.cleanup.push_async_callback(state.close)

    made, active = manager.contributions, manager.plugins
    lacks = limits.lacks if limits else {}
    if limits is not None:
        loader.warnings += check_plugins(limits, active, manager.hook.impls, accept)
    tools, commands = {tool.name: tool for tool in made.tools}, list(made.commands)
    # Skills and MCP are imported only where they have a use.
    if "skills" not in lacks and (config.discover or any("skills" in each.manifest.capabilities for each in active)):
        from .skills import add_skills

        loader.warnings += add_skills(active, config, tools, commands, skill_folders)
    if made.mcp_servers and not config.dry_run and "mcp" not in lacks:
        from .mcp import connect_servers

        approved = {plugin.name: plugin.source.auto_approve for plugin in wanted if plugin.error is None}
        loader.warnings += await connect_servers(active, approved, tools, loader)
    if not info.depth:  # A sub-agent would only say it all again.
        names = {plugin.name for plugin in active}
        loaded = [plugin for plugin in wanted if plugin.name in names and not plugin.error]
        if limits is None:
            loader.warnings += dead_ends(loaded, tools)
        elif limits.tools is None:
            state.on_first_request = lambda offered: dead_ends_elsewhere(loaded, offered)
        else:
            loader.warnings += dead_ends_elsewhere(loaded, [defined_elsewhere(name) for name in limits.tools])
        # A loop of the user's own may bring tools later; and a dry run connects no MCP server.
        has_all = bool(tools) and isinstance(config, SessionConfig) and not config.dry_run
        loader.warnings += idle_settings(config, tools, [plugin.name for plugin in wanted], has_all_tools=has_all)
    state.tools = tuple(tools.values())
    return Gate(state, commands, loader.warnings)
