"""The programs that a command line may start, and where."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Sequence

import attrs

from .shell_syntax import MAX_DEPTH, UNKNOWN, Command, Pattern, parse

_MAX_FOLDERS = 16
_MAX_PATH_CHARS = 4096

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "do", "done", "while", "until", "esac"}
_REPEATERS = {"do", "while", "until", "function"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"}
# Programs that start another, with the options of theirs that take a value.
_WRAPPERS = {
    **dict.fromkeys(["command", "builtin", "nohup", "setsid", "time", "busybox", "timeout"], "-k -s"),
    "exec": "-a",
    "env": "-u --unset -C --chdir",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "doas": "-u",
    "xargs": "-I -n -L -P -s -d -E -a",
}


@attrs.frozen
class Invocation:
    """A program that a line may start, freed from wrappers such as `env` and `sh -c`, in any of its `folders`.

    One that `is_deferred` may run later than its place in the line, or again: as in a loop, a trap or a function.
    The output of one that `is_captured` may become another's words.
    """

    words: Sequence[str]
    command: Command
    folders: frozenset[str]
    assignments: Sequence[str] = ()
    is_deferred: bool = False
    is_captured: bool = False

    @property
    def program(self) -> str:
        """The program's name without its folder; empty if the command only assigns or redirects."""
        return self.words[0].rpartition("/")[2] if self.words else ""


def invocations(line: str, *folders: str) -> list[Invocation]:
    """What `line` may start, in order. Where the line cannot be followed, the program is `UNKNOWN`."""
    return list(_Walker(frozenset(folders or [UNKNOWN])).read(line, 0))


@attrs.define
class _Walker:
    """Follows one shell. It is in one of `folders`; once a line branches, no `cd` is sure to have happened."""

    folders: frozenset[str]
    is_deferred: bool = False
    is_captured: bool = False
    has_branches: bool = False

    def read(self, line: str, depth: int) -> Iterator[Invocation]:
        return self._follow(parse(line, depth), depth)

    def _follow(self, commands: Sequence[Command], depth: int) -> Iterator[Invocation]:
        skipped, previous = frozenset[str](), ";"
        for command in commands:
            for subshell in command.subshells:
                is_captured = self.is_captured or bool(command.words or command.heredocs or command.files)
                is_deferred = self.is_deferred or command.separator == "&"
                yield from _Walker(self.folders, is_deferred, is_captured)._follow(subshell, depth + 1)
            before = self.folders
            yield from self._run(command.words, command, depth)
            if self.has_branches or {previous, command.separator} & {"|", "||"} or command.separator == "&":
                self.folders |= before
            elif previous == "&&":
                skipped |= before
            if (previous := command.separator) != "&&":
                self.folders, skipped = self.folders | skipped, frozenset()
            if len(self.folders) > _MAX_FOLDERS or len(skipped) > _MAX_FOLDERS:
                self.folders, skipped = _fewer(self.folders), _fewer(skipped)

    def _run(self, words: Sequence[str], command: Command, depth: int) -> Iterator[Invocation]:
        words, assignments, folders = self._unwrap(words)
        is_deferred = self.is_deferred or command.separator == "&"
        run = Invocation(words, command, folders, assignments, is_deferred, self.is_captured)
        program, args = run.program, words[1:]
        child = _Walker(folders, is_deferred, self.is_captured)
        if program in ("cd", "pushd", "popd"):
            self._enter(program, [arg for arg in args if arg == "-" or not arg.startswith("-")], command)
        elif program == "eval":
            yield from self.read(" ".join(args), depth + 1)
        elif program == "trap" and args:
            yield from _Walker(folders | {UNKNOWN}, True).read(args[args[0] == "--" and len(args) > 1], depth + 1)
        elif program in _SHELLS or (program in (".", "source") and {"/dev/stdin", UNKNOWN} & set(args)):
            options = [place for place, arg in enumerate(args) if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", arg)]
            scripts = (
                [arg for arg in args[options[0] + 1 :] if not arg.startswith("-")] if options else command.heredocs
            )
            if not scripts and all(arg.startswith(("-", "/dev/", UNKNOWN)) for arg in args):
                run = attrs.evolve(run, words=[UNKNOWN])  # It reads its commands from a pipe.
            yield run if not scripts else attrs.evolve(run, words=words[:1], command=Command(files=command.files))
            for script in scripts:
                yield from child.read(script, depth + 1)
        else:
            yield run
            for start in (
                place for place, arg in enumerate(args, 2) if program == "find" and arg.startswith(("-exec", "-ok"))
            ):
                tail = itertools.takewhile(lambda word: word not in (";", "+"), words[start:])
                child = _Walker(folders | {UNKNOWN} if "dir" in words[start - 1] else folders, True)
                if depth < MAX_DEPTH:
                    yield from child._run([word.replace("{}", UNKNOWN) for word in tail], Command(), depth + 1)

    def _unwrap(self, words: Sequence[str]) -> tuple[list[str], list[str], frozenset[str]]:
        """The words from the real program on, the variables that are set for it, and where it runs."""
        rest, assignments, folders = list(reversed(words)), [], self.folders
        wrapper, marker, is_fed = "", None, False
        while rest:
            word = rest.pop()
            if word in _KEYWORDS or word == "function":
                self.has_branches = True
                self.is_deferred = self.is_deferred or word in _REPEATERS
                if word == "function" and len(rest) > 1 and rest[-2] == "{":
                    rest.pop()
            elif _ASSIGNMENT.match(word):
                assignments.append(word)
            elif wrapper == "env" and (
                split := re.fullmatch(r"(?:-[a-zA-Z]*?S|--split-string=?)(.*)", word, re.DOTALL)
            ):
                text = split[1] or (rest.pop() if rest else "")
                rest += [inner for command in reversed(parse(text)) for inner in reversed(command.words)]
            elif wrapper and word.startswith("-") and not (wrapper == "command" and word in ("-v", "-V")):
                value = rest.pop() if rest and word in _WRAPPERS[wrapper].split() else word[2:]
                if word.startswith(("-C", "-D", "--ch")) and wrapper in ("env", "sudo"):
                    folders = frozenset(enter(folder, value.removeprefix("chdir=")) for folder in folders)
                marker = (value or "{}") if wrapper == "xargs" and word[:2] in ("-I", "-i") else marker
            elif (name := word.rpartition("/")[2]) in _WRAPPERS:
                wrapper, is_fed = name, is_fed or name == "xargs"
            elif not (wrapper == "timeout" and word[:1].isdigit()):
                rest.append(word)
                break
        found = [word.replace(marker, UNKNOWN) if marker and marker in word else word for word in reversed(rest)]
        return [*found, UNKNOWN] if is_fed and not marker else found, assignments, folders

    def _enter(self, program: str, args: Sequence[str], command: Command) -> None:
        name = args[0] if args else "~"
        if program == "popd" or name == "-" or isinstance(name, Pattern) or self.is_deferred:
            self.folders |= {UNKNOWN, *(enter(folder, name) for folder in self.folders)}
            return
        entered = {folder: enter(folder, name) for folder in self.folders}
        # A `cd` that fails leaves the shell where it was, and only `&&` keeps the next command from running there.
        stayed = [old for old, new in entered.items() if command.separator != "&&" and not os.path.isdir(new)]  # noqa: PTH112
        self.folders = frozenset([*entered.values(), *stayed])


def enter(folder: str, name: str) -> str:
    """Where `name` leads from `folder`."""
    path = os.path.join(folder, os.path.expanduser(name.replace("\0", "")))  # noqa: PTH111, PTH118
    return UNKNOWN if UNKNOWN in path or len(path) > _MAX_PATH_CHARS else os.path.normpath(path)


def _fewer(folders: frozenset[str]) -> frozenset[str]:
    """A bound on the folders keeps the time linear in the length of the line. Those that exist matter most."""
    if len(folders) <= _MAX_FOLDERS:
        return folders
    ranked = sorted(folders, key=lambda folder: (not os.path.isdir(folder), len(folder), folder))  # noqa: PTH112
    return frozenset([UNKNOWN, *ranked[: _MAX_FOLDERS - 1]])
