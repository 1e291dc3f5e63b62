"""Reading text and JSON as people really save them, and writing files without losing any."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from .._util.files import staged_file
from .._util.marks import decode
from .errors import ConfigError, WireError
from .frozen import MAX_DEPTH

MAX_BYTES = 64 * 1024 * 1024

_TOO_LARGE = "is larger than 64 MiB. Split it, or leave some of it out."
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(r"[\[\]{}]")
_SPACE = re.compile(r"\s*")
_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}


def read_text(path: Path) -> str:
    """Read UTF-8, or whatever a byte order mark announces, with any line endings turned into `\\n`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise WireError(f"{path} {_TOO_LARGE}")
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WireError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise WireError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def text_if_any(path: Path) -> str:
    """As much of a file as can be read, for a look at one that may be missing or broken."""
    try:
        return decode(path.read_bytes(), "replace") if path.is_file() else ""
    except OSError:
        return ""


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a reader or a crash sees all of the old text or all of the new."""
    try:
        with staged_file(path, text.encode()):
            pass
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Check the folder and its permissions.") from None


def spellings(path: Path) -> list[Path]:
    """The files meant as `path`: in any letter case, with stray spaces, or with the `.txt` that Notepad adds."""
    try:
        files = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
        meant = [file for file in files if file.name.lower().replace(" ", "").removesuffix(".txt") == path.name]
        # A broken link counts, so that reading it fails rather than its settings lapsing unnoticed.
        return [file for file in meant if file.is_file() or not file.exists()]
    except OSError as error:
        raise ConfigError(f"Cannot look for {path}: {error.strerror}. Check the folder's permissions.") from None


def json_values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Yield each of the JSON values in `text`, with the line that it starts on. `source` names it in errors."""
    _check_limits(text, source)
    decoder = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_unique_keys)
    position = counted = 0
    line = 1
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise WireError(
                f"{source}:{error.lineno}:{error.colno}: invalid JSON: {error.msg}. "
                "Look for a missing quote or bracket, a single quote, a comment or a trailing comma."
            ) from None
        except ValueError as error:
            raise WireError(f"{source}:{line}: invalid JSON: {error}") from None
        yield line, value


def parse_json(text: str, source: str) -> Any:
    """Parse exactly one JSON value, within the limits on size and nesting."""
    values = list(itertools.islice(json_values(text, source), 2))
    if len(values) != 1:
        raise WireError(f"{source}: expected one JSON value, found {'several' if values else 'none'}.")
    return values[0][1]


def _check_limits(text: str, source: str) -> None:
    if len(text) > MAX_BYTES:
        raise WireError(f"{source} {_TOO_LARGE}")
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    steps = (_STEP[match[0]] for match in _BRACKET.finditer(_STRING.sub("", text)))
    if any(depth > MAX_DEPTH for depth in itertools.accumulate(steps)):
        raise WireError(f"{source} is nested deeper than {MAX_DEPTH} levels. Flatten it.")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}. Use null or a string.")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice in one object. Keep one.")
        found[key] = value
    return found
