"""Scanning text files. In a process of its own, it prints the lines below the current folder that match a pattern.

`re` holds the GIL and cannot be interrupted, so a search needs a process that can be killed. This file needs no
third-party library, so that the process starts quickly.
"""

from __future__ import annotations

import itertools
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from cline_hooks._util.marks import BOM, marked_encoding

MAX_FILE_BYTES = 16 * 1024 * 1024

_SAMPLE_BYTES = 8192


def encoding_of(path: Path) -> str | None:
    """What a file's byte order mark announces, else UTF-8; or `None` if the file is binary."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    return marked_encoding(sample) or (None if b"\0" in sample else "utf-8")


def _git(folder: Path, *args: str) -> bytes | None:
    # A repository's own settings can name a program as its fsmonitor, and nobody is asked to approve a search.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *args]
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None


def _unignored(folder: Path) -> list[Path] | None:
    """All that git does not ignore below `folder`, with nested repositories as folders; `None` if git cannot say."""
    listing = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return None if listing is None else list({folder / os.fsdecode(name) for name in listing.split(b"\0") if name})


def _search_folder(pattern: re.Pattern[str], folder: Path, root: Path) -> Iterator[str]:
    entries = None
    if (folder / ".git").exists():
        if (entries := _unignored(folder)) is None:
            yield f"[git could not list {folder.relative_to(root)}/, so ignored files were searched too]"
    elif folder == root and _git(root, "check-ignore", "--quiet", ".") is None:
        # The workspace may lie within a repository. If that ignores all of it, it is still worth searching.
        entries = _unignored(root)
    for entry in sorted(folder.iterdir() if entries is None else entries):
        if entry.name != ".git":
            yield from _search(pattern, entry, root)


def _search(pattern: re.Pattern[str], path: Path, root: Path) -> Iterator[str]:
    """A line for each match in the file or folder `path`, and for each part that could not be searched."""
    try:
        # Links may lead out of the workspace; what they lead to inside it is searched under its own name.
        if os.path.realpath(path) != str(path):
            return
        if path.is_dir():
            yield from _search_folder(pattern, path, root)
        elif path.is_file() and (encoding := encoding_of(path)):
            yield from _search_file(pattern, path, root, encoding)
    except OSError as error:
        yield f"[not searched: {path.relative_to(root)}: {error.strerror}]"


def _search_file(pattern: re.Pattern[str], path: Path, root: Path, encoding: str) -> Iterator[str]:
    shown = path.relative_to(root)
    if path.stat().st_size > MAX_FILE_BYTES:
        yield f"[not searched: {shown} is larger than {MAX_FILE_BYTES >> 20} MiB]"
    elif text := path.read_text(encoding, errors="replace").removeprefix(BOM):
        lines = text.removesuffix("\n").split("\n")
        for number, line in itertools.compress(enumerate(lines, 1), map(pattern.search, lines)):
            yield f"{shown}:{number}: {line}"


def main(folder: str, query: str, width: int, lifetime: float) -> None:
    """Print the matches for `query` in `folder`, at most `width` characters of each, for at most `lifetime` seconds."""
    signal.setitimer(signal.ITIMER_REAL, lifetime)
    try:
        pattern = re.compile(query)
    except (re.error, OverflowError, RecursionError) as error:
        sys.exit(f"Invalid regular expression: {error}.")
    root = Path(folder)
    for line in _search(pattern, root, root):
        # Flushed, so that a timeout loses nothing that was found.
        sys.stdout.buffer.write(f"{line[:width]}\n".encode(errors="replace"))
        sys.stdout.buffer.flush()
