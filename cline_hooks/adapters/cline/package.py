"""Writes the Cline plugin package."""

from __future__ import annotations

import ast
import json
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from ..._util.files import staged_folder
from ...data.errors import ConfigError, PluginError
from ...loading.outline import statements
from ...loading.paths import real_path
from ...registry.source import Source
from .description import describe_plugins

_KEY = "clineHooks"
# The underscore keeps cline-hooks from finding the copies too, when the package lies in a plugin folder.
_COPIES = "_python"
_LITTER = shutil.ignore_patterns(".*", "__pycache__", "node_modules")


async def export(sources: Sequence[Source], out: Path) -> list[str]:
    """Write the package as the folder `out`, whole or not at all. Returns the plugins' names, in order."""
    out = real_path(out)
    try:
        _check_target(out, sources)
        await describe_plugins(sources)  # The originals first, so that an error names the file to correct.
        with staged_folder(out) as staged:
            copies = [_copy(source, staged / _COPIES / str(number)) for number, source in enumerate(sources, 1)]
            description = await _describe_copies(copies)
            paths = [c.aliases[0] if c.origin == "bundled" else c.path.relative_to(staged).as_posix() for c in copies]
            _write_shim(staged, out.name, {"python": sys.executable, "paths": paths, **description})
    except OSError as error:
        raise ConfigError(f"Cannot export to {out}: {error}. Check the folders and their permissions.") from None
    return list(description["names"])


def _check_target(out: Path, sources: Sequence[Source]) -> None:
    for source in sources:
        if out.is_relative_to(source.path) or source.path.is_relative_to(out):
            raise ConfigError(f"{out} and the plugin {source.path} lie one within the other. Choose another --out.")
    if out.exists() and not _is_export(out) and (not out.is_dir() or any(out.iterdir())):
        raise ConfigError(f"{out} exists and is not an earlier export. Choose a new or empty folder.")


def _is_export(folder: Path) -> bool:
    try:
        package = json.loads((folder / "package.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(package, dict) and _KEY in package


def _copy(source: Source, folder: Path) -> Source:
    """Copy a plugin, with the neighbours that it reaches by relative imports."""
    if source.origin == "bundled":
        return source  # It goes by name, since it is made for the installed version's private helpers.
    folder.mkdir(parents=True)
    waiting = [source.path]
    while waiting:
        path = waiting.pop()
        if (copy := folder / path.name).exists():
            continue
        if path.is_dir():
            shutil.copytree(path, copy, ignore=_LITTER)
        else:
            shutil.copy(path, copy)
        for module in sorted(copy.rglob("*.py")) if copy.is_dir() else [copy]:
            for name in _relative_imports(module, level=len(module.relative_to(folder).parts)):
                waiting += filter(Path.exists, (path.with_name(name), path.with_name(f"{name}.py")))
    return Source(folder / source.path.name, "path")


def _relative_imports(module: Path, level: int) -> Iterator[str]:
    for node in ast.walk(ast.Module(statements(module), [])):
        if isinstance(node, ast.ImportFrom) and node.level == level:
            yield from [node.module.partition(".")[0]] if node.module else (alias.name for alias in node.names)


async def _describe_copies(copies: Sequence[Source]) -> dict[str, Any]:
    try:
        return await describe_plugins(copies)
    except PluginError as error:
        error.add_note("It loads where it is, but its copy does not. Make it a package, with its data files inside.")
        raise


def _write_shim(folder: Path, name: str, settings: dict[str, Any]) -> None:
    """The module is the same in every package: all that varies is data in package.json."""
    package = {
        "name": re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "cline-hooks-export",
        "private": True,
        "type": "module",
        "cline": {"plugins": [{"paths": ["./index.js"], "capabilities": settings["capabilities"]}]},
        _KEY: settings,
    }
    (folder / "package.json").write_text(f"{json.dumps(package, indent=2)}\n", encoding="utf-8")
    (folder / "index.js").write_bytes((resources.files(__package__) / "shim.js").read_bytes())
