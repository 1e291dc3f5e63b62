"""TOML files, and the tables in them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from .._util.spelling import suggest
from .errors import WireError
from .files import read_text

_RULES = 'The file takes no Markdown fence, strings need "straight quotes", and true and false are in lower case.'


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a file in any encoding that `read_text` takes."""
    import tomllib

    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise WireError(f"{path}: invalid TOML: {error}.{_quote(text, str(error))}{_RULES}") from None
    except RecursionError:
        raise WireError(f"{path} is nested too deeply. Flatten it.") from None


def _quote(text: str, error: str) -> str:
    """The line at fault, with what is invisible spelled out. Before Python 3.14, only the message has its number."""
    if not (number := re.search(r"at line (\d+)", error)):
        return " "
    line = text.split("\n")[int(number[1]) - 1].expandtabs(1)[:120]
    return f"\n  {''.join(char if char.isprintable() else f'<U+{ord(char):04X}>' for char in line)}\n"


def check_keys(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    """Raise for a key that would otherwise be ignored."""
    for key in table:
        if key not in known:
            raise WireError(f'{where}: unknown key "{key}". {suggest(key, known)}')


def is_strings(value: object) -> bool:
    """Whether `value` is a list of strings."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
