"""What git ignores, in whichever repositories a file lies."""

from __future__ import annotations

import collections
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import anyio

from cline_hooks._util.files import is_repository


class GitError(Exception):
    """Git could not answer."""


class Repositories:
    """The repositories in and around the workspace `root`."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def forms(self, name: str) -> set[Path]:
        """The file itself, and each link on the way to it: git may ignore any of them."""
        path = self._root / name.replace("\0", "")
        links = (step for step in (path, *path.parents) if step not in (self._root, *self._root.parents))
        return {
            Path(os.path.realpath(path)),
            *(Path(os.path.realpath(link.parent), link.name) for link in links if os.path.islink(link)),  # noqa: PTH114
        }

    async def ignored(self, names: Iterable[str]) -> set[str]:
        """Those of `names` that are ignored. Each repository above a file is asked about its own part of the path."""
        questions: dict[Path, dict[bytes, set[str]]] = collections.defaultdict(lambda: collections.defaultdict(set))
        for name in names:
            for path in self.forms(name):
                for folder in filter(is_repository, path.parents):
                    questions[folder][b"./" + os.fsencode(path.relative_to(folder))].add(name)
                    if self._root not in folder.parents:
                        break  # A repository around the workspace's own, such as dotfiles, has no say.
                    path = folder
        ignored: set[str] = set()
        for repository, asked in questions.items():
            question = ["check-ignore", "--stdin", "-z"]
            try:
                answer = await _git(repository, question, b"\0".join(asked))
            except GitError:
                # With its index, git gives up at a path in a submodule that is not checked out.
                answer = await _git(repository, [*question, "--no-index"], b"\0".join(asked))
            ignored.update(*(asked[path] for path in answer.split(b"\0") if path))
        return ignored

    async def ignores_some_of(self, folder: str) -> bool:
        """Whether a folder holds anything that is ignored."""
        return bool(
            await _git(Path(folder), ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory"])
        )


async def _git(folder: Path, args: list[str], input: bytes = b"") -> bytes:
    command, env = ["git", "-c", "core.fsmonitor=false", *args], os.environ | {"LC_ALL": "C"}
    try:
        # From a file, since a git that gives up early would break a pipe.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(input)
            stdin.seek(0)
            done = await anyio.run_process(command, stdin=stdin, cwd=folder, env=env, check=False)
    except OSError as error:
        raise GitError(f"{error}. Install git, or turn this guard off.") from None
    if done.returncode not in (0, 1) and b"not a git repository" not in done.stderr and b"gitfile" not in done.stderr:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return done.stdout
