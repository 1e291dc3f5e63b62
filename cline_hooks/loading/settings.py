"""`plugins.toml`: what the user, and then the workspace, say about each plugin."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from ..data.errors import WireError, fold
from ..data.frozen import EMPTY, freeze
from ..data.toml import check_keys, is_strings, read_toml
from .paths import cline_dir, real_path

SETTINGS_FILE = "plugins.toml"
_KEYS = ("enabled", "sandbox", "grants", "config")


@attrs.frozen
class Table:
    """One plugin's settings in one file. `None` is what the file leaves unsaid."""

    enabled: bool | None = None
    sandbox: bool | None = None
    grants: tuple[str, ...] = ()
    config: Mapping[str, Any] = EMPTY


@attrs.frozen
class Settings:
    """One file. Names match in any letter case, and with `-`, `_` or spaces."""

    path: Path | None = None
    tables: Mapping[str, Table] = attrs.field(factory=dict)

    def find(self, names: Iterable[str]) -> Table | None:
        """The table for a plugin that goes by any of these names, the first of them first."""
        folded = {fold(name): table for name, table in self.tables.items()}
        return next((folded[fold(name)] for name in names if fold(name) in folded), None)

    def of(self, names: Iterable[str]) -> Table:
        """Like `find`, but a plugin with no table gets an empty one."""
        return self.find(names) or Table()


def user_settings() -> Settings:
    """The file in the user's folder."""
    return _read(cline_dir() / SETTINGS_FILE)


def workspace_settings_file(workspace: Path) -> Path | None:
    """A workspace's own file, if it has one."""
    path = workspace / ".cline" / SETTINGS_FILE
    return path if path.is_file() and real_path(path) != real_path(cline_dir() / SETTINGS_FILE) else None


def workspace_settings(workspace: Path | None) -> Settings:
    """The file in a workspace, which the caller has found to be trusted."""
    path = workspace_settings_file(workspace) if workspace else None
    return _read(path) if path else Settings()


def _read(path: Path) -> Settings:
    if not path.is_file():
        return Settings()
    document = read_toml(path)
    # `[plugins.name]` is as natural to write as `[name]`.
    nested = document.get("plugins")
    if isinstance(nested, dict) and nested.keys().isdisjoint(_KEYS):
        pairs = [*document.pop("plugins").items(), *document.items()]
    else:
        pairs = list(document.items())
    if len({fold(name) for name, _ in pairs}) < len(pairs):
        raise WireError(f"{path}: two tables name the same plugin. Merge them.")
    return Settings(path, {name: _table(table, name, path) for name, table in pairs})


def _table(table: object, name: str, path: Path) -> Table:
    if not isinstance(table, dict):
        raise WireError(f'{path}: "{name}" is outside any plugin\'s table. Put it under a line such as [my-plugin].')
    where = f"{path}: [{name}]"
    check_keys(table, _KEYS, where)
    for key in ("enabled", "sandbox"):
        if not isinstance(table.get(key, False), bool):
            raise WireError(f"{where}: {key} must be true or false, without quotes.")
    grants, config = table.get("grants", []), table.get("config", {})
    if not is_strings(grants) or not all(re.fullmatch(r"\w+", grant.strip()) for grant in grants):
        raise WireError(f'{where}: grants must list the names of environment variables, such as ["EXA_API_KEY"].')
    if not isinstance(config, dict):
        raise WireError(f"{where}: config must be a table. Write [{name}.config], with its keys below.")
    try:
        return Table(table.get("enabled"), table.get("sandbox"), tuple(map(str.strip, grants)), freeze(config))
    except WireError as error:
        raise WireError(f"{where}: config: {error}") from None
