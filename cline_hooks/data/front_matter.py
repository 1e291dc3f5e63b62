"""Markdown with optional YAML front matter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import attrs
import yaml

from .._util.spelling import closest
from .errors import WireError
from .files import read_text

MAX_CHARACTERS = 16_384
MAX_NESTING = 20

_T = TypeVar("_T", str, bool)
_EXPECTED = {str: "text. Put it in quotes", bool: "true or false, without quotes"}

# A fence is read generously: one that is missed would pass the settings off as the body.
_OPENING = re.compile(r"[\s\ufeff]*+-{3,}+[^\S\n]*+(?:\n|\Z)")
_CLOSING = re.compile(r"^(?:-{3,}+|\.{3})[^\S\n]*+$", re.MULTILINE)


@attrs.frozen
class Document:
    """A Markdown file: the `fields` of its front matter, the `lines` that they are on, and the trimmed `body`."""

    path: Path
    body: str
    fields: Mapping[str, Any] = attrs.field(factory=dict)
    lines: Mapping[str, int] = attrs.field(factory=dict)

    def get(self, key: str, default: _T) -> _T:
        """A field of the same type as `default`, which stands in if the field is absent or empty."""
        value = self.fields.get(key)
        if value is None:
            return default
        if not isinstance(value, type(default)):
            raise self.error(key, f'"{key}" must be {_EXPECTED[type(default)]}.')
        return value

    def refuse_near_misses(self, known: Iterable[str]) -> None:
        """Raise if a key looks like a misspelling of a `known` one that is absent. Other tools' keys may stay."""
        expected = set(known)
        absent = sorted(expected - self.fields.keys())
        for key in self.fields:
            if key not in expected and (match := closest(key.partition(":")[0], absent, cutoff=0.75)):
                raise self.error(key, f'unknown key {key!r}. Did you mean "{match}"?')

    def error(self, key: str, problem: str) -> WireError:
        """An error that points at the line of `key`."""
        return WireError(f"{self.path}:{self.lines.get(key, 1)}: {problem}")


def read_document(path: Path) -> Document:
    """Read a Markdown file. Raises `ConfigError` with the file, the line and the fix."""
    text = read_text(path)
    opening = _OPENING.match(text)
    if opening is None:
        return Document(path, text.strip())
    first_line = opening[0].count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise WireError(f"{path}:{max(first_line - 1, 1)}: the front matter never ends. Close it with a line of ---.")
    # Text pasted from a web page has no-break spaces, which YAML would take for part of a key.
    source = text[opening.end() : closing.start()].replace("\xa0", " ")

    def fault(line: int, problem: str) -> WireError:
        return WireError(f"{path}:{first_line + line}: {problem}")

    fields, lines = _parse(source, fault)
    return Document(path, text[closing.end() :].strip(), fields, {key: first_line + at for key, at in lines.items()})


def _parse(source: str, fault: Callable[[int, str], WireError]) -> tuple[dict[str, Any], dict[str, int]]:
    if len(source) > MAX_CHARACTERS:
        raise fault(0, f"the front matter is longer than {MAX_CHARACTERS:,} characters. Move text to the body.")
    source = "\n".join(line.rstrip() for line in source.split("\n"))  # YAML refuses a tab at the end of a line.
    try:
        lines = _survey(source, fault)
        fields = yaml.safe_load(source)
    except yaml.MarkedYAMLError as error:
        fix = 'Indent with spaces, and quote a value that holds ": " or starts with a symbol.'
        line = error.problem_mark.line if error.problem_mark else 0
        raise fault(line, f"invalid YAML: {error.problem}. {fix}") from None
    except yaml.reader.ReaderError as error:
        raise fault(source.count("\n", 0, error.position), "YAML allows no control characters. Remove it.") from None
    except (ValueError, OverflowError) as error:  # Such as a date in the 13th month.
        raise fault(0, f"a value in the front matter is invalid: {error}. Put it in quotes.") from None
    if not isinstance(fields, dict | None):
        raise fault(0, 'the front matter must be lines of "key: value", with a space after the colon.')
    return {str(key): value for key, value in (fields or {}).items()}, lines


def _survey(source: str, fault: Callable[[int, str], WireError]) -> dict[str, int]:
    """The line of each top-level key. It builds no values, so it can check the limits before they matter."""
    lines: dict[str, int] = {}
    depth, at_key = 0, True
    for event in yaml.parse(source, yaml.SafeLoader):
        line = event.start_mark.line if event.start_mark else 0
        if isinstance(event, yaml.AliasEvent):
            raise fault(line, "YAML aliases are not supported. Write the value out, or quote one that starts with *.")
        if getattr(event, "tag", None):
            raise fault(line, "YAML tags are not supported. Quote a value that starts with !.")
        if depth == 1 and isinstance(event, yaml.NodeEvent):
            if at_key and isinstance(event, yaml.ScalarEvent):
                if event.value in lines:
                    raise fault(line, f"the key {event.value!r} appears twice. Keep one.")
                lines[event.value] = line
            at_key = not at_key
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise fault(line, f"the front matter is nested deeper than {MAX_NESTING} levels. Flatten it.")
    return lines
