"""Reading TOML as people really save it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import ConfigError, WireError, suggest
from .files import read_text


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a file in any encoding that `read_text` takes."""
    import tomllib

    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise WireError(f"{path}: invalid TOML: {error}. {_mend(text, str(error))}") from None
    except RecursionError:
        raise WireError(f"{path} is nested too deeply. Flatten it.") from None


def _mend(text: str, error: str) -> str:
    """Name what is hard to see in the line at fault. Before Python 3.14, only the message has its number."""
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    if line.lstrip().startswith("```"):
        return "Remove the Markdown fence."
    if hidden := next((char for char in line if char != "\t" and not char.isprintable()), None):
        return f"That line has the invisible character U+{ord(hidden):04X}. Type it again with plain spaces."
    return 'Strings need "straight quotes", and true and false are in lower case.'


def spellings(path: Path) -> list[Path]:
    """The files meant as `path`: in any letter case, with stray spaces, or with the `.txt` that Notepad adds."""
    try:
        files = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
        meant = [file for file in files if file.name.lower().replace(" ", "").removesuffix(".txt") == path.name]
        # A broken link counts, so that reading it fails rather than its settings lapsing unnoticed.
        return [file for file in meant if file.is_file() or not file.exists()]
    except OSError as error:
        raise ConfigError(f"Cannot look for {path}: {error.strerror}. Check the folder's permissions.") from None


def check_keys(table: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    """Raise for a key that would otherwise be ignored."""
    for key in table:
        if key not in known:
            raise WireError(f'{where}: unknown key "{key}". {suggest(key, known)}')


def is_strings(value: object) -> bool:
    """Whether `value` is a list of strings."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
