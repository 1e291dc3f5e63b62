"""Reads the time limits that the user gave their servers in Cline's `cline_mcp_settings.json`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ..._util.spelling import fold
from ...data.errors import ConfigError
from ...data.files import parse_json, read_text
from ...data.frozen import Json
from ...loading.paths import data_dir

DEFAULT_SECONDS = 60
"""How long a call may take if the file does not say, as in Cline."""

_LEAST, _MOST = 1, 3600


def read_timeout(server: str, report: Callable[[str], None]) -> float | None:
    """The `timeout` of the entry named `server`, if it has one. Whatever is wrong with it goes to `report`."""
    chosen = os.environ.get("CLINE_MCP_SETTINGS_PATH", "").strip()
    path = Path(chosen).expanduser() if chosen else data_dir() / "settings" / "cline_mcp_settings.json"
    try:
        seconds = _look_up(path, "mcpServers", server, "timeout")
        if seconds is None:
            return None
        if type(seconds) not in (int, float):
            raise ConfigError(f'{path}: its "timeout" must be a number of seconds, without quotes.')
    except ConfigError as error:
        report(f'MCP server "{server}" gets the default of {DEFAULT_SECONDS} s for a call. {error}')
        return None
    allowed: float = min(max(seconds, _LEAST), _MOST)
    if allowed != seconds:
        fix = f'its "timeout" is in seconds. Set it to a number from {_LEAST} to {_MOST}.'
        report(f'MCP server "{server}" gets {allowed} s for a call. {path}: {fix}')
    return allowed


def _look_up(path: Path, *keys: str) -> Json:
    """The value under `keys`, or `None`. The file holds secrets, so no message quotes a value."""
    if not os.path.lexists(path):
        return None
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises if a link's target may not be looked at.
        raise ConfigError(f"{path} is not a file. Restore it, or remove it.")
    value, holder = parse_json(read_text(path), str(path)), "the file"
    for key in keys:
        if not isinstance(value, dict):
            raise ConfigError(f"{path}: {holder} must hold a JSON object, in {{...}}.")
        if key not in value and (near := [other for other in value if fold(other.strip()) == fold(key)]):
            raise ConfigError(f'{path}: {holder} has {near[0]!r}. Did you mean "{key}"?')
        if (value := value.get(key)) is None:
            break
        holder = f'"{key}"'
    return value
