"""The trust list: which workspaces' code may run, down to the content of each file."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..data.errors import ConfigError, WireError
from ..data.files import parse_json, read_text, write_text
from .paths import WORKSPACE_PLUGINS, data_dir, entries, folder_sources
from .scripts import script_sources
from .settings_file import workspace_settings_file
from .store import Store, workspace_key

FORMAT_VERSION = 1

# Bytecode caches are never read for plugins, and the rest belongs to git or to Cline.
_IGNORED_NAMES = {"__pycache__", ".git", "node_modules", ".DS_Store"}
_CLINES_SUFFIXES = {".js", ".ts"}

Fingerprint = dict[str, str]
"""The SHA-256 of each file, by its path in the workspace."""


class UntrustedWorkspaceError(ConfigError):
    """A workspace holds code that the user has not trusted. `changes` says `new`, `changed` or `removed` by file."""

    def __init__(self, workspace: Path, changes: Mapping[str, str]) -> None:
        listing = "".join(f"\n  {change}: {name}" for name, change in changes.items())
        super().__init__(
            f"{workspace} has plugin code or settings that you have not trusted:{listing}\n"
            "Read it, then run `cline-hooks trust`. Or pass --trust (trust_workspace=True) to run it this once, "
            "or --no-discover (discover=False) to go without discovered plugins."
        )
        self.workspace = workspace
        self.changes = dict(changes)


def fingerprint(workspace: Path) -> Fingerprint:
    """Hash everything that a session would load from `workspace`, helpers and data included."""
    # An install's files are outside the workspace, so its record is all that the workspace can change.
    store = Store(workspace)
    files = [store.record_path(name) for name in store.names()]
    if folder_sources(workspace):
        files += [path for path in files_in(workspace / WORKSPACE_PLUGINS) if path.suffix not in _CLINES_SUFFIXES]
    for folder in dict.fromkeys(script.path.parent for script in script_sources(workspace)):
        files += files_in(folder)
    if settings := workspace_settings_file(workspace):
        files.append(settings)
    return {path.relative_to(workspace).as_posix(): digest(path) for path in files}


def untrusted_changes(workspace: Path, current: Fingerprint) -> dict[str, str]:
    """How `current` differs from what the user trusted. Empty if it may run."""
    if not current:
        return {}
    trusted = _read_record(workspace)
    return {
        name: "new" if name not in trusted else "removed" if name not in current else "changed"
        for name in sorted(current.keys() | trusted.keys())
        if current.get(name) != trusted.get(name)
    }


def require_trust(workspace: Path) -> None:
    """Raise `UntrustedWorkspaceError` unless the workspace's code is exactly what the user trusted."""
    if changes := untrusted_changes(workspace, fingerprint(workspace)):
        raise UntrustedWorkspaceError(workspace, changes)


def grant_trust(workspace: Path, files: Fingerprint) -> None:
    """Trust the content that the user was shown, which may no longer be what is on disk."""
    record = {"version": FORMAT_VERSION, "workspace": str(workspace), "files": files}
    write_text(record_path(workspace), json.dumps(record, indent=2) + "\n")


def is_trusted(workspace: Path, file: Path) -> bool:
    """Whether the user has trusted this one file as it is now."""
    return _read_record(workspace).get(file.relative_to(workspace).as_posix()) == digest(file)


@contextlib.contextmanager
def trusting(workspace: Path, file: Path) -> Iterator[None]:
    """Trust what the block does to `file`, be it to write or remove it, and nothing else."""
    # Files that were trusted once, and are all gone, would otherwise come back as untrusted removals.
    trusted = _read_record(workspace) if fingerprint(workspace) else {}
    yield
    name = file.relative_to(workspace).as_posix()
    trusted.pop(name, None)
    grant_trust(workspace, trusted | ({name: digest(file)} if file.exists() else {}))


def revoke_trust(workspace: Path) -> bool:
    """Forget a workspace. Returns whether it was known."""
    known = (path := record_path(workspace)).exists()
    path.unlink(missing_ok=True)
    return known


def record_path(workspace: Path) -> Path:
    """A file for each workspace, so that concurrent commands need no lock and cannot lose each other's entries."""
    return data_dir() / "cline-hooks" / "trust" / f"{workspace_key(workspace)}.json"


def _read_record(workspace: Path) -> Fingerprint:
    path = record_path(workspace)
    try:
        record = parse_json(read_text(path), str(path)) if path.exists() else None
    except WireError:
        record = None  # A damaged record trusts nothing, and trusting again replaces it.
    match record:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise ConfigError(f"{path} was written by a newer cline-hooks. Upgrade, or delete it and trust again.")
        case {"files": dict(files)}:
            return files
    return {}


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files in a folder and below it, less caches."""
    for path in entries(folder, above):
        if path.name in _IGNORED_NAMES:
            continue
        if path.is_dir():
            yield from files_in(path, above | {folder.resolve()})
        else:
            yield path


def digest(path: Path) -> str:
    """The SHA-256 of a file, or why it has none."""
    import hashlib

    # Opening a FIFO or a device could block for ever.
    if not path.is_file():
        return "not a file"
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
