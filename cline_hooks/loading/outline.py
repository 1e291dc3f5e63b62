"""What can be told about a plugin from its text, without running it."""

from __future__ import annotations

import ast
import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..data.files import text_if_any
from ..registry.guards import mentions_guard
from .paths import entry_file


def might_guard(path: Path, attribute: str | None = None) -> bool:
    """Whether only an import could rule out that the plugin is a guard, as when its manifest is made elsewhere."""
    match _exported(statements(entry_file(path)), attribute).get("manifest"):
        case ast.Call(ast.Name("Manifest") | ast.Attribute(attr="Manifest"), [] | [ast.List() | ast.Tuple()], keywords):
            if all(keyword.arg not in (None, "guard") or _is_false(keyword.value) for keyword in keywords):
                return mentions_guard(path)
    return True


def _is_false(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and value.value is False


def likely_names(path: Path, attribute: str | None = None) -> list[str]:
    """What the user may call this plugin: a literal `name = "..."` beside a `manifest`, then the file's own name.

    A file may hold several plugins, so only the one that it exports counts, or the `attribute` of an entry point.
    """
    match _exported(statements(entry_file(path)), attribute):
        case {"name": ast.Constant(str(name)), "manifest": _}:
            return [name, path.stem]
    return [path.stem]


def _exported(body: list[ast.stmt], attribute: str | None) -> dict[str, ast.expr | None]:
    """What is assigned in the body of the exported plugin, if this file defines it."""
    assigned = dict(_assignments(body))
    if attribute is None and "plugin" not in assigned:
        return assigned
    wanted = attribute or "plugin"
    match assigned.get(wanted):
        case ast.Name(id=name) | ast.Call(func=ast.Name(id=name)):
            wanted = name
    classes = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
    return dict(_assignments(classes[wanted].body)) if wanted in classes else {}


def statements(file: Path) -> list[ast.stmt]:
    """The statements of a Python file; none if it is broken, which importing it will say better."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return ast.parse(text_if_any(file)).body
    return []


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr | None]]:
    for statement in body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(ast.Name(id=name), value=value):
                yield name, value
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                yield from ((t.id, v) for t, v in zip(targets, values, strict=False) if isinstance(t, ast.Name))
