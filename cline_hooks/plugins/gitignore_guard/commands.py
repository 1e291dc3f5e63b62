"""Which files a shell command would read."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cline_hooks._util.shell import Invocation, enter, invocations
from cline_hooks._util.shell_syntax import UNKNOWN, Pattern

_ONLY_NAMES = {"echo", "printf", "test", "[", "[[", "ls", "stat", "du", "find", "touch", "mkdir", "rm", "chmod", "tee"}
_ONLY_NAMES |= {"realpath", "basename", "dirname", "which"}
_GIT_ONLY_NAMES = {"check-ignore", "status", "ls-files", "rm", "clean"}
_GREPS, _SEARCHERS = {"grep", "egrep", "fgrep", "rgrep"}, {"rg", "ag", "ack"}
_KEEPS_NAMES = re.compile(r"(head|tail|sort|wc|less)\b|(cat|uniq)$|[ef]?grep (?!(.* )?-[a-zA-Z]*[onb])")
_INTERPRETERS = re.compile(r"(node|bun|deno|python[\d.]*|ruby|perl|php) \S+\.([cm]?[jt]s|py|rb|pl|php)$")
# Options whose value only mentions a file.
_MESSAGES = ("-m", "-am", "--message", "--title", "--body")
_EXCLUSIONS = ("--exclude", "--ignore", "--include", "--glob")
# In an argument that is itself code, such as open('.env'), or an option such as --file=.env.
_FRAGMENT = re.compile(r"""[^\s"'`;&|<>()=,]+""")
_MOST_MATCHES = 1000


def files_read(runs: Sequence[Invocation], depth: int = 0) -> Iterator[str]:
    """The existing files that these may read."""
    # As in `| xargs cat` or `| sh`.
    feeds_names = any(UNKNOWN in run.words[-1:] or run.program == "read" for run in runs)
    for run in runs:
        for word in dict.fromkeys(_words_read(run, feeds_names)):
            names = {word, *(fragment.removeprefix("@") for fragment in _FRAGMENT.findall(word))}
            names.add(word.rpartition(f"{UNKNOWN}/")[2])  # As in $PWD/.env.
            for folder in run.folders:
                if isinstance(word, Pattern):
                    names.update(itertools.islice(glob.iglob(word, root_dir=folder), _MOST_MATCHES))  # noqa: PTH207
                yield from filter(_is_data, (enter(folder, name) for name in names))
            if not depth and " " in word:  # It may be a command line for that program to run.
                yield from files_read(invocations(word, *run.folders), depth + 1)


def folders_searched_blindly(runs: Sequence[Invocation]) -> Iterator[str]:
    """The folders of each search past git's rules whose hits could not be dropped, as they will not name their file."""
    for place, run in enumerate(runs):
        flags = "".join(arg[1:] for arg in run.words if re.match(r"-[a-zA-Z]+$", arg))
        long = " ".join(arg for arg in run.words if arg.startswith("--"))
        if run.program in (*_GREPS, "diff"):
            is_unbounded = run.program == "rgrep" or "r" in flags.lower() or "recurs" in long
        else:
            is_unbounded = run.program in _SEARCHERS and ("u" in flags or "no-ignore" in long or "unrestricted" in long)
        pipes = itertools.takewhile(
            lambda pair: pair[0].command.separator == "|", itertools.pairwise(runs[place : place + 9])
        )
        piped_to = [" ".join([each.program, *each.words[1:]]) for _, each in pipes]
        loses_names = re.search("[hIz]" if run.program in _SEARCHERS else "[hZz]", flags) or re.search(
            "no-filename|heading|json|null", long
        )
        is_stored = any(
            operator[0] == ">" and file not in ("/dev/null", "1", "2") for operator, file in run.command.files
        )
        is_reshaped = (
            run.is_captured or is_stored or run.program == "diff" or not all(map(_KEEPS_NAMES.match, piped_to))
        )
        if is_unbounded and (loses_names or is_reshaped) and not re.search("[lLqc]", flags):
            paths = [
                enter(folder, name)
                for folder in run.folders
                for name in (run.words[1:] if run.program == "diff" else _operands(run)) or ["."]
            ]
            yield from filter(os.path.isdir, paths)


def is_search(run: Invocation) -> bool:
    """Whether its output may be lines of files, each after its file's name."""
    return run.program in _GREPS | _SEARCHERS or (run.program == "git" and "grep" in run.words)


def loosens_rules(run: Invocation) -> bool:
    """Whether it rewrites a `.gitignore`. Adding plain patterns to one can only hide more."""
    for operator, file in run.command.files:
        if operator.startswith(">") and file.rpartition("/")[2] == ".gitignore":
            exists = any(os.path.exists(enter(folder, file)) for folder in run.folders)  # noqa: PTH110
            if (exists and operator != ">>") or "!" in "".join([*run.words, *run.command.heredocs]):
                return True
    edits = run.program in ("rm", "mv", "truncate") or (run.program == "sed" and "-i" in "".join(run.words))
    return edits and any(word.rpartition("/")[2] == ".gitignore" for word in run.words)


def _words_read(run: Invocation, feeds_names: bool) -> Iterator[str]:
    program, command = run.program, run.command
    yield from (file for operator, file in command.files if operator.startswith("<"))
    yield from run.assignments
    is_relayed = run.is_captured or (feeds_names and command.separator == "|")
    if program in _ONLY_NAMES or (program == "git" and _GIT_ONLY_NAMES & set(run.words[1:2])):
        yield from run.words[1:] if is_relayed or "-exec" in run.words else ()
        return
    if program not in ("cat", "git") or (feeds_names and command.separator == "|"):
        yield from command.heredocs
    mentions = (*_EXCLUSIONS, *(_MESSAGES if program in ("git", "gh") else ()))
    words = _operands(run) if program in _GREPS | _SEARCHERS else run.words
    if _INTERPRETERS.match(" ".join([program, *words[1:2]])):
        words = words[2:]  # The script is run, not shown.
    for before, word in itertools.pairwise(["", *words]):
        if not (before in mentions or word.startswith(mentions)):
            yield word


def _operands(run: Invocation) -> list[str]:
    """A search's files and folders. Its first plain word is the pattern, unless an option has given that."""
    valued = ("-A", "-B", "-C", "-m", "-e", "-g", "-t", "--exclude", "--exclude-dir", "--include", "--glob")
    pairs = itertools.pairwise(run.words)
    plain = [word for before, word in pairs if before not in valued and not re.match("-(?!-file=)", word)]
    return plain if any(re.match(r"-[a-zA-Z]*[ef]|--(regexp|file)\b", word) for word in run.words[1:]) else plain[1:]


def _is_data(name: str) -> bool:
    """Programs in an ignored folder, such as .venv/bin/pytest, are there to be run."""
    if not os.path.isfile(name):  # noqa: PTH113 (Path raises for a name that is too long)
        return False
    path = Path(name)
    return not (path.match("bin/activate*") or (os.access(path, os.X_OK) and not path.resolve().name.startswith(".")))
