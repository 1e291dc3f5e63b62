"""Warns of the tests, hooks and settings that can never fire, given the tools that there are."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from .._util.spelling import closest
from ..loading.mentions import mentions_of
from ..loading.settings import FILE_HOOKS
from ..registry.plugin import Plugin
from ..registry.reports import PluginWarning, warn
from ..tools.well_known import FOREIGN, PRESENT, RETIRED, counterpart
from .config import GateConfig

# Each present tool's key, and the one that its forerunner had.
_RENAMED_KEYS = {"run_commands": ("commands", "command"), "read_files": ("files", "path")}
_KEYS_HERE = {
    "tool_name": "preToolUse.toolName",
    "tool_input": "tool_call.input",
    "tool_response": "tool_result.output",
}


def dead_ends(plugins: Sequence[Plugin], tools: Collection[str]) -> list[PluginWarning]:
    """What the text of each plugin and script shows."""
    return [
        warn(type, plugin.name, problem, plugin.source.file)
        for plugin in plugins
        for type, problem in _problems(plugin, tools)
    ]


def _problems(plugin: Plugin, tools: Collection[str]) -> Iterator[tuple[str, str]]:
    found = list(mentions_of(plugin))
    named = {name: where for each in found for name, where in each.tools.items()}
    keys = {key for each in found for key in each.keys}
    ask = 'read "effects" in its input' if plugin.source.is_script else "ask tool.effects(input)"
    fix = f"To judge a call on any host, {ask}."
    for name, where in named.items():
        # One that also names the present tool is only being portable.
        if (hint := _hint(name, tools)) and not (name in RETIRED | FOREIGN and counterpart(name) in named):
            yield "dead_tool_name", f'{where} tests for "{name}", but there is no such tool here. {hint} {fix}'
        elif name in _RENAMED_KEYS and named.keys() <= _RENAMED_KEYS.keys():
            key, old = _RENAMED_KEYS[name]
            if old in keys and key not in keys:
                yield "dead_input_key", f'{where} looks for "{old}" in the input of {name}, which has "{key}". {fix}'
    for key in (key for each in found for key in each.foreign_keys):
        yield "dead_input_key", f'the script reads "{key}", which its input never has. Read "{_KEYS_HERE[key]}". {fix}'
    for name, where in {name: where for each in found for name, where in each.twice.items()}.items():
        fix = (
            f'Merge the two, or rename one and mark it @hookimpl(specname="{name}").'
            if name != "setup"
            else "Merge them."
        )
        yield "defined_twice", f"{where} defines {name} again, so the earlier one never runs. {fix}"


def _hint(name: str, tools: Collection[str]) -> str | None:
    """What to write instead, if `name` is a retired tool's, another agent's, or a slip away from one that exists."""
    if name in tools or name in PRESENT:
        return None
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
