"""Tries plugins out, refuses what cannot work inside Cline, and describes the rest for the shim."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...data.errors import ConfigError
from ...data.events import EVENT_TYPES
from ...host.config import GateConfig
from ...host.gates import open_dry_gate
from ...registry.context import PluginContext, WorkspaceInfo
from ...registry.reports import PluginInfo
from ...registry.source import Source
from .guest import definition
from .inputs import CLINE_TOOLS

_CAPABILITIES = ("hooks", "tools", "commands", "rules", "messageBuilders")


async def describe_plugins(sources: Sequence[Source]) -> dict[str, Any]:
    """What the shim registers for these plugins. Their `setup` runs, as a dry run."""
    context = PluginContext(workspace_info=WorkspaceInfo(Path.cwd()))
    async with open_dry_gate(GateConfig(extensions=sources, dry_run=True), context) as (gate, _):
        plugins, made, impls = gate.plugins, gate.manager.contributions, gate.manager.hook.impls
        heard = gate.manager.hook.heard

    tools = {tool.name for tool in made.tools}
    if problems := [f'  Plugin "{each.name}": {problem}' for each in plugins for problem in _obstacles(each, tools)]:
        raise ConfigError("\n".join(["This cannot work inside Cline. Remove it, or leave the plugin out.", *problems]))

    hooks = {
        hook: sorted({name for impl in chain for name in (*impl.shape.positional, *impl.shape.keywords)})
        for hook, chain in impls.items()
        if chain
    }
    if "after_model" in hooks:
        hooks.setdefault("before_model", [])  # It delivers that hook's context.
    # Only that hook can have Cline ask, or refuse a tool that a request has hidden.
    if "before_model" in hooks or any(tool.needs_approval for tool in made.tools):
        hooks.setdefault("before_tool", [])
    declared = {capability for plugin in plugins for capability in plugin.manifest.capabilities}
    return {
        "names": [plugin.name for plugin in plugins],
        # The shim itself needs hooks, to make the failures of all the rest count.
        "capabilities": [name for name in _CAPABILITIES if name in declared or name == "hooks"],
        "hooks": hooks,
        **({"events": sorted(heard)} if 0 < len(heard) < len(EVENT_TYPES) else {}),
        "tools": [definition(tool) | {"seconds": _seconds(tool.timeout)} for tool in made.tools],
        "commands": [{"name": command.name, "description": command.description} for command in made.commands],
    }


def _seconds(timeout: float | None) -> float:
    """Cline has no way to say "no limit", so a day stands for it."""
    day = 24 * 60 * 60
    return min(timeout or day, day)


def _obstacles(plugin: PluginInfo, exported_tools: Collection[str]) -> Iterator[str]:
    for capability in plugin.manifest.capabilities:
        if capability not in _CAPABILITIES:
            yield f'the "{capability}" capability is not exported.'
    if plugin.manifest.provider_ids or plugin.manifest.model_ids:
        yield "it has provider_ids or model_ids, and Cline does not tell a plugin the session's model."
    if plugin.manifest.hold_stream:
        yield "it has hold_stream, and Cline shows a reply as it streams."
    for tool in plugin.contributions.tools:
        if tool.name in CLINE_TOOLS:
            yield f"Cline's own tool \"{tool.name}\" would take the place of this plugin's."
        if tool.completes_run:
            yield f'tool "{tool.name}" has completes_run, which Cline can lose on the way from a plugin.'
    for rule in plugin.contributions.rules:
        if (tool_name := rule.when_tool_available) is not None and tool_name not in exported_tools:
            yield f'rule "{rule.id}" waits for the tool "{tool_name}", and Cline does not tell a rule what is on offer.'
