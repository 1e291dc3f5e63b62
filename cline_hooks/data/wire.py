"""The wire format: our data classes as Cline's camelCase JSON."""

from __future__ import annotations

from typing import Any, TypeVar

import attrs

T = TypeVar("T")


def to_wire(obj: object) -> Any:
    """Convert one of our data objects, or a list of them, to plain JSON data with camelCase keys.

    A tool's input and output are the user's data: their keys stay as they are.
    """
    # Imported on first use, because cattrs takes longer to import than the rest of this package.
    from .converter import converter

    return converter.unstructure(obj)


def from_wire(data: object, cls: type[T]) -> T:
    """Build a `cls` from JSON data with camelCase or snake_case keys. `WireError` lists each bad field."""
    if type(data) is cls and attrs.has(cls):
        return data  # cattrs would compile a reader for the class, and then give the same answer.
    from .converter import structure

    return structure(data, cls)
