"""What git says about a workspace."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

import anyio

from .._util.files import is_repository
from ..registry.context import WorkspaceInfo

_GIT_SECONDS = 5
# Set inside git's own hooks, where they would point us at another repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_CREDENTIALS = re.compile(r"^(https?://)[^/]*@|^([a-z+]+://[^/:@]*):[^/]*(?=@)", re.IGNORECASE)


def git_environment() -> dict[str, str]:
    """This process's environment, less the variables that tie git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTS}


async def describe_workspace(root: Path, limiter: anyio.CapacityLimiter) -> WorkspaceInfo:
    """The facts about `root`. Those from git are missing outside a repository, or without git."""
    if not any(map(is_repository, (root, *root.parents))):
        return WorkspaceInfo(root, root.name)
    async with limiter:
        branch = await _git(root, "symbolic-ref", "--quiet", "HEAD")
        commit = await _git(root, "rev-parse", "--quiet", "--verify", "HEAD")
        remotes = await _git(root, "config", "--get-regexp", r"^remote\..*\.url$")
    urls = (_CREDENTIALS.sub(r"\1\2", line.partition(" ")[2]) for line in remotes.splitlines())
    return WorkspaceInfo(
        root, root.name, branch.removeprefix("refs/heads/") or None, commit or None, tuple(dict.fromkeys(urls))
    )


async def _git(root: Path, *args: str) -> str:
    env = git_environment()
    try:
        with anyio.fail_after(_GIT_SECONDS):
            done = await anyio.run_process(["git", *args], stdin=subprocess.DEVNULL, cwd=root, env=env, check=False)
    except OSError:
        return ""
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""
