"""Finds the scripts in Cline's hook folders."""

from __future__ import annotations

from pathlib import Path

from ..registry.candidates import Origin
from .paths import Source, cline_dir, entries, real_path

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


def user_scripts() -> list[Source]:
    """The scripts in the user's hook folders."""
    return _scripts_in(_user_folders(), "user")


def workspace_scripts(workspace: Path) -> list[Source]:
    """The scripts in a workspace's hook folders, unless those are the user's own."""
    own = set(map(real_path, _user_folders()))
    return _scripts_in(
        [workspace / name for name in WORKSPACE_HOOKS if real_path(workspace / name) not in own], "workspace"
    )


def _user_folders() -> list[Path]:
    return [Path.home() / "Documents" / "Cline" / "Hooks", cline_dir() / "hooks"]


def _scripts_in(folders: list[Path], origin: Origin) -> list[Source]:
    paths = (path for folder in folders for path in entries(folder, frozenset()))
    return [Source(path, origin, is_script=True) for path in paths if event_of(path) and not path.is_dir()]
