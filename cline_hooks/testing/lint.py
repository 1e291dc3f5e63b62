"""What a plugin's source shows without being run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path

import attrs

import cline_hooks

from ..loading.outline import statements
from ..loading.paths import entry_file
from ..registry.api import CAPABILITY_OF
from ..registry.source import Source

_PUBLIC_MODULES = ("cline_hooks", "cline_hooks.hookspecs", "cline_hooks.testing", "cline_hooks.testing.strategies")
_PUBLIC_NAMES = {*vars(cline_hooks)["__all__"], "__version__", "*"}
_PACKAGE = Path(cline_hooks.__file__).parent


@attrs.define
class Reading:
    """`uses` has where each capability is first needed; `warnings` are `(file:line, problem)`."""

    manifest_at: str
    uses: dict[str, str] = attrs.Factory(dict)
    warnings: list[tuple[str, str]] = attrs.Factory(list)


def read_source(source: Source) -> Reading:
    """Look through the plugin's file, or all the files of its package."""
    entry = entry_file(source.path)
    reading = Reading(f"{entry}:1")
    for file in dict.fromkeys([entry, *_relatives(source)]):
        for node in _outside_main(statements(file)):
            where = f"{file}:{getattr(node, 'lineno', 1)}"
            match node:
                case ast.Name(id="manifest", ctx=ast.Store()) if file == entry:
                    reading.manifest_at = where
                # Another file of the package may be another plugin.
                case ast.Attribute(attr=name) if name in CAPABILITY_OF and file == entry:
                    reading.uses.setdefault(CAPABILITY_OF[name], where)
                case ast.Attribute(value=ast.Name(id="ctx"), attr="automation") if file == entry:
                    reading.uses.setdefault("automationEvents", where)
                case ast.Call(func=function) if ast.unparse(function).endswith(("getcwd", "Path.cwd")):
                    problem = "the process's directory is not the workspace. Use ctx.workspace_info.root_path."
                    reading.warnings.append((where, f"{ast.unparse(function)}(): {problem}"))
                # A bundled plugin shares our plumbing, and is released with it.
                case ast.Import() | ast.ImportFrom() if _PACKAGE not in file.parents:
                    for name in _private_imports(node):
                        reading.warnings.append((where, f"{name} is private, and may change. Import from cline_hooks."))
    return reading


def _relatives(source: Source) -> list[Path]:
    top = (
        source.root / source.path.relative_to(source.root).parts[0] if source.root and not source.error else source.path
    )
    return sorted(top.rglob("*.py")) if top.is_dir() and not source.error else []


def _outside_main(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """A demo under `if __name__ == "__main__":` is a host, not a part of the plugin."""
    for statement in body:
        if not (isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)):
            yield from ast.walk(statement)


def _private_imports(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        modules = [alias.name for alias in node.names]
    elif node.level == 0 and node.module == "cline_hooks":
        modules = [f"cline_hooks.{alias.name}" for alias in node.names if alias.name not in _PUBLIC_NAMES]
    else:
        modules = [node.module or ""] if node.level == 0 else []
    return [name for name in modules if name.startswith("cline_hooks.") and name not in _PUBLIC_MODULES]
