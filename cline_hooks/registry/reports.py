"""What the registry says about its plugins."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from .._util.log import log
from ..data.errors import HookError, PluginError
from .contributions import Contributions
from .manifest import Manifest
from .source import Origin


@attrs.frozen
class PluginInfo:
    """An active plugin. `plugin` is the module or instance itself. One that is `observed` is not obeyed."""

    name: str
    manifest: Manifest
    contributions: Contributions
    path: Path | None = None
    origin: Origin = "object"
    plugin: Any = attrs.field(default=None, repr=False)
    observed: bool = False


@attrs.frozen
class PluginFailure:
    """A plugin that was left out. `phase` is `load`, `validate` or `setup`."""

    name: str
    phase: str
    error: PluginError
    path: Path | None = None
    origin: Origin = "object"
    guard: bool = False

    @property
    def message(self) -> str:
        """What went wrong, where, and how to fix it."""
        return str(self.error)


@attrs.frozen
class PluginWarning:
    """Something about a plugin that its user should know, though it is no failure.

    `type` is a fixed word to match on, such as `duplicate_plugin_override` or `mcp_server_unavailable`.
    """

    type: str
    name: str
    message: str
    path: Path | None = None


def warn(type: str, name: str, problem: str, path: Path | None = None) -> PluginWarning:
    """Make a warning, and log it."""
    warning = PluginWarning(type, name, f'Plugin "{name}": {problem}', path)
    log.warning("%s [%s]", warning.message, type)
    return warning


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Switch off our own log, but not the plugins', for a tool that reports the same things better."""
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


@contextlib.contextmanager
def logged_failures() -> Iterator[list[HookError]]:
    """Collect the failures that are logged rather than raised. The log is the only trace of an observer's."""
    failures: list[HookError] = []

    def collect(record: logging.LogRecord) -> bool:
        failures.extend(arg for arg in record.args or () if isinstance(arg, HookError))
        return True

    log.addFilter(collect)
    try:
        yield failures
    finally:
        log.removeFilter(collect)
