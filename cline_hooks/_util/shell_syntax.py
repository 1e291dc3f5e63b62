"""Reads a command line into commands and words, as a POSIX shell would."""

from __future__ import annotations

import codecs
import re

import attrs

UNKNOWN = "\ue000"
"""In a word or a folder: something that only running the line would tell, such as a variable's value."""

MAX_DEPTH = 16

_VARIABLE = r"\$(?:\w+|\{[\w@*#?]+\}|[@*#?!$-])"
_QUOTED_PIECE = re.compile(rf"\\.|\$\(|{_VARIABLE}|[\w /-]+|.|", re.DOTALL)
_PIECE = re.compile(
    rf"""\\.|[$<>]\(|{_VARIABLE}|\$'(?:\\.|[^'\\])*+'|\$?"|'[^']*'|<<<|<<-?[ \t]*[^\s;&|<>()]+|(?:\d*|&)[<>]+[&|]?"""
    r"""|&&|\|\||\|&|[\w./-]+|.|""",
    re.DOTALL,
)


class Pattern(str):
    """A word that the shell expands to file names, or by its braces."""


@attrs.define
class Command:
    """One simple command. Its `subshells` run before it, and each leaves `UNKNOWN` in the word that it was in."""

    words: list[str] = attrs.Factory(list)
    files: list[tuple[str, str]] = attrs.Factory(list)
    """Each redirection, as its operator and its file."""
    heredocs: list[str] = attrs.Factory(list)
    subshells: list[list[Command]] = attrs.Factory(list)
    separator: str = ";"
    """What follows it, such as `&&` or `|`."""


def parse(text: str, depth: int = 0) -> list[Command]:
    """The commands of `text`, in order. What is nested past `MAX_DEPTH` is one command, whose program is `UNKNOWN`."""
    return _parse(text, 0, depth)[0]


def _parse(text: str, at: int, depth: int, closer: str = "", quoted: bool = False) -> tuple[list[Command], int]:
    if depth > MAX_DEPTH:
        return [Command([UNKNOWN, text[at:]])], len(text)
    commands = [command := Command()]
    markers: list[tuple[Command, str]] = []
    word: list[str] | None = None
    operator, is_pattern = "", False
    while match := (_QUOTED_PIECE if quoted else _PIECE).match(text, at):
        piece, at = match[0], match.end()
        if piece in ("$(", "<(", ">(") or (piece == "`" != closer) or (piece == "(" and not quoted):
            subshell, at = _parse(text, at, depth + 1, "`" if piece == "`" else ")")
            command.subshells.append(subshell)
            if piece == "(" and word is None and not command.words:
                continue
            if piece == "(":  # `name()`, an array, or a pattern of `case`: a body may follow.
                commands.append(command := Command(["function"]))
                word = None
                continue
            added = UNKNOWN
        elif piece in ('"', '$"'):
            added, quoted = "", not quoted
        elif piece == "\\\n":
            continue
        elif piece == "#" and word is None and not quoted:
            at = end if (end := text.find("\n", at)) >= 0 else len(text)
            continue
        elif piece and (quoted or not re.match(r"[\s;&|)`]|\d*[<>]", piece)):
            added = _literal(piece, quoted, text[at : at + 1])
            is_pattern = is_pattern or (not quoted and piece in ("*", "?", "[", "{"))
        else:
            if word is not None:
                _add_word(command, operator, (Pattern if is_pattern else str)("".join(word)))
                word, operator, is_pattern = None, "", False
            if re.match(r"<<[^<]", piece):
                markers.append((command, piece[2:].removeprefix("-").strip()))
            elif re.match(r"(\d*|&)[<>]", piece):
                operator = piece.lstrip("0123456789&")
            elif piece in ("", closer):
                break
            elif piece not in (" ", "\t", "\r") and (command.words or command.files or command.subshells):
                command.separator = piece.replace("|&", "|") if piece[0] in "&|" else ";"
                commands.append(command := Command())
            while piece == "\n" and markers:
                at = _read_heredoc(text, at, depth, *markers.pop(0))
            continue
        (word := word or []).append(added)
    return [command for command in commands if command != Command()], at


def _literal(piece: str, quoted: bool, following: str) -> str:
    if piece.startswith("\\"):
        return piece if quoted and piece[1:] not in '$`"\\' else piece[1:]
    if piece.startswith("$'"):
        try:
            return codecs.decode(re.sub(r"\\([^\\'\"a-bfnrtvx0-7])", r"\1", piece[2:-1]), "unicode_escape")
        except UnicodeError:
            return UNKNOWN
    if piece.startswith("$") and (len(piece) > 1 or following == "{"):
        return UNKNOWN
    return piece[1:-1] if len(piece) > 1 and piece.startswith("'") else piece


def _add_word(command: Command, operator: str, word: str) -> None:
    if operator == "<<<":
        command.heredocs.append(word)
    elif operator:
        command.files.append((operator, word))
    else:
        command.words.append(word)


def _read_heredoc(text: str, at: int, depth: int, command: Command, written: str) -> int:
    marker = re.sub(r"""["'\\]""", "", written)
    last = re.compile(rf"^\t*{re.escape(marker)}$", re.MULTILINE).search(text, at)
    command.heredocs.append(body := text[at : last.start() if last else None])
    if marker == written:  # Without quotes, the shell runs the substitutions in it.
        for expanded in _parse(body.replace('"', " "), 0, depth + 1, quoted=True)[0]:
            command.subshells += expanded.subshells
    return last.end() if last else len(text)
