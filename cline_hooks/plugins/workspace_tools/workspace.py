"""Finding the workspace, and staying inside it."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from cline_hooks import ClineHooksError, ToolContext


class Refusal(ClineHooksError):
    """A request cannot be served. The message tells the model what to do instead."""


class Outside(Refusal):
    """A path leads out of the folders that a tool may use."""


def root_of(context: ToolContext) -> Path:
    """The session's workspace."""
    if context.workspace_root is None:
        raise Refusal("This session has no workspace. Start it with SessionConfig(cwd=...).")
    return context.workspace_root


def locate(root: Path, path: str, also: Sequence[Path] = ()) -> Path:
    """Where `path` really leads: a regular file, or a place for one, in the workspace or in a folder of `also`."""
    try:
        real = Path(os.path.realpath(root / path))
    except ValueError:
        raise Refusal(f"{path!r} is not a valid path.") from None
    # At a loop of links, realpath gives up and leaves the later links as they are.
    if not any(map(real.is_relative_to, (root, *also))) or os.path.realpath(real) != str(real):
        raise Outside(f"{path} leads outside the workspace. Give a path inside {root}.")
    try:
        mode = real.stat().st_mode
    except FileNotFoundError:
        return real
    if stat.S_ISDIR(mode):
        raise Refusal(f"{path} is a folder. Name a file.")
    if not stat.S_ISREG(mode):
        raise Refusal(f"{path} is a pipe, socket or device. Name a regular file.")
    return real
