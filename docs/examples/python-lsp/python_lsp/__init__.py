"""Go to definition and find references in the workspace's Python code, with jedi."""

from __future__ import annotations

import contextlib
import re
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jedi  # type: ignore[import-untyped]
import parso.cache

from cline_hooks import Manifest, PluginApi, PluginContext, ToolContext, create_tool

name = "python-lsp"
manifest = Manifest(capabilities=["tools"])

_MOST_PLACES = 100
# Plain tools run in threads, and jedi is not safe in several at once.
_lock = threading.Lock()


@create_tool
def goto_definition(file: str, line: int, symbol: str, context: ToolContext) -> dict[str, Any]:
    """Find where a Python name is defined, following imports.

    Args:
        file: A file that uses the name, relative to the workspace.
        line: The line that it is on, from 1.
        symbol: The name as it is written there, such as `connect`.
    """
    with _fresh_jedi():
        root, script, column = _open(context, file, line, symbol)
        return _places(root, script.goto(line, column, follow_imports=True))


@create_tool
def find_references(file: str, line: int, symbol: str, context: ToolContext) -> dict[str, Any]:
    """Find every use of a Python name in the workspace.

    Args:
        file: A file that defines or uses the name, relative to the workspace.
        line: The line that it is on, from 1.
        symbol: The name as it is written there, such as `connect`.
    """
    with _fresh_jedi():
        root, script, column = _open(context, file, line, symbol)
        return _places(root, script.get_references(line, column, include_builtins=False))


def setup(api: PluginApi, ctx: PluginContext) -> None:
    """Register the two tools."""
    api.register_tool(goto_definition)
    api.register_tool(find_references)


@contextlib.contextmanager
def _fresh_jedi() -> Iterator[None]:
    """jedi's caches, in memory and on disk, miss a change that leaves a file older, as moving a backup back does."""
    with _lock, tempfile.TemporaryDirectory() as jedi.settings.cache_directory:
        for modules in parso.cache.parser_cache.values():
            for path, module in list(modules.items()):
                if not (path and Path(path).is_file() and Path(path).stat().st_mtime == module.change_time):
                    del modules[path]
        yield


def _open(context: ToolContext, file: str, line: int, symbol: str) -> tuple[Path, jedi.Script, int]:
    """A new script for every call, so that edits are noticed."""
    if (root := context.workspace_root) is None:
        raise ValueError("This session has no workspace. Give it a cwd.")
    path = (root / file).resolve()
    if root not in path.parents or not path.is_file():
        raise ValueError(f"There is no file {file} in the workspace.")
    code = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = code.split("\n")
    match = re.search(rf"\b{re.escape(symbol)}\b", lines[line - 1]) if 1 <= line <= len(lines) else None
    if match is None:
        raise ValueError(f'"{symbol}" is not on line {line} of {file}. Read the file again: it may have changed.')
    # The workspace's packages are read, but its Python is never run.
    folders = [root / "src", *root.glob(".venv/lib/python*/site-packages")]
    project = jedi.Project(root, added_sys_path=[str(folder) for folder in folders if folder.is_dir()])
    return root, jedi.Script(code, path=path, project=project, environment=jedi.InterpreterEnvironment()), match.end()


def _places(root: Path, names: list[Any]) -> dict[str, Any]:
    places = []
    for found in names[:_MOST_PLACES]:
        path = found.module_path and Path(found.module_path).resolve()
        if path and root in path.parents:
            places.append(
                {"file": str(path.relative_to(root)), "line": found.line, "code": found.get_line_code().strip()[:200]}
            )
        else:
            places.append({"outside_workspace": found.full_name or found.name})
    return {"places": places, "total": len(names)}
