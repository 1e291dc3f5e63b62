"""Executes plugin files: afresh for each session, and always from their source."""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import importlib.util
import itertools
import operator
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from .._util.marks import python_source
from ..data.errors import FAILURES, ConfigError, PluginError, describe, locate
from ..registry.plugin import Plugin, read_plugin
from ..registry.source import Source
from .paths import entry_file
from .pins import pins_of

_PREFIX = "_cline_hooks_plugin_"
_serial = itertools.count(1)


class _SourceOnlyLoader(importlib.machinery.SourceFileLoader):
    """Never reads or writes bytecode: a `.pyc` could be stale, or differ from the source that the user trusted."""

    def get_code(self, fullname: str | None) -> CodeType:
        pinned = _finder.families[self.name.partition(".")[0]].pins.get(Path(self.path))
        return _compile(self.get_data(self.path) if pinned is None else pinned, self.path)

    def exec_module(self, module: ModuleType) -> None:
        root = self.name.partition(".")[0]
        if own := _finder.families[root].own_package:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_within(root, own)}
        super().exec_module(module)


@functools.lru_cache(maxsize=256)
def _compile(source: bytes, path: str) -> CodeType:
    return compile(python_source(source), path, "exec", dont_inherit=True)


class _Family(NamedTuple):
    """The modules of one plugin in one session."""

    modules: list[str]
    own_package: str | None
    pins: Mapping[Path, bytes]


class _Finder:
    """Gives a plugin's relative imports the same loader, and notes them for `Importer.close`."""

    def __init__(self) -> None:
        self.families: dict[str, _Family] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if (family := self.families.get(name.partition(".")[0])) is None:
            return None
        # A late import gets the helper as it was, even if that has since been edited, removed or shadowed.
        last = name.rpartition(".")[2]
        files = (Path(folder, file) for folder in path or () for file in (f"{last}/__init__.py", f"{last}.py"))
        pinned = next((file for file in files if file in family.pins), None)
        find = importlib.machinery.PathFinder.find_spec
        spec = importlib.util.spec_from_file_location(name, pinned) if pinned else find(name, path)
        if spec is not None:
            family.modules.append(name)
            if spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
                spec.loader = _SourceOnlyLoader(name, spec.origin)
        return spec


_finder = _Finder()


class Importer:
    """Holds the modules of one session's plugins."""

    def __init__(self) -> None:
        self._roots: list[str] = []

    def load(self, source: Source) -> Plugin:
        """Make the plugin in this process. A failure is returned in it, not raised."""
        path = source.path
        if source.given is not None or source.file is None:
            return read_plugin(source, source.given)
        try:
            if source.error is not None:
                raise PluginError(source.error, path.stem, str(path))
            module = self._execute(source)
            return read_plugin(source, operator.attrgetter(source.attribute)(module) if source.attribute else module)
        except FAILURES as error:
            where = (not source.error and locate(error, path)) or str(path)
            failure = PluginError(_import_problem(error, path), path.stem, where)
            failure.__cause__ = error
            return Plugin(source, path.stem, error=failure)

    def module(self, path: Path) -> ModuleType:
        """Execute a file that is no plugin, such as one with an invariant. Raises `ConfigError`."""
        try:
            return self._execute(Source(path, "path"))
        except FAILURES as error:
            raise ConfigError(f"{locate(error, path) or path}: {_import_problem(error, path)}") from error

    def close(self) -> None:
        """Take the modules out of `sys.modules`."""
        while self._roots:
            for name in _finder.families.pop(self._roots.pop()).modules:
                sys.modules.pop(name, None)

    def _execute(self, source: Source) -> ModuleType:
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        # The plugin's folder stands in as its parent package, so `from . import _helper` works in a single file too.
        path, root = source.path, f"{_PREFIX}{next(_serial)}"
        folder = source.root or path.parent
        *packages, last = path.relative_to(folder).parts
        parent = ".".join([root, *packages])
        name = f"{parent}.{re.sub(r'[^0-9A-Za-z]', '_', Path(last).stem)}"
        self._roots.append(root)
        # A project's modules import each other by its top package's name, as they would once installed.
        own = [*packages, last][0] if source.root and (packages or path.is_dir()) else None
        _finder.families[root] = _Family([root, name], own, source.pins or pins_of(source))
        sys.modules[root] = ModuleType(root)
        sys.modules[root].__path__ = [str(folder)]
        importlib.import_module(parent)
        if name in sys.modules:
            return sys.modules[name]  # Its package has imported it.

        file = entry_file(path)
        if file not in source.pins and not file.is_file():
            raise FileNotFoundError("this is a broken link, or not a regular file")
        loader = _SourceOnlyLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module


def _import_within(root: str, own: str) -> Callable[..., ModuleType]:
    """An `__import__` that takes the name `own` to mean this session's copy of that package."""

    def private_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> ModuleType:
        if level or name.partition(".")[0] != own:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        module = builtins.__import__(f"{root}.{name}", globals, locals, fromlist or ())
        return module if fromlist else sys.modules[f"{root}.{own}"]

    return private_import


def _import_problem(error: BaseException, path: Path) -> str:
    if isinstance(error, PluginError):
        return error.problem
    if isinstance(error, SyntaxError):
        return f"the file does not import: {type(error).__name__}: {error.msg}. Correct that line."
    if isinstance(error, SystemExit):
        fix = 'Put the exit under `if __name__ == "__main__":`.'
    elif isinstance(error, ModuleNotFoundError) and error.name and not error.name.startswith(_PREFIX):
        fix = _fix_for_missing(error.name, path)
    else:
        fix = "Correct that, or remove the file."
    # The stand-in package's name would mean nothing to the plugin's author.
    problem = re.sub(rf"{_PREFIX}\d+\.?", ".", describe(error)).removesuffix(" (unknown location)")
    return f"the file does not import: {problem.rstrip('.')}. {fix}"


def _fix_for_missing(module: str, path: Path) -> str:
    folder = path if path.is_dir() else path.parent
    if (folder / f"{module}.py").exists() or (folder / module).is_dir():
        return f"Write `from . import {module}`."
    if module == folder.name:
        return f"Write `from . import ...` in place of `from {module} import ...`."
    return "Install it where cline-hooks runs."
