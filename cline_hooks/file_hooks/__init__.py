"""Cline's file hooks: each script in a hook folder becomes an ordinary plugin."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from ..loading.paths import real_path
from ..loading.scripts import event_of
from ..registry.plugin import Plugin, read_plugin
from ..registry.source import Source
from . import events
from .script import Script
from .settings import read_settings


def script_plugin(source: Source, settings: Mapping[str, Any]) -> Plugin:
    """The plugin that runs one script. `settings` is `plugin_config["file-hooks"]`; a bad one raises `ConfigError`."""
    terms = read_settings(settings)
    # Trust was given to what the workspace holds now, and the agent can write there.
    script = Script(source.path, terms.timeout, pinned=source.origin == "workspace")
    return read_plugin(
        attrs.evolve(source, optional=False),
        getattr(events, event_of(source.path) or "")(_name_of(source), script, terms),
    )


def _name_of(source: Source) -> str:
    if source.origin == "workspace":
        return "/".join(source.path.parts[-3:])
    for home in (Path.home(), real_path(Path.home())):
        if source.path.is_relative_to(home):
            return f"~/{source.path.relative_to(home).as_posix()}"
    return str(source.path)
