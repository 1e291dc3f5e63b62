"""Checks fetched code, and finds its declared capabilities, without running any of it."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._util.marks import python_source
from ..data.errors import ConfigError
from ..loading.paths import entry_file
from ..registry.source import Source


def review(sources: Sequence[Source], name: str) -> list[str]:
    """The capabilities that the plugins declare. Raises for one that could never load."""
    if not sources:
        raise ConfigError(
            f"{name} has no plugin. A wheel needs a cline_hooks entry point, and a file a name with no leading _."
        )
    capabilities: list[str] = []
    for source in sources:
        if source.error:
            raise ConfigError(f"{name} cannot load: {source.error}")
        tree = _parse(entry_file(source.path), name)
        capabilities += source.capabilities or _in_manifests(tree)
    return list(dict.fromkeys(capabilities))


def _parse(file: Path, name: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(python_source(file.read_bytes()), file.name)
    except (SyntaxError, ValueError) as error:
        raise ConfigError(f"{name} is not valid Python: {error}. Correct that, and try again.") from None


def _in_manifests(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.keyword(arg="capabilities", value=listed) | ast.Call(ast.Name(id="Manifest"), [listed, *_]):
                yield from (str(each.value) for each in ast.walk(listed) if isinstance(each, ast.Constant))
