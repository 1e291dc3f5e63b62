"""Cline's tools accept loose spellings of their input after the hooks have run. A guard must see only one."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...data.errors import WireError
from ...data.frozen import Json, freeze, thaw
from ...tools.tool import Tool

_PATHS = ("path", "file_path", "filePath")


def _text(item: object) -> str:
    if not isinstance(item, str):
        raise WireError(f"expected a string, not {type(item).__name__}")
    return item


def _object(item: object) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        raise WireError(f"expected an object, not {type(item).__name__}")
    return dict(item)


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _first(item: Mapping[str, Any], *keys: str) -> Any:
    return next((item[key] for key in keys if key in item), None)


def _command(item: object) -> str:
    if not isinstance(item, Mapping):
        return _text(item)
    command = _text(_first(item, "command", "cmd"))
    return shlex.join([command, *map(_text, _listed(item["args"]))]) if item.get("args") else command


def _file(item: object) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        return {"path": _text(item)}
    return {"path": _text(_first(item, *_PATHS))} | {
        key: item[key] for key in item if key in ("start_line", "end_line")
    }


class _Batch(NamedTuple):
    """A tool that takes a list: the list's `keys`, the proper one first, and how to read one item."""

    keys: tuple[str, ...]
    read: Callable[[Any], Any]


_BATCHES = {
    "run_commands": _Batch(("commands",), _command),
    "read_files": _Batch(("files", "paths", "file_paths"), _file),
    "search_codebase": _Batch(("queries", "query"), _text),
    "fetch_web_content": _Batch(("requests",), _object),
}
CLINE_TOOLS = frozenset({*_BATCHES, "editor", "apply_patch", "skills", "ask_question", "submit_and_exit"})


def normalize(tool: str, input: object) -> dict[str, Any]:
    """`input` in the shape that the tool documents, and no other spelling. `WireError` if it has no such reading."""
    if tool in _BATCHES:
        keys, read = _BATCHES[tool]
        if isinstance(input, Mapping) and not input.keys().isdisjoint(keys):
            input = _first(input, *keys)
        return {keys[0]: [read(item) for item in _listed(input)]}
    if tool == "apply_patch" and isinstance(input, str):
        return {"input": input}
    return _object(input)


def documented(tool: str, input: object) -> Any:
    """`input` normalized, or as it is if it has no such reading: the gate will refuse that."""
    try:
        return normalize(tool, input)
    except WireError:
        return input


class ClineTool(Tool):
    """A tool that Cline runs. Guards judge an input as it stands, so only the documented shape may pass."""

    def check_input(self, input: Json) -> str | None:
        """Say why Cline might read `input` otherwise than a guard would."""
        try:
            is_loose = freeze(normalize(self.name, thaw(input))) != input
        except WireError as error:
            return str(error)
        return "it is not in the shape that the tool documents" if is_loose else None
