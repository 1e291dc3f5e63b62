"""The shape of results, and the caps on their size.

A redactor sees only what is left after a cut, and would not know half a secret. So cuts fall between lines where
they can, between words otherwise, and never inside a word.
"""

from __future__ import annotations

import re
from typing import NotRequired, TypedDict

MAX_CHARS = 48_000
MAX_LINE_CHARS = 2_000
MARKER_ROOM = 200

_LINE_MARKER = "[line truncated]"
# Keys and tokens often hold . - _ / + = : and @, so those do not end a word.
_WHOLE_WORDS = re.compile(r""".*[\s,;"'<>(){}\[\]，。、]""", re.DOTALL)  # noqa: RUF001


class Outcome(TypedDict):
    """What became of one file, query or command."""

    query: str
    result: str
    error: NotRequired[str]
    success: bool


def outcome(query: str, result: str = "", error: str | None = None) -> Outcome:
    """A success, unless there is an `error`."""
    if error is None:
        return {"query": query, "result": result, "success": True}
    return {"query": query, "result": result, "error": error, "success": False}


def whole_words(text: str) -> str:
    """`text` without its last word, which may be incomplete."""
    match = _WHOLE_WORDS.match(text)
    return match[0] if match else ""


def clip(line: str) -> str:
    """`line`, cut and marked if it is too long."""
    if len(line.removesuffix("\n")) <= MAX_LINE_CHARS:
        return line
    return f"{whole_words(line[: MAX_LINE_CHARS - len(_LINE_MARKER)])}{_LINE_MARKER}\n"


class Excerpt:
    """The start and the end of a stream of any length. Build tools put their verdict last."""

    _SIZE = MAX_CHARS - MARKER_ROOM
    _HALF = _SIZE // 2

    def __init__(self) -> None:
        self._kept = bytearray()
        self._total = 0

    def write(self, data: bytes) -> None:
        """Take in more of the stream, and forget its middle if there is too much."""
        self._total += len(data)
        self._kept += data
        if self._total > MAX_CHARS:
            del self._kept[self._HALF : -self._HALF]

    def text(self) -> str:
        """What was kept, with a marker in place of what was not."""
        if self._total <= MAX_CHARS:
            return self._kept.decode(errors="replace")
        head = self._kept[: self._HALF].decode(errors="replace")
        tail = self._kept[self._HALF :].decode(errors="replace")
        head = head.rpartition("\n")[0] or whole_words(head)
        # Only whole lines here: the end of "password: hunter2" does not look like a secret.
        tail = tail.partition("\n")[2]
        return f"{head}\n[output truncated: {self._total:,} bytes in all. Filter it, or send it to a file.]\n{tail}"
