"""A guard that keeps tools off what git ignores, which is where secrets usually are.

A shell can reach any file. A command that would read an ignored file is refused too, but that only stops accidents.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import attrs

from cline_hooks import AfterToolResult, Effects, Manifest, PluginApi, PluginContext, Skip, Tool, ToolResult, hookimpl
from cline_hooks._util.shell import Invocation, enter, invocations
from cline_hooks._util.shell_syntax import UNKNOWN

from . import commands
from .repositories import GitError, Repositories

# What may end a file's name in a line of search results: `name:12:`, `name:text`, or `name-11-` around a match.
_NAME_END = re.compile(r"[:-]")
_MOST_NAME_CHARS = 400
_CLINES_CONTEXT = re.compile(r"[> ] *\d+:")
_OFF_RULES = "Editing git's ignore rules would undo this guard. Ask the user to do it."


class GitignoreGuard:
    """Asks git, so nested, negated and global patterns all count, and a tracked file is never ignored."""

    name = "gitignore-guard"
    manifest = Manifest(capabilities=["hooks"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Note the workspace. Without one, a host's tools can only start from this process's folder."""
        self._root = ctx.workspace_info.root_path if ctx.workspace_info else Path().absolute()
        self._git = Repositories(self._root)

    @hookimpl
    async def before_tool(self, tool: Tool, input: dict[str, Any]) -> Skip | None:
        """Refuse a call that would read or edit an ignored file, or loosen the rules."""
        effects = tool.effects(input)
        runs = self._runs(effects)
        forms = (form for name in effects.writes for form in self._git.forms(name))
        if any({".gitignore", ".git"} & set(map(str.lower, form.parts)) for form in forms):
            return Skip(_OFF_RULES)
        if any(map(commands.loosens_rules, runs)):
            return Skip(_OFF_RULES)
        try:
            if ignored := await self._git.ignored({*effects.reads, *effects.writes, *commands.files_read(runs)}):
                names = sorted(name.removeprefix(f"{self._root}/") for name in ignored)
                return Skip(f"git ignores {', '.join(names)}, so that is off limits.")
            for folder in commands.folders_searched_blindly(runs):
                if await self._git.ignores_some_of(folder):
                    return Skip("That search would read files that git ignores. Use `git grep`, or show file names.")
        except GitError as error:
            return Skip(f"git cannot say what it ignores, so this is refused: {error}")
        return None

    @hookimpl
    async def after_tool(self, tool: Tool, input: dict[str, Any], result: ToolResult) -> AfterToolResult | None:
        """Drop search hits in ignored files, and the lines around them, whichever tool or command found them."""
        effects = tool.effects(input)
        folders = {folder for run in self._runs(effects) if commands.is_search(run) for folder in run.folders}
        if re.search("search|grep", tool.name, re.IGNORECASE):
            folders |= {str(self._root), *(enter(str(self._root), name) for name in effects.reads)}
        if not folders:
            return None
        names = {name for text in _texts(result.output) for line in text.split("\n") for name in _names_in(line)}
        files = {path: name for name in names for folder in folders if os.path.isfile(path := enter(folder, name))}  # noqa: PTH113
        try:
            hidden = {files[path] for path in await self._git.ignored(files)}
        except GitError as error:
            withheld = {"error": f"git cannot say what it ignores, so the output is withheld: {error}"}
            return AfterToolResult(result=ToolResult(withheld, is_error=True))
        return AfterToolResult(result=ToolResult(_without(result.output, hidden), result.is_error)) if hidden else None

    def _runs(self, effects: Effects) -> list[Invocation]:
        start = enter(str(self._root), effects.cwd or "")
        runs = (run for line in effects.commands for run in invocations(line, start))
        # A folder that is only known as the command runs is most often the workspace.
        return [attrs.evolve(run, folders=run.folders | {start}) if UNKNOWN in run.folders else run for run in runs]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _names_in(line: str) -> Iterator[str]:
    line = re.sub(r"\x1b\[[\d;]*[mK]", "", line[: 2 * _MOST_NAME_CHARS])
    for end in _NAME_END.finditer(line, 1, _MOST_NAME_CHARS):
        yield line[: end.start()]
        if end[0] == ":":
            return


def _without(value: Any, hidden: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "query" else _without(item, hidden) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, hidden) for item in value]
    if not isinstance(value, str) or not value:
        return value
    kept, is_dropped = [], False
    for line in value.split("\n"):
        is_dropped = any(name in hidden for name in _names_in(line)) or (
            is_dropped and bool(_CLINES_CONTEXT.match(line))
        )
        kept += [] if is_dropped else [line]
    return "\n".join(kept) or "No matches."


plugin = GitignoreGuard
