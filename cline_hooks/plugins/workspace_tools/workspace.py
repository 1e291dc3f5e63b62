"""Finding the workspace, and staying inside it."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from cline_hooks import ClineHooksError, ToolContext


class Refusal(ClineHooksError):
    """A request cannot be served. The message tells the model what to do instead."""


def root_of(context: ToolContext) -> Path:
    """The session's workspace."""
    if context.workspace_root is None:
        raise Refusal("This session has no workspace. Start it with SessionConfig(cwd=...).")
    return context.workspace_root


def locate(root: Path, path: str) -> Path:
    """Where `path` really leads, which must be a regular file in the workspace, or a place for one."""
    try:
        real = Path(os.path.realpath(root / path))
    except ValueError:
        raise Refusal(f"{path!r} is not a valid path.") from None
    # At a loop of links, realpath gives up and leaves the later links as they are.
    if not real.is_relative_to(root) or os.path.realpath(real) != str(real):
        raise Refusal(f"{path} leads outside the workspace. Give a path inside {root}.")
    try:
        mode = real.stat().st_mode
    except FileNotFoundError:
        return real
    if stat.S_ISDIR(mode):
        raise Refusal(f"{path} is a folder. Name a file.")
    if not stat.S_ISREG(mode):
        raise Refusal(f"{path} is a pipe, socket or device. Name a regular file.")
    return real
