"""What can be told about a plugin from its text, without running it."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..data.files import marked_encoding

_GUARD = re.compile(r"""\bguard["']?\s*[=:]\s*True\b""")


def mentions_guard(path: Path) -> bool:
    """Whether a file, or any file of a package, has `guard=True` in it."""
    return any(map(_GUARD.search, _texts(path)))


def might_guard(path: Path) -> bool:
    """Whether only an import could rule out that the plugin is a guard."""
    return any("guard" in text for text in _texts(path))


def _texts(path: Path) -> Iterator[str]:
    files = path.rglob("*.py") if path.is_dir() else [path]
    return (_text(file) for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts))


def likely_names(path: Path) -> list[str]:
    """What the user may call this plugin: a literal `name = "..."` beside a `manifest`, then the file's own name."""
    names: list[str] = []
    with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        module = ast.parse(_text(path / "__init__.py" if path.is_dir() else path))
        for body in (module.body, *(node.body for node in module.body if isinstance(node, ast.ClassDef))):
            assigned = dict(_assignments(body))
            name = assigned.get("name")
            if "manifest" in assigned and isinstance(name, ast.Constant) and isinstance(name.value, str):
                names.append(name.value)
    return [*names, path.stem]


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr | None]]:
    for statement in body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(ast.Name(id=name), value=value):
                yield name, value
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                yield from ((t.id, v) for t, v in zip(targets, values, strict=False) if isinstance(t, ast.Name))


def _text(file: Path) -> str:
    try:
        data = file.read_bytes() if file.is_file() else b""
    except OSError:
        return ""
    return data.decode(marked_encoding(data) or "utf-8", "replace")
