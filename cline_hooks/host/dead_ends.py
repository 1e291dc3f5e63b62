"""Warns of the tests, hooks and settings that can never fire, given the tools that there are."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from .._util.spelling import closest
from ..loading.mentions import mentions_of
from ..loading.script_mentions import script_mentions
from ..loading.settings import FILE_HOOKS
from ..registry.plugin import Plugin
from ..registry.reports import PluginWarning, warn
from ..tools.tool import Tool
from ..tools.well_known import FOREIGN, PRESENT, RETIRED, counterpart
from .config import GateConfig

# The keys of Cline's tools, for where those are not loaded; and the keys that other agents have in their place.
_KEYS = {"run_commands": {"commands"}, "read_files": {"files"}, "editor": {"path", "old_text", "new_text"}}
_RENAMED_KEYS = {"command": "commands", "cmd": "commands", "file_path": "path", "content": "new_text", "path": "files"}

_Comparison = Callable[[Mapping[str, str], set[str], Mapping[str, Tool]], Iterator[tuple[str, str]]]


def dead_ends(plugins: Sequence[Plugin], tools: Mapping[str, Tool]) -> list[PluginWarning]:
    """What the text of each plugin and script shows, in a host whose tools are like Cline's."""
    return [warning for plugin in plugins for warning in _warnings(plugin, tools, _among_clines)]


def dead_ends_elsewhere(plugins: Sequence[Plugin], tools: Sequence[Tool]) -> list[PluginWarning]:
    """The same in another host, where it is Cline's names that are foreign."""
    by_name = {tool.name: tool for tool in tools}
    return [warning for plugin in plugins for warning in _warnings(plugin, by_name, _among_others)]


def _warnings(plugin: Plugin, tools: Mapping[str, Tool], compare: _Comparison) -> Iterator[PluginWarning]:
    found = list(script_mentions(plugin.source) if plugin.source.is_script else mentions_of(plugin))
    named = {name: where for each in found for name, where in each.tools.items()}
    ask = 'read "effects" in its input' if plugin.source.is_script else "ask tool.effects(input)"
    fix = f"To judge a call on any host, {ask}."
    for type, problem in compare(named, {key for each in found for key in each.keys}, tools):
        yield warn(type, plugin.name, f"{problem} {fix}", plugin.source.file)
    for key, real in (pair for each in found for pair in each.absent_keys.items()):
        problem = f"the script reads {key}, which it is never given. Read {real}. {fix}"
        yield warn("dead_input_key", plugin.name, problem, plugin.source.file)
    for name, where in {name: where for each in found for name, where in each.twice.items()}.items():
        rename = f'Merge the two, or rename one and mark it @hookimpl(specname="{name}").'
        problem = f"{where} defines {name} again, so the earlier one never runs."
        fix = "Merge them." if name == "setup" else rename
        yield warn("defined_twice", plugin.name, f"{problem} {fix}", plugin.source.file)


def _among_others(named: Mapping[str, str], keys: set[str], tools: Mapping[str, Tool]) -> Iterator[tuple[str, str]]:
    is_portable = not tools.keys().isdisjoint(named)
    for name, where in named.items():
        match = None if name in tools else closest(name, sorted(tools.keys() - named.keys()), cutoff=0.85)
        if match or (name in PRESENT | RETIRED | FOREIGN and not is_portable):
            hint = f'Did you mean "{match}"?' if match else "It is another agent's."
            yield "dead_tool_name", f'{where} tests for "{name}", but there is no such tool here. {hint}'
    present = {key for tool in tools.values() for key in tool.input_schema.get("properties", ())}
    if "commands" in keys - present and "command" not in keys:
        yield "dead_input_key", 'it looks for "commands" in the input, as in Cline, and no tool here has that.'


def _among_clines(named: Mapping[str, str], keys: set[str], tools: Mapping[str, Tool]) -> Iterator[tuple[str, str]]:
    for name, where in named.items():
        # One that also names the present tool is only being portable.
        if (hint := _hint(name, tools)) and not (name in RETIRED | FOREIGN and counterpart(name) in named):
            yield "dead_tool_name", f'{where} tests for "{name}", but there is no such tool here. {hint}'
    for old in sorted(keys & _RENAMED_KEYS.keys()):
        if _RENAMED_KEYS[old] not in keys and _lack(old, named, tools):
            problem = f'it looks for "{old}" in the input of tools that have "{_RENAMED_KEYS[old]}" instead.'
            yield "dead_input_key", problem


def _lack(key: str, named: Collection[str], tools: Mapping[str, Tool]) -> bool:
    """Whether the tools that a plugin names, or else all there are, are Cline's and others that have no such key."""
    meant = [name for name in named if name in tools or name in PRESENT] or ([] if named else list(tools))
    schemas = (tools[name].input_schema.get("properties") if name in tools else _KEYS.get(name) for name in meant)
    return not _KEYS.keys().isdisjoint(meant) and all(keys and key not in keys for keys in schemas)


def _hint(name: str, tools: Collection[str]) -> str | None:
    """What to write instead, if `name` is a retired tool's, another agent's, or a slip away from one that exists."""
    if name in tools or name in PRESENT:
        return None
    if name.startswith("mcp__") and name.count("__") > 1:
        return f'An MCP tool here has no such prefix: "{name.removeprefix("mcp__")}".'
    if name in RETIRED | FOREIGN:
        origin = "Cline has retired it" if name in RETIRED else "It is another agent's"
        return f'{origin}, and the nearest in Cline is "{counterpart(name)}".'
    match = closest(name, sorted({*tools, *PRESENT}), cutoff=0.85)
    return f'Did you mean "{match}"?' if match else None


def idle_settings(
    config: GateConfig, tools: Collection[str], plugins: Collection[str], *, has_all_tools: bool
) -> list[PluginWarning]:
    """The host's entries that match no tool or plugin. Unless it `has_all_tools`, any other name may be a tool's."""
    problems = []
    for name in sorted(config.tool_policies.keys() - {"*", *tools}):
        unknown = "Correct the name, or remove the entry." if has_all_tools and name not in PRESENT else None
        near = closest(name, sorted({*tools} - config.tool_policies.keys()), cutoff=0.8)
        if hint := _hint(name, tools) or (near and f'Did you mean "{near}"?') or unknown:
            problems.append(f'tool_policies has an entry for "{name}", which does not exist. {hint}')
    for name in sorted(config.plugin_config.keys() - (known := {FILE_HOOKS, *plugins})):
        if near := closest(name, sorted(known - config.plugin_config.keys()), cutoff=0.8):
            problems.append(f'plugin_config has an entry for "{name}", which does not exist. Did you mean "{near}"?')
    return [warn("unknown_setting_target", "the host", problem) for problem in problems]
