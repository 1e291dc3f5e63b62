"""The `editor` tool."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from pathlib import Path

from cline_hooks import ToolContext
from cline_hooks._util.files import staged_file
from cline_hooks._util.marks import BOM

from .output import Outcome, outcome
from .scan import MAX_FILE_BYTES, encoding_of
from .workspace import Refusal, locate, root_of

MAX_TEXT_CHARS = 6_000

_NEWLINE = re.compile(r"\r\n?|\n")


def editor(
    path: str, new_text: str, old_text: str | None = None, insert_line: int | None = None, *, context: ToolContext
) -> Outcome:
    """Edit a text file in the workspace: give old_text to replace it, insert_line to insert, or neither to create.

    Args:
        path: Relative to the workspace root, or absolute.
        new_text: The text to write, at most 6000 characters.
        old_text: The text to replace, at most 6000 characters. It must occur exactly once in the file.
        insert_line: The line, counting from 1, before which to insert. One past the last line appends.
    """
    if max(len(new_text), len(old_text or "")) > MAX_TEXT_CHARS:
        raise Refusal(f"A text can have at most {MAX_TEXT_CHARS} characters. Make the change in several smaller edits.")
    if old_text is not None and insert_line is not None:
        raise Refusal("Give old_text or insert_line, not both.")
    try:
        target = locate(root_of(context), path)
        if old_text is not None:
            data, done = _Document(target).replace(old_text, new_text), "Edited"
        elif insert_line is not None:
            data, done = _Document(target).insert(insert_line, new_text), "Edited"
        elif target.exists() and target.stat().st_size:
            raise Refusal(f"{path} already exists. Give old_text or insert_line to change it.")
        else:
            data, done = new_text.encode(), "Created"
        _save(target, data, context)
    except OSError as error:
        raise Refusal(f"Cannot edit {path}: {error.strerror}.") from None
    return outcome(path, f"{done} {path}.")


class _Document:
    """A file's lines with their own endings. An edit gives the new bytes, which differ only where it falls."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Refusal(f"{path.name} is larger than {MAX_FILE_BYTES >> 20} MiB. Change it with a command.")
        if not (encoding := encoding_of(path)):
            raise Refusal(f"{path.name} is a binary file. Only text can be edited.")
        try:
            text = path.read_bytes().decode(encoding)
        except UnicodeDecodeError:
            raise Refusal(f"{path.name} is not valid {encoding}, so an edit could damage it. Convert it.") from None
        self._encoding = encoding
        self._mark = BOM if text.startswith(BOM) else ""
        self._text = text.removeprefix(BOM)
        self._lines = io.StringIO(self._text, newline="").readlines()
        endings = Counter(_NEWLINE.findall(text))
        self._newline = max(endings, key=endings.__getitem__, default="\n")

    def replace(self, old: str, new: str) -> bytes:
        """Replace the one occurrence of `old`, whatever its line endings."""
        if not old:
            raise Refusal("old_text is empty. Leave it out to create a file, or give insert_line to insert.")
        text, old = _NEWLINE.sub("\n", self._text), _NEWLINE.sub("\n", old)
        start = text.find(old)
        if start < 0:
            raise Refusal("old_text is not in the file. Read the file, and copy the text with its whitespace.")
        if text.find(old, start + 1) >= 0:
            raise Refusal("old_text occurs more than once. Include more of the text around it.")
        return self._splice(self._offset_after(text[:start]), self._offset_after(text[: start + len(old)]), new)

    def insert(self, number: int, new: str) -> bytes:
        """Insert `new` as whole lines, the first of which becomes line `number`."""
        if not 1 <= number <= len(self._lines) + 1:
            raise Refusal(f"insert_line must be from 1 to {len(self._lines) + 1}.")
        offset = self._offset(number - 1)
        if offset and self._text[offset - 1] not in "\r\n":
            return self._splice(offset, offset, f"\n{new}")
        return self._splice(offset, offset, new if new.endswith(("\r", "\n")) else f"{new}\n")

    def _offset(self, row: int) -> int:
        return sum(map(len, self._lines[:row]))

    def _offset_after(self, start: str) -> int:
        """Where `start`, the file's first characters with plain line endings, ends in the file as it is."""
        return self._offset(start.count("\n")) + len(start.rpartition("\n")[2])

    def _splice(self, start: int, end: int, new: str) -> bytes:
        new = _NEWLINE.sub(self._newline, new)
        return f"{self._mark}{self._text[:start]}{new}{self._text[end:]}".encode(self._encoding)


def _save(target: Path, data: bytes, context: ToolContext) -> None:
    # A rename needs only the folder's permission.
    if target.exists() and not os.access(target, os.W_OK):
        raise Refusal(f"{target.name} is read-only.")
    with staged_file(target, data):
        if context.cancelled:
            raise Refusal("The call was cancelled, and the file was left as it was.")
