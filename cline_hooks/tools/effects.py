"""What a call does, whatever its tool is called: the commands that it runs and the files that it touches."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from .._util.shell import invocations
from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..data.frozen import Json, freeze
from .well_known import declarations_for

_KINDS = ("commands", "reads", "writes", "patches", "cwd")
_PATHS = ("path", "paths", "file_path", "filePath")
_CONVENTIONAL = {
    "commands": ("command", "cmd", "commands", "args"),
    "reads": _PATHS,
    "writes": _PATHS,
    "cwd": ("cwd", "workdir"),
}
_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):[ \t]*(\S.*)", re.MULTILINE)


@attrs.frozen
class Effects:
    """The shell lines that a call runs, and the paths that it reads and writes, as they are written in its input.

    `known` is false if these were guessed from the names of the fields, so that the call may do more. `cwd` is the
    folder that its commands and paths start from, if the input or the host names one.
    """

    commands: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    known: bool = False
    cwd: str | None = None


def read_declaration(given: Mapping[str, str | Sequence[str]] | None) -> Json:
    """A tool's own account of its effects, with a list of fields for each kind. Raises `ConfigError`."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise ConfigError('A tool\'s effects name the fields of its input, as in {"commands": "script"}.')
    listed = {kind: [fields] if isinstance(fields, str) else fields for kind, fields in given.items()}
    for kind, fields in listed.items():
        if kind not in _KINDS:
            raise ConfigError(f'A tool has no effect called "{kind}". {suggest(kind, _KINDS)}')
        if not isinstance(fields, list | tuple) or not all(isinstance(field, str) for field in fields):
            raise ConfigError(f'A tool\'s "{kind}" must name a field of its input, or a list of them.')
    return freeze(listed)


def effects_of(name: str, declared: Json, input: Any) -> Effects:
    """From the tool's own declaration; else from the first well-known one that the input fits; else by convention."""
    if declared is not None:
        return _apply(declared, input, known=True)
    for declaration in declarations_for(name):
        found = _apply(declaration, input, known=True)
        if found.commands or found.reads or found.writes:
            return found
        if not declaration:
            guess = _apply(_CONVENTIONAL | {"commands": ("command", "cmd", "commands")}, input, known=False)
            return Effects(known=True) if guess == Effects() else guess
    return _apply(_CONVENTIONAL, input, known=False)


def _apply(declaration: Mapping[str, Sequence[str]], input: Any, *, known: bool) -> Effects:
    def texts(kind: str) -> list[str]:
        return [
            text for field in declaration.get(kind, ()) for _, _, text in _values(input, field) for text in _texts(text)
        ]

    fields = declaration.get("commands", ())
    commands = [line for field in fields for found in _values(input, field) for line in _lines(*found)]
    patches = [*texts("patches"), *_patches_in(commands)]
    writes = [*texts("writes"), *(name.rstrip() for patch in patches for name in _PATCHED_FILE.findall(patch))]
    reads, cwd = texts("reads"), next(iter(texts("cwd")), None)
    return Effects(tuple(commands), tuple(dict.fromkeys(reads)), tuple(dict.fromkeys(writes)), known, cwd)


def _values(input: Any, field: str) -> Iterator[tuple[Mapping[str, Any], str, Any]]:
    """What a field such as `files.path` selects, with the object that holds it and its key. `""` is the whole input."""
    if not field:
        yield {}, "commands", input
        return
    key, _, rest = field.partition(".")
    for holder in input if isinstance(input, list | tuple) else [input]:
        if isinstance(holder, Mapping) and key in holder:
            yield from _values(holder[key], rest) if rest else [(holder, key, holder[key])]


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if isinstance(item, str)]


def _lines(holder: Mapping[str, Any], key: str, value: Any) -> Iterator[str]:
    """A list is several lines under a plural key, and otherwise one program's arguments."""
    if key == "args" and any(isinstance(holder.get(program), str | list | tuple) for program in ("command", "cmd")):
        return  # They are joined to their program.
    if key.endswith("s") and key != "args" and isinstance(value, list | tuple):
        for item in value:
            if isinstance(item, Mapping):
                yield from (line for k in ("command", "cmd", "args") if k in item for line in _lines(item, k, item[k]))
            else:
                yield from _lines({}, "", item)
    elif line := _joined(value):
        yield f"{line} {more}" if key in ("command", "cmd") and (more := _joined(holder.get("args"))) else line


def _joined(value: Any) -> str:
    if isinstance(value, list | tuple):
        return shlex.join(str(word) for word in value if isinstance(word, str | int | float))
    return value if isinstance(value, str) else ""


def _patches_in(commands: Sequence[str]) -> Iterator[str]:
    """Some agents apply a patch by a shell command of that name."""
    for line in commands:
        if "apply_patch" in line:
            for run in invocations(line):
                if run.program == "apply_patch":
                    yield from (*run.words, *run.command.heredocs)
