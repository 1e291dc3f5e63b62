"""Checking a JSON object against a JSON Schema."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from ..data.errors import ConfigError, WireError
from ..data.files import parse_json
from ..data.frozen import Json, thaw

_MAX_ENCODINGS = 4
_MAX_PROBLEMS = 5
_MAX_PROBLEM_CHARS = 300


class ObjectSchema:
    """A compiled schema. `owner` names it if it is invalid; `noun` names the values that it checks."""

    def __init__(self, schema: Json, owner: str, noun: str) -> None:
        import jsonschema_rs

        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise ConfigError(f'{owner} must be a dict with "type": "object".')
        try:
            # Masked, because a rewritten input may hold values that the model must not read in an error.
            self._validator = jsonschema_rs.validator_for(thaw(schema), offline=True, mask="the value")
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            problem = str(error).partition("\n")[0]
            raise ConfigError(f"{owner} is not valid JSON Schema: {problem}") from None
        self._noun = noun

    def check(self, value: Json) -> str | None:
        """Say what is wrong with `value`, or return `None` if it fits."""
        if not isinstance(value, dict):
            return f"the {self._noun} must be a JSON object"
        try:
            if self._validator.is_valid(value):
                return None
            errors = list(itertools.islice(self._validator.iter_errors(value), _MAX_PROBLEMS))
        except ValueError:
            return f"the {self._noun} holds text that is not valid Unicode"
        return "; ".join(
            f"{'.'.join([self._noun, *map(str, error.instance_path)])}: {_message(error)[:_MAX_PROBLEM_CHARS]}"
            for error in errors
        )

    def decode(self, value: Json) -> Json:
        """`value` with JSON text decoded wherever the schema wants an array or an object, and takes no such text."""
        root = [thaw(value)]
        with contextlib.suppress(ValueError):  # `check` reports text that is not Unicode.
            for _ in range(_MAX_ENCODINGS):
                paths = {path for error in self._validator.iter_errors(root[0]) for path in _mistyped(error)}
                if not [path for path in paths if _decode_at(root, (0, *path))]:
                    break
        return root[0]


def _mistyped(error: Any) -> Iterator[tuple[str | int, ...]]:
    """Where an array or an object is wanted, by the schema or by any member of a union in it."""
    if not {"array", "object"}.isdisjoint(getattr(error.kind, "types", ())):
        yield tuple(error.instance_path)
    for errors in getattr(error.kind, "context", None) or ():
        for inner in errors:
            yield from _mistyped(inner)


def _decode_at(root: list[Any], path: tuple[str | int, ...]) -> bool:
    value: Any = root
    # The library gives a key such as "0" as a number. It loses "007", which then stays as it is.
    with contextlib.suppress(LookupError, TypeError, WireError):
        for step in path:
            holder, key = value, str(step) if isinstance(value, dict) else step
            value = holder[key]
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            holder[key] = parse_json(value, "")
            return True
    return False


def _message(error: Any) -> str:
    """For a union, say why each member failed. The library's own message names only the keyword."""
    members = getattr(error.kind, "context", None) or [[error]]
    return ", and ".join(dict.fromkeys(str(errors[0].message) for errors in members if errors))
