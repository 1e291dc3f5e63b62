"""A tool's input schema in the form that the APIs accept. The gate still checks each call against the original."""

from __future__ import annotations

from typing import Any

from ..data.frozen import Json

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_ON_TOP = (*_COMBINATORS, "enum", "const", "not")
_ORIGINAL = "original_input"

_Fields = tuple[dict[str, Json], list[str]]
"""An object's properties, and the names of those that it requires."""


def flat_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """An object schema with no combinator on top. It offers every branch's fields, and requires those all need."""
    if not schema.keys() & {*_REFUSED_ON_TOP, "$ref"}:
        return {"type": "object", **schema}
    properties, required = _fields(schema, schema, frozenset())
    flat = {key: value for key, value in schema.items() if key not in (*_REFUSED_ON_TOP, "$ref")}
    flat |= {"type": "object", "properties": properties} | ({"required": required} if required else {})
    if (moved := _repoint(flat)) != flat:
        branches = _repoint({key: schema[key] for key in _COMBINATORS if key in schema})
        moved["$defs"] = {**moved.get("$defs", {}), _ORIGINAL: branches}
    return dict(moved)


def _fields(schema: Json, root: Json, followed: frozenset[str]) -> _Fields:
    if not isinstance(schema, dict):
        return {}, []
    found: list[_Fields] = [(schema.get("properties", {}), schema.get("required", []))]
    if (ref := schema.get("$ref")) and ref not in followed:
        found.append(_fields(_resolve(ref, root), root, followed | {ref}))
    found += [_fields(branch, root, followed) for branch in schema.get("allOf", ())]
    for key in ("anyOf", "oneOf"):
        if branches := [_fields(branch, root, followed) for branch in schema.get(key, ()) if _may_be_object(branch)]:
            shared = [name for name in branches[0][1] if all(name in required for _, required in branches)]
            found.append((_merged(branches, "anyOf"), shared))
    return _merged(found, "allOf"), list(dict.fromkeys(name for _, required in found for name in required))


def _merged(found: list[_Fields], combinator: str) -> dict[str, Json]:
    """A field that is described in several ways gets the combinator, which is allowed below the top."""
    ways: dict[str, list[Json]] = {}
    for properties, _ in found:
        for name, way in properties.items():
            if way not in ways.setdefault(name, []):
                ways[name].append(way)
    return {name: each[0] if len(each) == 1 else {combinator: each} for name, each in ways.items()}


def _may_be_object(branch: Json) -> bool:
    return "object" in branch.get("type", "object") if isinstance(branch, dict) else bool(branch)


def _resolve(ref: str, root: Json) -> Json:
    """The part of `root` that a pointer such as `#/$defs/Name` leads to, or `None`."""
    for step in ref.split("/")[1:] if ref.startswith("#/") else [""]:
        inner = {str(place): item for place, item in enumerate(root)} if isinstance(root, list) else root
        root = inner.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(inner, dict) else None
    return root


def _repoint(value: Json) -> Json:
    """A reference into one of the removed branches must lead to the copy of it under `$defs`."""
    if isinstance(value, list):
        return [_repoint(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(ref := value.get("$ref"), str) and ref.startswith(tuple(f"#/{key}/" for key in _COMBINATORS)):
        value = {**value, "$ref": f"#/$defs/{_ORIGINAL}{ref[1:]}"}
    return {key: _repoint(item) for key, item in value.items()}
