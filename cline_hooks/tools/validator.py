"""Checking a JSON object against a JSON Schema."""

from __future__ import annotations

import itertools
from typing import Any

from ..data.errors import ConfigError
from ..data.frozen import Json, thaw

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


def _message(error: Any) -> str:
    """For a union, say why each member failed. The library's own message names only the keyword."""
    members = getattr(error.kind, "context", None) or [[error]]
    return ", and ".join(dict.fromkeys(str(errors[0].message) for errors in members if errors))
