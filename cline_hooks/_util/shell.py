"""Reads a command line into words, as a POSIX shell would."""

from __future__ import annotations

import re

import attrs

_QUOTED_PIECE = re.compile(r"\\.|\$\(|[\w /-]+|.|", re.DOTALL)
_PIECE = re.compile(r"""\\.|\$\(|'[^']*'|<<-?[ \t]*[^\s;&|<>()]+|\d*[<>]+[&|]?|[\w./-]+|.|""", re.DOTALL)


@attrs.define
class Command:
    """One simple command. Its `subshells` run before it, and each leaves a `$` in the word that it was in."""

    words: list[str] = attrs.Factory(list)
    files: list[str] = attrs.Factory(list)
    """What it is redirected from or to."""
    heredocs: list[str] = attrs.Factory(list)
    subshells: list[list[Command]] = attrs.Factory(list)
    is_piped: bool = False


def parse(text: str) -> list[Command]:
    """The commands of `text`, in order."""
    return _parse(text)[0]


def _parse(text: str, at: int = 0, closer: str = "", quoted: bool = False) -> tuple[list[Command], int]:
    commands = [command := Command()]
    markers: list[tuple[Command, str]] = []
    word: str | None = None
    redirected = False
    while match := (_QUOTED_PIECE if quoted else _PIECE).match(text, at):
        piece, at = match[0], match.end()
        if piece == "$(" or (piece == "`" != closer) or (piece == "(" and not quoted):
            subshell, at = _parse(text, at, "`" if piece == "`" else ")")
            command.subshells.append(subshell)
            word = f"{word or ''}$"
        elif piece == '"':
            word, quoted = word or "", not quoted
        elif piece.startswith("\\"):
            word = word if piece == "\\\n" else (word or "") + piece[1:]
        elif piece == "#" and word is None and not quoted:
            at = end if (end := text.find("\n", at)) >= 0 else len(text)
        elif piece and (quoted or not re.match(r"[\s;&|)`]|\d*[<>]", piece)):
            word = (word or "") + (piece if quoted else piece.strip("'"))
        else:
            if word is not None:
                (command.files if redirected else command.words).append(word)
                word, redirected = None, False
            if re.match(r"<<[^<]", piece):
                markers.append((command, piece[2:].removeprefix("-").strip()))
            elif re.match(r"\d*[<>]", piece):
                redirected = True
            elif piece in ("", closer):
                break
            elif piece not in (" ", "\t", "\r"):
                command.is_piped = piece == "|"
                commands.append(command := Command())
            while piece == "\n" and markers:
                at = _read_heredoc(text, at, *markers.pop(0))
    return commands, at


def _read_heredoc(text: str, at: int, command: Command, written: str) -> int:
    marker = re.sub(r"""["'\\]""", "", written)
    last = re.compile(rf"^\t*{re.escape(marker)}$", re.MULTILINE).search(text, at)
    command.heredocs.append(body := text[at : last.start() if last else None])
    if marker == written:  # Without quotes, the shell runs the substitutions in it.
        command.subshells += _parse(body.replace('"', " "), quoted=True)[0][0].subshells
    return last.end() if last else len(text)
