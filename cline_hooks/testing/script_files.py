"""Writes a script that can be read back, and harms no other file."""

from __future__ import annotations

import json
import os
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

from .._util.files import staged_file
from .._util.log import log
from ..data.errors import ConfigError, WireError
from ..data.files import MAX_BYTES, parse_json, read_text
from ..data.frozen import MAX_DEPTH, Json, as_text
from ..providers.scripted import read_script, read_turns

_CUT = "[cut to fit the recording]"
_LONGEST_NUMBER = 10**sys.int_info.default_max_str_digits - 1


class ScriptFile:
    """Where a script is to go. Making one raises `ConfigError` unless a script may be written there."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._real = Path(os.path.realpath(path))
        self._stream: BinaryIO | None = None
        try:
            if path.is_fifo() or path.is_char_device():
                # Without blocking, or a pipe that nobody reads would hang. It stays open, or its reader would leave.
                self._stream = os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY), "wb")
                os.set_blocking(self._stream.fileno(), True)
            else:
                self._check_replaceable()
                tempfile.TemporaryFile(dir=self._real.parent).close()
        except OSError as error:
            raise ConfigError(
                f"Cannot record to {path}: {error.strerror}. "
                "Name a file in a folder that exists and that you may write to, or a pipe that has a reader."
            ) from None

    def write(self, turns: list[dict[str, Any]]) -> None:
        """Write the script. If that fails, the `ConfigError` names a temporary file that has it."""
        data = _as_script(turns)
        try:
            if self._stream is not None:
                with self._stream:
                    self._stream.write(data)
            else:
                self._check_replaceable()  # The run may have put something there.
                with staged_file(self._real, data):
                    pass
        except OSError as error:
            raise ConfigError(f"Cannot record to {self._path}: {error.strerror}. {_rescue(data)}") from None
        except ConfigError as error:
            raise ConfigError(f"{error} {_rescue(data)}") from None

    def _check_replaceable(self) -> None:
        try:
            if stat.S_ISREG(self._real.stat().st_mode):
                if read_text(self._real).strip():
                    read_script(self._real)
                return
        except FileNotFoundError:
            return
        except WireError:
            pass
        raise ConfigError(
            f"Cannot record to {self._path}: it is not a script, so it is left as it is. Name another file."
        )


def _rescue(data: bytes) -> str:
    try:
        with tempfile.NamedTemporaryFile(prefix="recording-", suffix=".json", delete=False) as file:
            file.write(data)
    except OSError:
        return "The recording is lost."
    return f"The recording is in {file.name}."


def _as_script(turns: list[dict[str, Any]]) -> bytes:
    """The turns as a file within the reader's limits."""
    fitted = _fit(turns, MAX_DEPTH)
    if len(data := _encode(fitted, indent=2)) > MAX_BYTES:
        _shrink(fitted)
        data = _encode(fitted)
    if fitted != turns:
        log.warning(
            "Some values were too large or too deeply nested for a script. The recording has them as text, or cut."
        )
    if len(data) > MAX_BYTES:
        raise WireError("The run has too many turns for a script of 64 MiB, so nothing was recorded.")
    read_turns(parse_json(data.decode(), "The recording"))  # Raises, rather than have an unreadable script written.
    return data


def _encode(value: Json, indent: int | None = None) -> bytes:
    # A lone surrogate has no UTF-8 form, but its backslash form is valid JSON.
    return json.dumps(value, indent=indent, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def _fit(value: Json, levels: int) -> Json:
    """An editable copy, with text in place of what is nested deeper than `levels`, and of numbers too long to read."""
    if isinstance(value, dict):
        value = {key: _fit(item, levels - 1) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_fit(item, levels - 1) for item in value]
    else:
        return hex(value) if isinstance(value, int) and abs(value) > _LONGEST_NUMBER else value
    return as_text(value) if levels == 0 else value


def _shrink(turns: list[dict[str, Any]]) -> None:
    """Cut the end off the largest value, again and again, until the script is small enough. Every call stays."""
    holders = [*turns, *(call for turn in turns for call in turn.get("toolCalls", ()))]
    places = [
        (each, key) for each in holders for key in ("output", "input", "text", "reasoning", "error") if key in each
    ]
    sizes = [len(_encode(holder[key])) for holder, key in places]
    excess = len(_encode(turns)) - MAX_BYTES
    while excess > 0 and (size := max(sizes, default=0)) > 100 * len(_CUT):
        holder, key = places[place := sizes.index(size)]
        text = as_text(holder[key])
        # Never more than half at once, so that several large values share the loss.
        holder[key] = text[: max(len(text) // 2, len(text) - excess - len(_CUT))] + _CUT
        sizes[place] = len(_encode(holder[key]))
        excess -= size - sizes[place]
