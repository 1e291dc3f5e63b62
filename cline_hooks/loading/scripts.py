"""Finds the scripts in Cline's hook folders."""

from __future__ import annotations

from pathlib import Path

from ..registry.source import Source
from .paths import cline_dir, documents_dir, entries, real_path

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


def hook_folders(workspace: Path | None) -> list[Path]:
    """A workspace's hook folders, unless those are the user's own; or with `None`, the user's."""
    folders = [documents_dir() / "Hooks", cline_dir() / "hooks"]
    if workspace is None:
        return folders
    own = set(map(real_path, folders))
    return [workspace / name for name in WORKSPACE_HOOKS if real_path(workspace / name) not in own]


def script_sources(workspace: Path | None) -> list[Source]:
    """The scripts in those folders."""
    return [
        Source(path, "workspace" if workspace else "user", is_script=True, workspace=workspace)
        for folder in hook_folders(workspace)
        for path in entries(folder, frozenset())
        if event_of(path) and not path.is_dir()
    ]
