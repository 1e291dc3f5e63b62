"""A package's `[[tool.cline.plugins]]` tables: what it says about its plugins before any of its code runs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from .._util.spelling import closest, suggest
from ..data.errors import WireError
from ..data.files import spellings
from ..data.toml import check_keys, is_strings, read_toml
from ..registry.manifest import CAPABILITIES

PROJECT_FILE = "pyproject.toml"
_EXAMPLE = '[[tool.cline.plugins]] with paths = ["my_plugin.py"] and capabilities = ["hooks"]'


@attrs.frozen
class Contract:
    """A plugin project. `name` and `version` are those of its `[project]` table, if it has them."""

    name: str | None
    version: str | None
    entries: Mapping[Path, tuple[str, ...]]
    """Each entry file or package, and the capabilities that its manifest may claim."""


def read_contract(folder: Path) -> Contract | None:
    """The contract of the project in `folder`; `None` if there is no project, or it declares no plugin."""
    file = folder / PROJECT_FILE
    if not (found := spellings(file)):
        return None
    if not file.exists() and file not in found:
        raise WireError(f'{found[0]} would be ignored by pip. Rename it to "{PROJECT_FILE}".')
    document = read_toml(file)
    tables: Any = document
    for key in ("tool", "cline", "plugins"):
        if (tables := _lookup(tables, key, file)) is None:
            return None
    if not isinstance(tables, list) or not tables or not all(isinstance(table, dict) for table in tables):
        raise WireError(f"{file}: tool.cline.plugins needs double brackets. Write {_EXAMPLE}.")
    entries = [entry for number, table in enumerate(tables, 1) for entry in _entries(table, file, number)]
    if len(dict(entries)) < len(entries):
        raise WireError(f"{file}: a path is in [[tool.cline.plugins]] twice. Keep one.")
    project = _lookup(document, "project", file)
    name, version = (_lookup(project, key, file) for key in ("name", "version"))
    return Contract(
        name if isinstance(name, str) else None, version if isinstance(version, str) else None, dict(entries)
    )


def _lookup(table: object, key: str, file: Path) -> Any:
    """`table[key]` or `None`. A near miss is refused even beside the real key: it may be a second plugin's table."""
    if not isinstance(table, dict):
        return None
    if near := closest(key, table.keys() - {key}, cutoff=0.85):
        raise WireError(f'{file}: "{near}" would be ignored. Write "{key}".')
    return table.get(key)


def _entries(table: Mapping[str, Any], file: Path, number: int) -> list[tuple[Path, tuple[str, ...]]]:
    where = f"{file}: [[tool.cline.plugins]] table {number}"
    check_keys(table, ("paths", "capabilities"), where)
    for key in ("paths", "capabilities"):
        if not table.get(key) or not is_strings(table[key]):
            raise WireError(f"{where}: {key} must be a non-empty array of strings. Write {_EXAMPLE}.")
    for capability in table["capabilities"]:
        if capability not in CAPABILITIES:
            raise WireError(f'{where}: unknown capability "{capability}". {suggest(capability, CAPABILITIES)}')
    return [(_entry_path(file.parent, text, where), tuple(table["capabilities"])) for text in table["paths"]]


def _entry_path(folder: Path, text: str, where: str) -> Path:
    try:
        inside = (folder / text.replace("\\", "/")).resolve().relative_to(folder.resolve())
    except (ValueError, OSError, RuntimeError):
        raise WireError(f'{where}: "{text}" is outside the package. Name a file in it.') from None
    path = folder / inside
    if not ((path.suffix == ".py" and path.is_file()) or (path / "__init__.py").is_file()):
        raise WireError(f'{where}: there is no Python file or package "{text}" in {folder}. Check the path.')
    return path.parent if path.name == "__init__.py" else path
