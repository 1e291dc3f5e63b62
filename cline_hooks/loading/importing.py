"""Executes plugin files: afresh for each session, and always from their source."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import itertools
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, ModuleType

import attrs

from ..data.errors import FAILURES, PluginError, describe, locate
from ..data.files import marked_encoding
from ..registry.candidates import Candidate, resolve
from ..registry.manifest import Manifest
from .paths import Source
from .peeking import mentions_guard

_PREFIX = "_cline_hooks_plugin_"
_serial = itertools.count(1)


class _SourceOnlyLoader(importlib.machinery.SourceFileLoader):
    """Never reads or writes bytecode: a `.pyc` could be stale, or differ from the source that the user trusted."""

    def get_code(self, fullname: str | None) -> CodeType:
        return _compile(self.get_data(self.path), self.path)


@functools.lru_cache(maxsize=256)
def _compile(source: bytes, path: str) -> CodeType:
    encoding = marked_encoding(source)
    return compile(source.decode(encoding) if encoding else source, path, "exec", dont_inherit=True)


class _Finder:
    """Gives a plugin's relative imports the same loader, and notes them for `Importer.close`."""

    def __init__(self) -> None:
        self.modules: dict[str, list[str]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if (family := self.modules.get(name.partition(".")[0])) is None:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None:
            family.append(name)
            if spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
                spec.loader = _SourceOnlyLoader(name, spec.origin)
        return spec


_finder = _Finder()


class Importer:
    """Holds the modules of one session's plugins."""

    def __init__(self) -> None:
        self._roots: list[str] = []

    def load(self, source: Source) -> Candidate:
        """Execute a plugin. A failure is returned in the candidate, not raised."""
        path = source.path
        try:
            candidate = resolve(self._execute(path), path)
        except FAILURES as error:
            failure = PluginError(_import_problem(error, path), path.stem, locate(error, path) or str(path))
            failure.__cause__ = error
            candidate = Candidate(path.stem, path=path, error=failure)
        # With no manifest to ask, the text is the only sign that the user relies on this file.
        unknown = not isinstance(getattr(candidate.plugin, "manifest", None), Manifest)
        guard = candidate.guard or (unknown and mentions_guard(path))
        return attrs.evolve(candidate, origin=source.origin, optional=source.discovered, guard=guard)

    def close(self) -> None:
        """Take the modules out of `sys.modules`."""
        while self._roots:
            for name in _finder.modules.pop(self._roots.pop()):
                sys.modules.pop(name, None)

    def _execute(self, path: Path) -> ModuleType:
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        # The plugin's folder stands in as its parent package, so `from . import _helper` works in a single file too.
        root = f"{_PREFIX}{next(_serial)}"
        name = f"{root}.{re.sub(r'[^0-9A-Za-z]', '_', path.stem)}"
        self._roots.append(root)
        _finder.modules[root] = [root, name]
        sys.modules[root] = ModuleType(root)
        sys.modules[root].__path__ = [str(path.parent)]

        file = path / "__init__.py" if path.is_dir() else path
        if not file.is_file():
            raise FileNotFoundError("this is a broken link, or not a regular file")
        loader = _SourceOnlyLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module


def _import_problem(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError):
        return f"the file does not import: {type(error).__name__}: {error.msg}. Correct that line."
    if isinstance(error, SystemExit):
        mend = 'Put the exit under `if __name__ == "__main__":`.'
    elif isinstance(error, ModuleNotFoundError) and error.name and not error.name.startswith(_PREFIX):
        mend = _mend_for_missing(error.name, path)
    else:
        mend = "Correct that, or remove the file."
    # The stand-in package's name would mean nothing to the plugin's author.
    problem = re.sub(rf"{_PREFIX}\d+\.?", ".", describe(error)).removesuffix(" (unknown location)")
    return f"the file does not import: {problem.rstrip('.')}. {mend}"


def _mend_for_missing(module: str, path: Path) -> str:
    folder = path if path.is_dir() else path.parent
    if (folder / f"{module}.py").exists() or (folder / module).is_dir():
        return f"Write `from . import {module}`."
    if module == folder.name:
        return f"Write `from . import ...` in place of `from {module} import ...`."
    return "Install it where cline-hooks runs."
