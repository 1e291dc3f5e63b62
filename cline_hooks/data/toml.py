"""Reading TOML as people really save it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import WireError, suggest
from .files import read_text


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a file in any encoding that `read_text` takes."""
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise WireError(
            f'{path}: invalid TOML: {error}. Strings need "straight quotes", and true and false are in lower case.'
        ) from None
    except RecursionError:
        raise WireError(f"{path} is nested too deeply. Flatten it.") from None


def check_keys(table: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    """Raise for a key that would otherwise be ignored."""
    for key in table:
        if key not in known:
            raise WireError(f'{where}: unknown key "{key}". {suggest(key, known)}')


def is_strings(value: object) -> bool:
    """Whether `value` is a list of strings."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
