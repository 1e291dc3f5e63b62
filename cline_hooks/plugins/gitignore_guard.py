"""A guard that keeps the file tools off what git ignores, which is where secrets usually are.

A shell can reach any file. A command that names an ignored file is refused too, but that only stops accidents.
"""

from __future__ import annotations

import collections
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import anyio

from cline_hooks import AfterToolResult, Manifest, PluginApi, PluginContext, Skip, ToolCall, ToolResult, hookimpl
from cline_hooks._util import shell

_HIT = re.compile(r"(.+?):\d+:")
# In an argument that is itself code, such as open('.env'), or a command line.
_FRAGMENT = re.compile(r"""[^\s"'`;&|<>()=]+""")
# Commit messages and the like only mention a file.
_MESSAGE_OPTIONS = ("-m", "-am", "--message", "--title", "--body")
_MAX_DEPTH = 4


class GitignoreGuard:
    """Asks git, so nested, negated and global patterns all count, and a tracked file is never ignored."""

    name = "gitignore-guard"
    manifest = Manifest(capabilities=["hooks"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Note the workspace. Without one, a host's tools can only start from this process's folder."""
        self._root = ctx.workspace_info.root_path if ctx.workspace_info else Path().absolute()

    @hookimpl
    async def before_tool(self, tool_call: ToolCall, input: dict[str, Any]) -> Skip | None:
        """Refuse a call that names an ignored file, or edits the rules."""
        if tool_call.tool_name == "read_files":
            names = [file["path"] for file in input["files"]]
        elif tool_call.tool_name == "editor":
            names = [input["path"]]
            if {".gitignore", ".git"} & {part.lower() for path in self._forms(names[0]) for part in path.parts}:
                return Skip("Editing git's ignore rules would undo this guard. Ask the user to do it.")
        else:
            given = input.get("commands", input.get("command"))
            lines = [line for line in (given if isinstance(given, list) else [given]) if isinstance(line, str)]
            names = [name for line in lines for name in self._files_in(line, Path(str(input.get("cwd") or "")))]
        if ignored := await self._ignored(names):
            return Skip(f"git ignores {', '.join(sorted(ignored))}, so that is off limits.")
        return None

    @hookimpl
    async def after_tool(self, tool_call: ToolCall, result: ToolResult) -> AfterToolResult | None:
        """Drop search hits in ignored files, whichever search tool found them."""
        if tool_call.tool_name != "search_codebase" or not isinstance(result.output, list):
            return None
        texts = [str(item.get("result") or "").split("\n") for item in result.output]
        ignored = await self._ignored({hit[1] for lines in texts for line in lines if (hit := _HIT.match(line))})
        if not ignored:
            return None
        prefixes = tuple(f"{name}:" for name in ignored)
        kept = ["\n".join(line for line in lines if not line.startswith(prefixes)) for lines in texts]
        output = [
            {**item, "result": text or "No matches."} if item.get("result") else item
            for item, text in zip(result.output, kept, strict=True)
        ]
        return AfterToolResult(result=ToolResult(output, result.is_error))

    def _files_in(self, command: str, cwd: Path) -> Iterable[str]:
        """The existing files that a command names, from any folder that it enters."""
        folders, words = [cwd], set[str]()
        for arguments in _arguments(shell.parse(command)):
            words.update(arguments)
            for name in (name for word, name in itertools.pairwise(arguments) if word in ("cd", "pushd")):
                entered = (folder / name for folder in dict.fromkeys([cwd, folders[-1]]))
                folders += [folder for folder in entered if os.path.isdir(self._root / folder)]  # noqa: PTH112
        for path in {folder / word.removeprefix("@") for folder in set(folders) for word in words}:
            # Programs in an ignored folder, such as .venv/bin/pytest, are there to be run.
            if os.path.isfile(file := self._root / path) and not (  # noqa: PTH113
                path.match("bin/activate*") or (os.access(file, os.X_OK) and not file.resolve().name.startswith("."))
            ):
                yield str(path)

    def _forms(self, name: str) -> set[Path]:
        """The file itself, and each link on the way to it: git may ignore any of them."""
        path = self._root / name.replace("\0", "")
        links = (step for step in (path, *path.parents) if step not in (self._root, *self._root.parents))
        return {
            Path(os.path.realpath(path)),
            *(Path(os.path.realpath(link.parent), link.name) for link in links if os.path.islink(link)),  # noqa: PTH114
        }

    async def _ignored(self, names: Iterable[str]) -> set[str]:
        """Each repository above a file is asked about its own part of the path."""
        questions: dict[Path, dict[bytes, set[str]]] = collections.defaultdict(lambda: collections.defaultdict(set))
        for name in names:
            for path in self._forms(name):
                for folder in path.parents:
                    if os.path.exists(folder / ".git"):  # noqa: PTH110 (Path raises for a name that is too long)
                        questions[folder][b"./" + os.fsencode(path.relative_to(folder))].add(name)
                        if self._root not in folder.parents:
                            break  # A repository around the workspace's own, such as dotfiles, has no say.
                        path = folder
        ignored: set[str] = set()
        for repository, asked in questions.items():
            command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--stdin", "-z"]
            done = await anyio.run_process(command, input=b"\0".join(asked), cwd=repository, check=False)
            if done.returncode > 1:
                raise RuntimeError(f"git check-ignore failed: {done.stderr.decode(errors='replace').strip()}")
            ignored.update(*(asked[path] for path in done.stdout.split(b"\0") if path))
        return ignored


def _arguments(commands: list[shell.Command], depth: int = 0) -> Iterator[list[str]]:
    """The words of each command that may name a file, and of any command line inside them, as after `sh -c`."""
    for command in commands:
        for subshell in command.subshells:
            yield from _arguments(subshell, depth)
        programs = {word.rpartition("/")[2] for word in command.words[:3]}
        words = [
            word
            for before, word in itertools.pairwise(["", *command.words])
            if not (programs & {"git", "gh"} and (before in _MESSAGE_OPTIONS or word.startswith(_MESSAGE_OPTIONS)))
        ]
        only_text = not command.is_piped and programs & {"cat", "git"}
        yield (words := [*words, *command.files, *([] if only_text else command.heredocs)])
        yield [word.rpartition("=")[2].lstrip("$") for word in words]
        for word in words:
            if depth < _MAX_DEPTH and not _FRAGMENT.fullmatch(word):
                yield from _arguments(shell.parse(word), depth + 1)


plugin = GitignoreGuard
