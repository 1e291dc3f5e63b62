"""Cline's file hooks: each script in a hook folder becomes an ordinary plugin."""

from __future__ import annotations

import os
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


def script_plugin(source: Source, settings: Mapping[str, Any], cwd: Path | None) -> Plugin:
    """The plugin that runs one script. `settings` is `plugin_config["file-hooks"]`; a bad one raises `ConfigError`."""
    terms = read_settings(settings)
    return read_plugin(
        attrs.evolve(source, optional=False),
        getattr(events, event_of(source.path) or "")(_name_of(source, cwd), Script(source, terms.timeout), terms),
    )


def _name_of(source: Source, cwd: Path | None) -> str:
    if source.origin == "workspace":
        return os.path.relpath(source.path, cwd)
    for home in (Path.home(), real_path(Path.home())):
        if source.path.is_relative_to(home):
            return f"~/{source.path.relative_to(home).as_posix()}"
    return str(source.path)
