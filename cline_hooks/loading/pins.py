"""Holds a plugin to the files that it first loaded from."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from ..registry.source import Source
from .scripts import SUFFIXES
from .trust import digest, files_in

_MOST_FILES = 2000
_LOG_SUFFIXES = {".log", ".jsonl", ".ndjson"}
_RELATIVE_IMPORT = re.compile(rb"from +\.(?: +import +(\([^)]*|.*)|(\w+))")


def pins_of(source: Source) -> dict[Path, bytes]:
    """The text of a plugin's Python files, or the hashes of a workspace script's folder, as they are now."""
    if source.is_script:
        files = files_in(source.path.parent) if source.workspace else ()
        return {file: digest(file).encode() for file in files if file.suffix.lower() not in _LOG_SUFFIXES}
    pins: dict[Path, bytes] = {}
    if source.file is None or source.error or source.origin in ("bundled", "environment"):
        return pins
    folder = source.root or source.path.parent
    waiting = [folder / source.path.relative_to(folder).parts[0], *folder.glob("_*.py")]
    while waiting and len(pins) < _MOST_FILES:
        for file in itertools.islice(_modules(waiting.pop()), _MOST_FILES):
            if file not in pins:
                with contextlib.suppress(OSError):
                    pins[file] = text = file.read_bytes()
                    found = re.findall(rb"\w+", b" ".join(map(b"".join, _RELATIVE_IMPORT.findall(text))))
                    waiting += [file.parent / (name.decode() + end) for name in found for end in ("", ".py")]
    return pins


def changed_file(source: Source) -> Path | None:
    """A file that is no longer as it was pinned. New code beside a script counts, as it could shadow an import."""
    now = pins_of(source)
    added = (file for file in now if source.is_script and file.suffix and file.suffix.lower() in SUFFIXES)
    return next((file for file in (source.path, *source.pins, *added) if now.get(file) != source.pins.get(file)), None)


def _modules(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, path.rglob("*.py") if path.is_dir() else [path])
