"""`plugins.toml`: what the user, and then the workspace, say about each plugin."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from .._util.spelling import fold
from ..data.errors import WireError
from ..data.files import spellings
from ..data.frozen import EMPTY, freeze
from ..data.toml import check_keys, is_strings, read_toml
from .paths import cline_dir, real_path, workspaces

SETTINGS_FILE = "plugins.toml"
_KEYS = ("enabled", "sandbox", "grants", "config", "auto_approve", "observe")


@attrs.frozen
class Table:
    """One plugin's settings in one file. `None` is what the file leaves unsaid."""

    enabled: bool | None = None
    sandbox: bool | None = None
    grants: tuple[str, ...] = ()
    config: Mapping[str, Any] = EMPTY
    auto_approve: bool | frozenset[str] | None = None
    observe: bool | None = None


@attrs.frozen
class SettingsFile:
    """One file, or several `parts` as one. Names match in any letter case, and with `-`, `_` or spaces."""

    path: Path | str | None = None
    tables: Mapping[str, Table] = attrs.field(factory=dict)
    parts: Sequence[SettingsFile] = ()

    def find(self, names: Iterable[str]) -> Table | None:
        """The tables for all of a plugin's names, as one. Where they disagree, the earlier name wins."""
        folded = {fold(name): table for name, table in self.tables.items()}
        found = [folded[name] for name in dict.fromkeys(map(fold, names)) if name in folded]
        return _merged(found) if found else None

    def of(self, names: Iterable[str]) -> Table:
        """Like `find`, but a plugin with no table gets an empty one."""
        return self.find(names) or Table()


def _merged(tables: Sequence[Table]) -> Table:
    return Table(
        next((table.enabled for table in tables if table.enabled is not None), None),
        next((table.sandbox for table in tables if table.sandbox is not None), None),
        tuple(grant for table in tables for grant in table.grants),
        {key: value for table in reversed(tables) for key, value in table.config.items()},
        next((table.auto_approve for table in tables if table.auto_approve is not None), None),
        next((table.observe for table in tables if table.observe is not None), None),
    )


def settings_file(cwd: Path | None) -> SettingsFile:
    """The files that apply in a trusted workspace, of which the nearest wins; or with `None`, the user's."""
    if cwd is None:
        return _read(_file_in(cline_dir()))
    parts = [_read(path) for folder in reversed(workspaces(cwd)) if (path := workspace_settings_file(folder))]
    names = {fold(name): name for part in parts for name in part.tables}.values()
    tables = {name: _merged([part.of([name]) for part in parts]) for name in names}
    return SettingsFile(" or ".join(str(part.path) for part in parts), tables, parts)


def workspace_settings_file(workspace: Path) -> Path | None:
    """A workspace's own file, if it has one."""
    path, own = _file_in(workspace / ".cline"), _file_in(cline_dir())
    return None if path and own and real_path(path) == real_path(own) else path


def _file_in(folder: Path) -> Path | None:
    found = spellings(folder / SETTINGS_FILE)
    if len(found) > 1:
        raise WireError(f"{found[0]} and {found[1]} both hold settings. Merge them into {SETTINGS_FILE}.")
    return found[0] if found else None


def _read(path: Path | None) -> SettingsFile:
    if path is None:
        return SettingsFile()
    document = read_toml(path)
    # `[plugins.name]` is as natural to write as `[name]`.
    pairs: list[tuple[str, object]] = []
    for name, table in document.items():
        is_nested = fold(name) == "plugins" and isinstance(table, dict) and table.keys().isdisjoint(_KEYS)
        pairs += table.items() if is_nested else [(name, table)]
    seen: dict[str, str] = {}
    for name, _ in pairs:
        if fold(name) in seen:
            raise WireError(f"{path}: [{seen[fold(name)]}] and [{name}] name the same plugin. Merge them.")
        seen[fold(name)] = name
    return SettingsFile(path, {name: _table(table, name, path) for name, table in pairs})


def _table(table: object, name: str, path: Path) -> Table:
    if not isinstance(table, dict):
        raise WireError(f'{path}: "{name}" is outside any plugin\'s table. Put it under a line such as [my-plugin].')
    where = f"{path}: [{name}]"
    check_keys(table, _KEYS, where)
    for key in ("enabled", "sandbox", "observe"):
        if not isinstance(table.get(key, False), bool):
            raise WireError(f"{where}: {key} must be true or false, without quotes.")
    grants, config = table.get("grants", []), table.get("config", {})
    if not is_strings(grants) or not all(re.fullmatch(r"\w+", grant.strip()) for grant in grants):
        raise WireError(f'{where}: grants must list the names of environment variables, such as ["EXA_API_KEY"].')
    if not isinstance(config, dict):
        raise WireError(f"{where}: config must be a table. Write [{name}.config], with its keys below.")
    if not isinstance(approved := table.get("auto_approve"), bool | None):
        if not is_strings(approved):
            raise WireError(f'{where}: auto_approve must be true, false or a list of MCP tools, such as ["search"].')
        approved = frozenset(approved)
    try:
        terms = tuple(map(str.strip, grants)), freeze(config), approved, table.get("observe")
        return Table(table.get("enabled"), table.get("sandbox"), *terms)
    except WireError as error:
        raise WireError(f"{where}: config: {error}") from None
