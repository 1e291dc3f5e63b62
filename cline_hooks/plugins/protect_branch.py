"""A guard against pushes from or to protected branches.

It reads commands as a shell would, and follows `cd`, `git -C`, aliases, wrappers such as `env` and
`sudo`, `sh -c`, `eval` and `$(...)`. A push that it cannot work out is refused. It cannot see into a script, a Makefile
or another program, nor a word put together from variables: it stops mistakes, and the server must stop the rest.
"""

from __future__ import annotations

import fnmatch
import os
import re
import shlex
from pathlib import Path
from typing import Any

import anyio
import attrs

from cline_hooks import Manifest, PluginApi, PluginContext, Skip, ToolCall, hookimpl
from cline_hooks._util import shell

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
_ONLY_TEXT = {"echo", "printf", "grep", "rg", "man", "cat", "which"}
_GIT_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_PUSH_VALUES = {"-o", "--push-option", "--repo", "--receive-pack", "--exec"}
# Git commands that may change the current branch, or where a push goes.
_MOVES_HEAD = re.compile(
    r"checkout (?!(.* )?-- )|(switch|clone|worktree|stash branch) |symbolic-ref .*HEAD \S|rebase( -\S+)*( [^-]\S*){2}"
    r"|branch (.* )?(-[mMu]|--move|--set-up)|config .*\b(push|remote|branch)\."
)
_CURRENT_BRANCH = re.compile(r"\$\(git (branch --show-current|rev-parse --abbrev-ref HEAD)\)")
_MAX_DEPTH = 8


@attrs.frozen
class Settings:
    """`branches` may hold patterns, such as `release/*`."""

    branches: tuple[str, ...] = ("main", "master")


class _RefusedError(Exception):
    """Says why a push may not go ahead."""


@attrs.define
class _Reader:
    """Follows the commands of one call. `unsure` says why the current branch may no longer be what git reports."""

    protected: tuple[str, ...]
    cwd: Path
    unsure: str | None = None
    aliases: tuple[str, ...] = ()

    async def read(self, line: str, depth: int = 0) -> None:
        if depth > _MAX_DEPTH:
            raise _RefusedError("the command is nested too deeply to check")
        await self._follow(shell.parse(_CURRENT_BRANCH.sub("HEAD", line)), line, depth)

    async def _follow(self, commands: list[shell.Command], line: str, depth: int) -> None:
        for command in commands:
            for subshell in command.subshells:
                cwd = self.cwd
                await self._follow(subshell, line, depth)
                self.cwd = cwd  # A subshell's `cd` ends with it.
            await self._run(command.words, line, depth)

    async def _run(self, words: list[str], line: str, depth: int) -> None:
        """Whatever wraps it (`env`, `sudo`, `xargs`, `if`...), the first program that we know decides."""
        for index, word in enumerate(words):
            program, args = word.rpartition("/")[2], words[index + 1 :]
            if word.startswith(("GIT_DIR=", "GIT_CONFIG")) or (words[0] == "env" and word.startswith(("-C", "--ch"))):
                self.unsure = "it points git elsewhere"
            elif re.match(r"\w+=", word) or (index and words[index - 1] == "-u"):
                continue  # Neither `PAGER=/bin/cat` nor the user in `sudo -u git` is the program.
            elif program in _ONLY_TEXT and index == 0:
                return
            elif program in ("cd", "pushd", "popd"):
                self.cwd = self._folder(args[-1] if args else "$HOME")
                return
            elif program == "git":
                await self._git([*args, "$input"] if "xargs" in words[:index] else args, depth)
                return
            elif program == "eval":
                await self.read(" ".join(args), depth + 1)
                return
            elif program in _SHELLS:
                flag = next((i for i, arg in enumerate(args) if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", arg)), None)
                if flag is None and "git" in line and "push" in line and all(arg.startswith("-") for arg in args):
                    raise _RefusedError("it feeds a push to a shell, where it cannot be checked")
                cwd = self.cwd
                for script in args[flag + 1 :] if flag is not None else ():
                    await self.read(script, depth + 1)
                self.cwd = cwd
                return

    async def _git(self, args: list[str], depth: int) -> None:
        cwd, unsure = self.cwd, None
        while args and args[0].startswith("-"):
            option, _, value = args.pop(0).partition("=")
            value = value or (args.pop(0) if option in _GIT_VALUES and args else "")
            if option == "-C":
                cwd = self._folder(value, cwd)
            elif option == "-c" and value.lower().startswith("alias.") and "push" in value:
                raise _RefusedError("it defines an alias for a push")
            elif option in _GIT_VALUES and (option != "-c" or re.match(r"(?i)push\.|remote\.|branch\.", value)):
                unsure = "it points git elsewhere"
        command, *rest = args or [""]
        if command in ("push", "send-pack") or (command == "subtree" and "push" in rest):
            await self._push(rest, cwd, self.unsure or unsure)
        elif command == "config" and re.search(r"alias\.\S+ .*push", " ".join(rest)):
            self.aliases += tuple(arg for arg in rest if arg.startswith("alias."))
        elif f"alias.{command}" in self.aliases:
            raise _RefusedError("it defines an alias for a push")
        elif _MOVES_HEAD.match(" ".join(args)):
            self.unsure = f"`git {command}` comes before it in the same call"
        elif command and (alias := await _ask(cwd, "config", "--get", f"alias.{command}")):
            if alias.split()[0] == command:
                return  # Git ignores an alias that hides one of its own commands.
            start = alias[1:] if alias.startswith("!") else f"git {alias}"
            inner = attrs.evolve(self, cwd=cwd, unsure=self.unsure or unsure)
            await inner.read(f"{start} {shlex.join(rest)}", depth + 1)
            self.unsure = inner.unsure

    async def _push(self, args: list[str], cwd: Path, unsure: str | None) -> None:
        if unsure or any(re.search(r"[$`*{]", arg) for arg in args):
            raise _RefusedError(f"its branch cannot be worked out, as {unsure or 'it has a variable or a pattern'}")
        if any(re.fullmatch(r"--(al+|m[a-z]*|b[a-z]*)|\+?:", arg) for arg in args):
            raise _RefusedError("it pushes every branch")
        plain = [
            arg for before, arg in zip(["", *args], args, strict=False) if arg[:1] != "-" and before not in _PUSH_VALUES
        ]
        refspecs = plain if any(arg.startswith("--repo") for arg in args) else plain[1:]
        if not refspecs:
            # What a bare push sends is up to the configuration.
            configured = await _ask(cwd, "config", "--get-regexp", r"^(remote\..*\.(push|mirror)|push\.default)$")
            if re.search(r"^remote\.|matching$", configured, re.MULTILINE):
                raise _RefusedError("git is set up to push other branches with it")
        current = await _ask(cwd, "symbolic-ref", "--quiet", "HEAD")
        refs = [current, *(side for spec in refspecs for side in spec.lstrip("+").split(":"))]
        # With no destination given, the configuration may send a branch to one of another name.
        sources = [f"refs/heads/{spec.lstrip('+').removeprefix('refs/heads/')}" for spec in refspecs if ":" not in spec]
        if sources := sources if refspecs else [current]:
            refs += (await _ask(cwd, "for-each-ref", "--format=%(push:remoteref) %(push:lstrip=3)", *sources)).split()
        for branch in (re.sub(r"^(refs/)?heads/|[~^@].*", "", ref) for ref in refs):
            if any(fnmatch.fnmatchcase(branch, pattern) for pattern in self.protected):
                raise _RefusedError(f'"{branch}" is protected')

    def _folder(self, name: str, base: Path | None = None) -> Path:
        folder = (base or self.cwd) / os.path.expanduser(name)  # noqa: PTH111 (Path raises for an unknown user)
        if "$" in name or not os.path.isdir(folder):  # noqa: PTH112
            self.unsure = f"the folder {name} is not known"
            return self.cwd
        return folder


async def _ask(folder: Path, *args: str) -> str:
    done = await anyio.run_process(["git", *args], cwd=folder, check=False)
    return done.stdout.decode(errors="replace").strip()


class ProtectBranch:
    """Checks every tool whose input has `commands` or `command`."""

    name = "protect-branch"
    manifest = Manifest(capabilities=["hooks"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Read the settings."""
        self._branches = ctx.config_as(Settings).branches
        self._root = ctx.workspace_info.root_path if ctx.workspace_info else None

    @hookimpl
    async def before_tool(self, tool_call: ToolCall, input: dict[str, Any]) -> Skip | None:
        """Ask git afresh each time: an earlier call may have changed the branch."""
        given = input.get("commands", input.get("command"))
        lines = [line for line in (given if isinstance(given, list) else [given]) if isinstance(line, str)]
        unsure = None if self._root else "the session has no workspace"
        if "background" in tool_call.tool_name:
            unsure = "the branch may change while a background job runs"
        reader = _Reader(self._branches, self._root or Path("/"), unsure)
        try:
            for line in lines:
                reader.cwd = (self._root or Path("/")) / str(input.get("cwd") or "")
                await reader.read(line)
        except _RefusedError as why:
            return Skip(f"This push is refused: {why}. Push a branch of your own, by name and in a call of its own.")
        return None


plugin = ProtectBranch
