"""A guard against pushes from or to protected branches.

It reads commands as a shell would, asks git where each push would go, and refuses one that it cannot work out.
It cannot see into a script, a Makefile or another program: it stops mistakes, and the server must stop the rest.
"""

from __future__ import annotations

import difflib
import fnmatch
import os
import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

import anyio
import attrs

from cline_hooks import Manifest, PluginApi, PluginContext, Skip, Tool, hookimpl
from cline_hooks._util.shell import Invocation, enter, invocations
from cline_hooks._util.shell_syntax import UNKNOWN, Pattern

_ONLY_TEXT = {"echo", "printf", "grep", "rg", "man", "cat", "which", "type", "test", "[", "sed", "ls", "gh", "find"}
_STARTED = re.compile(r"git(-\w+)?|(ba|z|da|k)?sh|env|xargs")
_GIT_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
_PUSHES = ("push", "send-pack", "http-push")
_PUSH_VALUES = ("--push-option", "--repo", "--receive-pack", "--exec", "--recurse-submodules")
_RUNS_COMMANDS = {"rebase", "submodule", "bisect", "filter-branch", "difftool", "for-each-repo", "config"}
_RUNS_ITS_VALUE = re.compile(r"(GIT_\w+|\w*(EDITOR|PAGER|COMMAND)|VISUAL)=(.*)", re.DOTALL)
_MOVES_HEAD = re.compile(
    r"checkout (?!(.* )?-- )|(switch|clone|init|worktree|bisect|stash branch)\b|branch (.* )?(-\w*[mM]|--mov)"
    r"|rebase(( -\S+)*( [^-]\S*){2}|.* --(abort|con|skip|quit|root|onto))",
    re.DOTALL,
)
# What changes where a push goes, or what a word means to git.
_ROUTING_KEY = re.compile(r"(?i)\b(push|remote|branch|alias|include(if)?|submodule|help)\.|" + UNKNOWN)
_REROUTES = re.compile(
    r"remote (add|set-|rename)|branch (.* )?(-\w*[ut]|--set|--tr)"
    r"|symbolic-ref .*\S refs/|symbolic-ref( -\S+)* [^-]\S* \S"
)
_ROUTING_VARIABLE = re.compile(r"(GIT_(DIR|COMMON_DIR|WORK_TREE|NAMESPACE|CONFIG\w*)|HOME|XDG_CONFIG_HOME)=")
_CURRENT_BRANCH = re.compile(r"\$\(git (branch --show-current|rev-parse --abbrev-ref HEAD)\)")
_TO_THE_TOP = re.compile(r"""cd ("?)\$\(git rev-parse --show-toplevel\)\1(?=\s*[;&\n])""")
_MAX_DEPTH = 8


@attrs.frozen
class Settings:
    """`branches` may hold patterns, such as `release/*`."""

    branches: tuple[str, ...] = ("main", "master")


class _RefusedError(Exception):
    """Says why a push may not go ahead."""


@attrs.define
class _Reader:
    """Follows the commands of one call, whose whole `text` it has.

    `moved` says why the current branch may no longer be what git reports, and `rerouted` the same of git's settings.
    """

    protected: tuple[str, ...]
    text: str
    moved: str | None = None
    rerouted: str | None = None
    _answers: dict[tuple[str, ...], str] = attrs.Factory(dict)

    async def read(self, line: str, folders: Collection[str], depth: int = 0) -> None:
        if depth > _MAX_DEPTH:
            raise _RefusedError("the command is nested too deeply to check")
        if len(re.findall(r"\bcd\b|pushd|-C|chdir", self.text)) == 1:
            line = _TO_THE_TOP.sub("cd .", line)  # It is the same repository.
        runs = invocations(_CURRENT_BRANCH.sub("HEAD", line), *folders)
        for run in runs:
            await self._run(run, depth)
        # What may run later is judged again, after all that the line does and wherever it goes.
        everywhere = frozenset().union(*(run.folders for run in runs))
        for run in runs:
            if run.is_deferred:
                await self._run(attrs.evolve(run, folders=everywhere), depth)

    async def _run(self, run: Invocation, depth: int) -> None:
        program, (name, *args) = run.program, run.words or [""]
        for assignment in (*run.assignments, *(args if program in ("export", "declare", "typeset") else ())):
            if _ROUTING_VARIABLE.match(assignment):
                self.rerouted = "it points git elsewhere"
            elif hooked := _RUNS_ITS_VALUE.match(assignment):
                await self._read_if_push(hooked[3], depth)
        written = [*(file for _, file in run.command.files), *(() if program in _ONLY_TEXT - {"sed"} else args)]
        if any(re.search(r"\.git(/|config)", word) for word in written):
            self.rerouted = "it touches git's own files"

        if program == "git" or (program.startswith("git-") and program[4:] in _PUSHES):
            for folder in run.folders:
                await self._git(list(args) if program == "git" else [program[4:], *args], folder, depth)
        elif UNKNOWN in program or program == "alias" or (isinstance(name, Pattern) and name.strip("[")):
            if "push" in self.text or ("git" in self.text and re.search(r"\w=|\bread\b", self.text)):
                raise _RefusedError("it runs a command that is only put together as it goes")
        elif program == "gh" and "checkout" in args:
            self.moved = "`gh` changes the branch before it in the same call"
        elif program not in _ONLY_TEXT:
            await self._read_arguments(args, run.folders, depth)

    async def _read_arguments(self, args: Sequence[str], folders: Collection[str], depth: int) -> None:
        """A program that we do not know may run its arguments, as `flock FILE git push` and `watch 'git push'` do."""
        for place, arg in enumerate(args):
            if _STARTED.fullmatch(arg.rpartition("/")[2]):
                await self.read(shlex.join(args[place:]), folders, depth + 1)
                return
            await self._read_if_push(re.sub(r"^(-x|--[\w-]+=)", "", arg), depth)

    async def _read_if_push(self, line: str, depth: int) -> None:
        if "git" in line and " " in line:
            await self.read(line.removeprefix("!"), [UNKNOWN], depth + 1)

    async def _git(self, args: list[str], folder: str, depth: int) -> None:
        while args and args[0].startswith("-"):
            option, _, value = args.pop(0).partition("=")
            value = value or (args.pop(0) if option in _GIT_VALUES and args else "")
            if option == "-C":
                folder = enter(folder, value)
            elif option == "-c" and not _ROUTING_KEY.search(value.partition("=")[0]):
                await self._read_if_push(value.partition("=")[2], depth)
            elif option in _GIT_VALUES:
                self.rerouted = "it points git elsewhere"
            elif option in ("--help", "-h", "--version"):
                return
        command, *rest = args or ["help"]
        line = " ".join(args)
        if UNKNOWN in command or re.search(r"[*?\[{]", command):
            raise _RefusedError("its git command is only put together as it goes")
        if command in _PUSHES or (command == "subtree" and "push" in rest):
            await self._push(rest, folder, is_plain=command == "push")
        elif command not in (await self._ask("/", "--list-cmds=main")).split():
            await self._alias(command, rest, folder, depth)
        elif command in _RUNS_COMMANDS:
            await self._read_arguments(rest, [UNKNOWN], depth)
            if command == "for-each-repo":
                await self._git([arg for arg in rest if not arg.startswith("--config")], UNKNOWN, depth)
        is_query = any(arg.startswith(("--get", "--list")) or arg in ("get", "list", "-l") for arg in rest)
        if _REROUTES.match(line) or (command == "config" and _ROUTING_KEY.search(line) and not is_query):
            self.rerouted = f"`git {command}` comes before it in the same call"
        elif _MOVES_HEAD.match(line):
            self.moved = f"`git {command}` comes before it in the same call"

    async def _alias(self, command: str, rest: list[str], folder: str, depth: int) -> None:
        if self.rerouted and "push" in self.text:
            raise _RefusedError(f"`git {command}` may be an alias for a push, as {self.rerouted}")
        if alias := await self._ask(folder if os.path.isdir(folder) else "/", "config", "--get", f"alias.{command}"):  # noqa: PTH112
            self.text += f" {alias}"
            start = alias[1:] if alias.startswith("!") else f"git {alias}"
            await self.read(f"{start} {shlex.join(rest)}", [folder], depth + 1)
        elif difflib.get_close_matches(command, ["push"], cutoff=0.7):
            await self._push(rest, folder, is_plain=True)  # Git may be set to correct the slip, and run it.

    async def _push(self, args: list[str], folder: str, *, is_plain: bool) -> None:
        options, plain = _split_push(args)
        if {"--help", "-h"} & set(options):
            return
        if any(re.search(rf"[{UNKNOWN}*?{{\[]", arg) for arg in args):
            raise _RefusedError("its branch cannot be worked out, as it has a variable or a pattern")
        if any(re.fullmatch(r"--(al+|m[a-z]*|b[a-z]*|stdin)|\+?:", arg) for arg in (*options, *plain)):
            raise _RefusedError("it pushes every branch")
        if any(re.match(r"--(rec\w*-s[\w-]*=(?!no|check)|rece|e)", option) for option in options):
            raise _RefusedError("it has git run other pushes or programs")
        refspecs = [spec.lstrip("+") for spec in plain[1:]]
        self._refuse_protected([*plain[:1], *(side for spec in refspecs for side in spec.split(":"))])
        if any(spec.endswith((":HEAD", ":@")) for spec in refspecs) or not (is_plain or refspecs):
            raise _RefusedError("its branch cannot be worked out")

        lost = self.rerouted or (None if os.path.isdir(folder) else "its folder is not known")  # noqa: PTH112
        config = "" if lost else await self._ask(folder, "config", "--get-regexp", r"^(remote|push|submodule)\.")
        if re.search(r"(?m)^(push\.recursesubmodules (on-demand|only)|submodule\.recurse( true)?$)", config) and (
            await self._ask(folder, "submodule", "status")
        ):
            raise _RefusedError("git is set up to push its submodules with it")
        # With no destination given, the settings and the current branch decide where a branch goes.
        for source in [spec for spec in refspecs if ":" not in spec] if refspecs or "--tags" in options else ["HEAD"]:
            if lost:
                raise _RefusedError(f"its branch cannot be worked out, as {lost}")
            await self._follow(source, folder, config, is_bare=not refspecs)

    async def _follow(self, source: str, folder: str, config: str, *, is_bare: bool) -> None:
        is_mapped = re.search(r"(?m)^remote\..*\.push ", config)
        if is_mapped or (is_bare and re.search(r"(?m)^(remote\..*\.mirror|push\.default matching)", config)):
            raise _RefusedError("git is set up to push other branches with it")
        follows_upstream = re.search(r"(?m)^push\.default (upstream|tracking)", config)
        if self.moved and (follows_upstream or re.search(r"HEAD|@", source)):
            raise _RefusedError(f"its branch cannot be worked out, as {self.moved}")
        # A name may stand for another branch, and one that has no commits yet has only its name.
        ref = await self._ask(folder, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", source)
        refs = [ref or (await self._ask(folder, "symbolic-ref", "--quiet", "HEAD") if source == "HEAD" else source)]
        if follows_upstream:
            refs += (await self._ask(folder, "config", "--get-all", f"branch.{_branch(refs[0])}.merge")).split()
        self._refuse_protected(refs)

    def _refuse_protected(self, refs: Sequence[str]) -> None:
        for branch in map(_branch, refs):
            if any(fnmatch.fnmatchcase(branch, pattern) for pattern in self.protected):
                raise _RefusedError(f'"{branch}" is protected')

    async def _ask(self, folder: str, *args: str) -> str:
        if (key := (folder, *(arg.replace("\0", "") for arg in args))) not in self._answers:
            done = await anyio.run_process(["git", *key[1:]], cwd=folder, check=False)
            self._answers[key] = done.stdout.decode(errors="replace").strip()
        return self._answers[key]


def _branch(ref: str) -> str:
    return re.sub(r"^(refs/)?heads/|[~^].*|@\{.*", "", ref)


def _split_push(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """A push's options, each joined to its value, and its other words. Git takes any clear start of a long option."""
    options, plain, rest = list[str](), list[str](), iter(args)
    for arg in rest:
        if arg == "--":
            plain += rest
        elif not arg.startswith("-"):
            plain.append(arg)
        elif re.fullmatch(r"-[a-np-z46]*o", arg) or (len(arg) > 2 and any(o.startswith(arg) for o in _PUSH_VALUES)):
            options.append(f"{arg}={next(rest, '')}")
        else:
            options.append(arg)
    return options, plain


class ProtectBranch:
    """Checks the commands of any tool."""

    name = "protect-branch"
    manifest = Manifest(capabilities=["hooks"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Read the settings."""
        self._branches = ctx.config_as(Settings).branches
        self._root = str(ctx.workspace_info.root_path) if ctx.workspace_info else UNKNOWN

    @hookimpl
    async def before_tool(self, tool: Tool, input: dict[str, Any]) -> Skip | None:
        """Ask git afresh each time: an earlier call may have changed the branch."""
        effects = tool.effects(input)
        reader = _Reader(self._branches, re.sub(r"""["'\\]""", "", " ".join(effects.commands)))
        if "background" in tool.name or input.get("run_in_background") or input.get("is_background"):
            reader.moved = "the branch may change while a background job runs"
        try:
            for line in effects.commands:
                await reader.read(line, [enter(self._root, effects.cwd or "")])
        except _RefusedError as why:
            fix = "Push a branch of your own in a plain command, as in `git push origin mine:mine`."
            return Skip(f"This push is refused: {why}. {fix}")
        return None


plugin = ProtectBranch
