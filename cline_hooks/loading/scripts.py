"""Finds the scripts in Cline's hook folders."""

from __future__ import annotations

import functools
from pathlib import Path

from .._util.log import log
from .._util.spelling import closest
from ..registry.source import Source
from .paths import cline_dir, entries, real_path

WORKSPACE_HOOKS = (Path(".clinerules", "hooks"), Path(".cline", "hooks"))

EVENTS = (
    "TaskStart",
    "TaskResume",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "TaskComplete",
    "TaskError",
    "TaskCancel",
    "SessionShutdown",
)
SUFFIXES = ("", ".sh", ".bash", ".zsh", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".py", ".ps1")


def event_of(path: Path) -> str | None:
    """The event that a file of this name is a hook for, in any letter case."""
    named = (event for event in EVENTS if event.lower() == path.stem.lower())
    return next(named, None) if path.suffix.lower() in SUFFIXES else None


def script_sources(workspace: Path | None) -> list[Source]:
    """The scripts in a workspace's hook folders, unless those are the user's own; or with `None`, the user's."""
    folders = [Path.home() / "Documents" / "Cline" / "Hooks", cline_dir() / "hooks"]
    if workspace is not None:
        own = set(map(real_path, folders))
        folders = [workspace / name for name in WORKSPACE_HOOKS if real_path(workspace / name) not in own]
    scripts = []
    for path in (path for folder in folders for path in entries(folder, frozenset()) if not path.is_dir()):
        if event_of(path):
            scripts.append(Source(path, "workspace" if workspace else "user", is_script=True))
        elif path.suffix.lower() in SUFFIXES:
            _warn_if_misspelt(path)
    return scripts


@functools.lru_cache(maxsize=256)  # The trust check and the loader both list the folders, and one warning is enough.
def _warn_if_misspelt(path: Path) -> None:
    if not path.name.startswith((".", "_")) and (event := closest(path.stem, EVENTS, cutoff=0.85)):
        log.warning('%s will never run: it is not named after an event. Did you mean "%s"?', path, event + path.suffix)
