"""Install records, and the plugins that they stand for."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from pathlib import Path
from typing import Literal

import attrs

from ..data.errors import ConfigError, WireError
from ..data.files import parse_json, read_text
from ..hooks.markers import PROJECT
from ..registry.guards import mentions_guard
from ..registry.source import Origin, Source
from .entry_points import entry_source
from .paths import cline_dir, entries, project_sources, real_path

FORMAT_VERSION = 1
NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
PACKAGES = ".packages"
"""In a version's folder: its dependencies."""
SOURCE_NOTE = ".source"
"""In a version's folder: where it came from, for the day that the record is damaged."""

Layout = Literal["project", "wheel", "module"]

_text = attrs.validators.instance_of(str)
_text_or_none = attrs.validators.optional(_text)


@attrs.frozen(kw_only=True)
class Record:
    """What is installed under one name. docs/installing.md describes each field."""

    version: int = attrs.field(default=FORMAT_VERSION, validator=attrs.validators.in_([FORMAT_VERSION]))
    source: str = attrs.field(validator=_text)
    resolved: str | None = attrs.field(validator=_text_or_none)
    layout: Layout = attrs.field(validator=attrs.validators.in_(["project", "wheel", "module"]))
    id: str = attrs.field(validator=attrs.validators.matches_re(r"[0-9a-f]{12}"))
    python: str | None = attrs.field(validator=_text_or_none)
    mentions: str | None = attrs.field(validator=_text_or_none)


@attrs.frozen
class Store:
    """The installs of a workspace, or with `None` of the user.

    A workspace holds only records. The files are in the user's folder, where no cloned repository can put any.
    """

    workspace: Path | None

    @property
    def records(self) -> Path:
        """The folder of the records."""
        return (self.workspace / ".cline" if self.workspace else cline_dir()) / "installed"

    @property
    def files(self) -> Path:
        """The folder of the versions."""
        return cline_dir() / "installed" / "files" / (workspace_key(self.workspace) if self.workspace else "user")

    @property
    def is_home(self) -> bool:
        """Whether this workspace's records would be the user's own."""
        return self.workspace is not None and real_path(self.records) == real_path(Store(None).records)

    def names(self) -> list[str]:
        """What is installed, whether it works or not."""
        paths = [] if self.is_home else entries(self.records, frozenset())
        return [path.stem for path in paths if path.suffix == ".json" and NAME.fullmatch(path.stem)]

    def record_path(self, name: str) -> Path:
        """Where the record of `name` is, or would be."""
        return self.records / f"{name}.json"

    def folder(self, name: str, record: Record) -> Path:
        """The version that `record` selects."""
        return self.files / f"{name}.{record.id}"

    def versions(self, name: str) -> list[Path]:
        """Every version of `name` that is still on disk, newest first."""
        return sorted(self.files.glob(f"{name}.*"), key=os.path.getmtime, reverse=True)

    def read(self, name: str) -> Record:
        """The record of `name`. Raises `ConfigError`, with only the cause, if it is damaged or newer."""
        path, problem = self.record_path(name), "is damaged"
        with contextlib.suppress(ConfigError, TypeError, ValueError):
            match parse_json(read_text(path), str(path)) if path.is_file() else None:
                case {"version": int(version)} if version > FORMAT_VERSION:
                    problem = "was written by a newer cline-hooks"
                case dict(fields) if "version" in fields:
                    return Record(**fields)
        raise WireError(f"its record, {path}, {problem}.")


def installed_sources(workspace: Path | None) -> list[Source]:
    """The plugins installed for `workspace`, or with `None` for the user. A broken one has an `error`."""
    store = Store(workspace)
    return [source for name in store.names() for source in _open(store, name)]


def code_sources(code: Path, layout: Layout, origin: Origin) -> list[Source]:
    """The plugins in a folder of fetched code."""
    if layout == "project":
        return project_sources(code, origin)
    if layout == "module":
        return [Source(path, origin) for path in entries(code, frozenset()) if not path.name.startswith(("_", "."))]
    from importlib.metadata import distributions

    points = [entry for each in distributions(path=[str(code)]) for entry in each.entry_points.select(group=PROJECT)]
    return [entry_source(entry, origin, code) for entry in points]


def python_tag() -> str:
    """What compiled code must have been built for, to load here."""
    import sysconfig

    return f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}-{sysconfig.get_platform()}"


def workspace_key(workspace: Path) -> str:
    """A file name that stands for a workspace."""
    import hashlib  # Loads OpenSSL, which a host that discovers nothing can do without.

    return hashlib.sha256(os.fsencode(real_path(workspace))).hexdigest()[:32]


@functools.cache
def hold(folder: Path) -> None:
    """Keep `folder` from being swept until this process ends: a plugin may import or read its files at any time."""
    import fcntl

    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


def _open(store: Store, name: str) -> list[Source]:
    origin: Origin = "workspace" if store.workspace else "user"
    record = None
    try:
        record = store.read(name)
        return _sources(store.folder(name, record), record, origin)
    except ConfigError as error:
        problem = str(error)
    if record is not None:
        with contextlib.suppress(ConfigError):
            if store.read(name) != record:
                return _open(store, name)  # An update swept the folder just after we read the record.
    versions = store.versions(name)
    command = f"update {name}" if record or versions else "install SOURCE --force"
    scope = " --project" if store.workspace else ""
    # The importer reads this path to learn whether a guard is what failed.
    path = next(filter(mentions_guard, versions), store.record_path(name))
    return [Source(path, origin, aliases=(name,), error=f"{problem} Run `cline-hooks plugin {command}{scope}`.")]


def _sources(folder: Path, record: Record, origin: Origin) -> list[Source]:
    name = folder.stem
    with contextlib.suppress(OSError):  # Not every file system has locks, and a missing folder is reported below.
        hold(folder)
    if record.python not in (None, python_tag()):
        raise ConfigError(f"it was installed for {record.python}, but this Python is {python_tag()}.")
    packages = folder / PACKAGES if record.python else None
    sources = code_sources(folder / name, record.layout, origin)
    if not sources or any(source.error for source in sources) or (packages and not packages.is_dir()):
        raise ConfigError(f"its files in {folder} are missing or damaged.")
    return [attrs.evolve(each, packages=packages, aliases=(*each.aliases, name)) for each in sources]
