"""Where things live, and which files there are plugins."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._util.files import is_repository
from .._util.spelling import closest
from ..data.errors import ConfigError
from ..data.files import text_if_any
from ..registry.source import Origin, Source
from .contracts import PROJECT_FILE, read_contract

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUNDLED_GROUP = "cline_hooks.bundled"
WORKSPACE_PLUGINS = Path(".cline", "plugins")


def real_path(path: Path) -> Path:
    """Like `Path.resolve`, which before Python 3.13 raises at a loop of symlinks."""
    return Path(os.path.realpath(path))


def cline_dir() -> Path:
    """The user's folder: `$CLINE_DIR`, else `~/.cline`."""
    return Path(os.environ.get("CLINE_DIR", "").strip() or "~/.cline").expanduser().resolve()


def data_dir() -> Path:
    """Where state is kept: `$CLINE_DATA_DIR`, else `data` in the user's folder."""
    return Path(os.environ.get("CLINE_DATA_DIR", "").strip() or cline_dir() / "data").expanduser().resolve()


def workspaces(cwd: Path | None) -> list[Path]:
    """The folders whose `.cline` applies in `cwd`: from the root of its repository, or superproject, down to it."""
    upward, top = [cwd, *cwd.parents] if cwd else [], 0
    for top in (height for height, folder in enumerate(upward) if is_repository(folder)):
        if "/modules/" not in text_if_any(upward[top] / ".git"):
            break
    return upward[top::-1]


def documents_dir() -> Path:
    """The other folder in which Cline looks for the user's files."""
    return Path.home() / "Documents" / "Cline"


def user_plugin_folders() -> list[Path]:
    """Where the user's plugins are. Of two with one name, the later wins."""
    return [documents_dir() / "Plugins", cline_dir() / "plugins"]


def folder_sources(workspace: Path | None) -> list[Source]:
    """The plugins in a workspace's folder, or with `None` in the user's. A workspace that is the home has none."""
    users = user_plugin_folders()
    if workspace is None:
        return [source for folder in users for source in _plugins_in(folder, "user")]
    folder = workspace / WORKSPACE_PLUGINS
    return [] if real_path(folder) in map(real_path, users) else list(_plugins_in(folder, "workspace"))


def sources_of(plugins: Iterable[Any], base: Path | None = None) -> Iterator[Source]:
    """One source for each plugin, whatever it is given as. A folder gives one for each of its files."""
    for given in plugins:
        if isinstance(given, str | os.PathLike):
            yield from named_sources(given, base)
        else:
            yield given if isinstance(given, Source) else Source(given=given)


def named_sources(name: str | os.PathLike[str], base: Path | None) -> list[Source]:
    """What a name stands for: a bundled plugin, a file, a package or a folder of plugins."""
    # Bundled names come first, so that a folder in a cloned repository cannot pose as one.
    if isinstance(name, str) and not name.endswith(".py") and os.sep not in name and name in bundled():
        if (own := module_path(find_spec(bundled()[name].module))) is None:
            raise ConfigError(f'The bundled plugin "{name}" is missing from this installation. Reinstall the package.')
        return [Source(own, "bundled", aliases=(name,))]
    path = real_path((base or Path.cwd()) / Path(name).expanduser())
    is_package = _is_package(path)
    if path.is_dir() and (declared := project_sources(path, "path")):
        return declared
    if is_package or (path.is_file() and path.suffix.lower() == ".py"):
        return [Source(path.parent if path.name == "__init__.py" else path, "path")]
    if (path / PROJECT_FILE).is_file():
        return [_undeclared(path, "path")]
    if path.is_dir():
        if found := list(_plugins_in(path, "path")):
            return found
        raise ConfigError(f"There is no plugin in {path}. Name a .py file, or a folder that holds one.")
    if path.exists():
        raise ConfigError(f"{path} is not a Python plugin. Name a .py file or a folder.")
    match = closest(path.name, [*bundled(), *(file.name for file in path.parent.glob("*.py"))])
    fix = f'Did you mean "{match}"?' if match else f"Check the path, or name one of: {', '.join(bundled())}."
    raise ConfigError(f"There is no plugin at {path}. {fix}")


def named_folders(plugins: Iterable[Any], base: Path | None) -> list[Path]:
    """Those of `plugins` that name a folder."""
    paths = ((base or Path()) / Path(name).expanduser() for name in plugins if isinstance(name, str | os.PathLike))
    return [path for path in paths if path.is_dir()]


@functools.cache
def bundled() -> dict[str, EntryPoint]:
    """The bundled plugins by name."""
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in sorted(entry_points(group=BUNDLED_GROUP), key=lambda entry: entry.name)}


def module_path(spec: ModuleSpec | None) -> Path | None:
    """The file of a module or the folder of a package, if it is Python source."""
    if spec is None or not (origin := spec.origin or "").endswith(".py"):
        return None
    return Path(origin.removesuffix(f"{os.sep}__init__.py"))


def entries(folder: Path, above: frozenset[Path]) -> list[Path]:
    """A folder's entries by name; none if it is absent, or a symlink back to one of the folders `above`."""
    try:
        return sorted(folder.iterdir()) if folder.is_dir() and folder.resolve() not in above else []
    except OSError as error:
        raise ConfigError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None


def project_sources(folder: Path, origin: Origin) -> list[Source]:
    """The plugins that a project's pyproject.toml declares, or one that stands for a broken contract. Else none."""
    try:
        contract = read_contract(folder)
    except ConfigError as error:
        return [Source(folder, origin, aliases=(folder.name,), error=str(error))]
    if contract is None:
        return []
    aliases = tuple(dict.fromkeys(filter(None, [contract.name, folder.name])))
    return [
        Source(path, origin, root=import_root(path), capabilities=capabilities, aliases=aliases)
        for path, capabilities in contract.entries.items()
    ]


def entry_file(path: Path) -> Path:
    """The file that runs when `path`, a module or a package, is imported."""
    return path / "__init__.py" if path.is_dir() else path


def import_root(path: Path) -> Path:
    """The folder above the outermost package that `path` is in."""
    return next((folder for folder in path.parents if not _is_package(folder)), path.parent)


def is_passed_over(path: Path) -> bool:
    """Whether its name marks an entry of a plugins folder as hidden, a helper or a test."""
    return path.name.startswith((".", "_", "test_")) or path.name in ("conftest.py", "node_modules")


def _plugins_in(folder: Path, origin: Origin, above: frozenset[Path] = frozenset()) -> Iterator[Source]:
    for path in entries(folder, above):
        if is_passed_over(path):
            continue
        is_package = _is_package(path)
        if declared := project_sources(path, origin):
            yield from declared
        elif is_package or (path.suffix.lower() == ".py" and not path.is_dir()):
            yield Source(path, origin)
        elif (path / PROJECT_FILE).is_file():
            yield _undeclared(path, origin)
        else:
            yield from _plugins_in(path, origin, above | {folder.resolve()})


def _undeclared(project: Path, origin: Origin) -> Source:
    """A project's other files, such as setup.py, must never be run in the hope that they are plugins."""
    problem = f"its {PROJECT_FILE} declares no plugin. Add a [[tool.cline.plugins]] table with paths and capabilities."
    return Source(project, origin, error=problem)


def _is_package(path: Path) -> bool:
    try:
        return (path / "__init__.py").is_file()
    except OSError as error:
        raise ConfigError(f"Cannot look into {path}: {error.strerror}. Check the path and its permissions.") from None
