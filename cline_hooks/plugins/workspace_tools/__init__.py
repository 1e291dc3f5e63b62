"""The bundled plugin `workspace-tools`: read, search and edit the workspace, and run commands in it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from cline_hooks import ConfigError, Manifest, PluginApi, PluginContext, create_tool

from .commands import Shell
from .edits import editor
from .reader import Reader
from .searcher import Searcher

name = "workspace-tools"
manifest = Manifest(capabilities=["tools"])

_DEFAULTS = {"command_timeout": 30, "search_timeout": 30}


def setup(api: PluginApi, ctx: PluginContext) -> None:
    """Register the four tools."""
    seconds = _timeouts(ctx.config)
    api.register_tool(create_tool(Reader(ctx).read_files, timeout=10))
    api.register_tool(create_tool(editor, needs_approval=True))
    # These two time each item themselves, so that a timeout still returns the output so far.
    api.register_tool(create_tool(Searcher(seconds["search_timeout"]).search_codebase, timeout=None))
    api.register_tool(create_tool(Shell(seconds["command_timeout"]).run_commands, timeout=None, needs_approval=True))


def _timeouts(config: Mapping[str, Any]) -> dict[str, float]:
    for key, value in config.items():
        if key not in _DEFAULTS:
            raise ConfigError(f'there is no setting "{key}". Choose from: {", ".join(_DEFAULTS)}.')
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise ConfigError(f'the setting "{key}" must be a positive number of seconds, not {value!r}.')
    return {**_DEFAULTS, **config}
