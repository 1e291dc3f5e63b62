"""Install, update and uninstall. None of them imports a plugin."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from ..data.errors import ConfigError
from ..data.files import read_text, write_text
from ..loading.store import PACKAGES, SOURCE_NOTE, Record, Store, code_sources, python_tag
from ..loading.trust import is_trusted
from ..registry.guards import mentions_guard
from .downloads import fetch
from .packages import install_packages, needed
from .programs import Progress, redact
from .review import review
from .sources import Repository, parse_source
from .transactions import changing, staged, switch


class Installed(NamedTuple):
    """The outcome of an install or an update."""

    name: str
    record: Record
    capabilities: list[str]


def install(store: Store, text: str, progress: Progress, *, force: bool = False, git: bool = False) -> Installed:
    """Install the source that `text` spells. Only with `force` does it replace a plugin of the same name."""

    def admit(name: str) -> None:
        if not force and name in store.names():
            raise ConfigError(f"{name} is installed already. Update it, or replace it with --force.")

    return _install(store, parse_source(text, git=git), progress, admit)


def update(store: Store, name: str, progress: Progress) -> Installed:
    """Install `name` afresh from where it came from."""
    text = _source_of(store, name)

    def admit(found: str) -> None:
        if found != name:
            raise ConfigError(f"{redact(text)} is now called {found}. Install it anew, and uninstall {name}.")
        if name not in store.names() or _source_of(store, name) != text:
            raise ConfigError(f"Another command has removed or replaced {name} meanwhile. That stands.")

    return _install(store, parse_source(text), progress, admit)


def uninstall(store: Store, name: str) -> None:
    """Remove `name`, in whatever state it is."""
    with _worded(), changing(store):
        switch(store, name, None)


def _install(
    store: Store, source: Path | Repository | Requirement, progress: Progress, admit: Callable[[str], None]
) -> Installed:
    with _worded(), contextlib.ExitStack() as stack:
        folder = stack.enter_context(staged(store))
        fetched = fetch(source, folder / ".code", progress)
        admit(name := fetched.name)
        code = (folder / ".code").rename(folder / name)
        plugins = code_sources(code, fetched.layout, "user")
        capabilities = review(plugins, name)
        if dependencies := needed(fetched.dependencies):
            install_packages(dependencies, folder / PACKAGES, progress)
        record = Record(
            source=redact(str(source)),
            resolved=fetched.resolved,
            layout=fetched.layout,
            id=folder.name,
            python=python_tag() if dependencies else None,
            mentions="guard=True" if any(mentions_guard(plugin.path) for plugin in plugins) else None,
        )
        write_text(folder / SOURCE_NOTE, record.source)
        with changing(store):
            admit(name)  # Again, as another command may have got there first.
            folder.rename(store.folder(name, record))
            switch(store, name, record)
    return Installed(name, record, capabilities)


def _source_of(store: Store, name: str) -> str:
    try:
        source = store.read(name).source
    except ConfigError as error:
        if versions := store.versions(name):
            return read_text(versions[0] / SOURCE_NOTE)
        raise ConfigError(f"Cannot update {name}: {error} Install it again with --force.") from None
    # Fetching can run a build script, and what is fetched gets trusted.
    if store.workspace and not is_trusted(store.workspace, path := store.record_path(name)):
        raise ConfigError(f"You have not trusted {path}, which names {redact(source)}. Run `cline-hooks trust` first.")
    return source


@contextlib.contextmanager
def _worded() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"A file could not be read or written: {error}. Check permissions and free space.") from None
