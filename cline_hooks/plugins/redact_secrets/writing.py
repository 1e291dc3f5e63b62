"""Whether a call would write the mask to a file, where it would take the place of the real secret."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cline_hooks import Tool

_MASK = re.compile(r"\[redacted\\?\]")  # Also as it is escaped for sed.
_PATCH = re.compile(r"^(?:\*\*\* Begin Patch|@@ -\d)", re.MULTILINE)
_KEPT_OR_REMOVED = re.compile(r"^[ @-].*", re.MULTILINE)
_SOUGHT_FIELD = re.compile(r"old|search|find|pattern|quer|regex", re.IGNORECASE)
_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*+'?|"(?:\\.|[^"\\])*+"?|\\.|[^;&|\n])++\|?""", re.DOTALL)
_WRITES_NO_ARGUMENT = re.compile(
    r"""
    [\s(!]*+ (?:(?:if|then|do|sudo|xargs)[ ](?:-\S++[ ])*+)*+ (?:\S*/)?
    (?: (?:[efz]?grep|rg|ag|ack|git[ ](?:grep|log|commit)) [ ]
      | find[ ] (?!.*-(?:exec(?:dir)?[ ](?!grep[ ])|fprint))
      | (?:echo|printf|awk|sed[ ]-n)[ ] (?!.*[ ]-i) [^>|]*+ $ )  # These only print, unless their output goes on.
    """,
    re.VERBOSE | re.DOTALL,
)


def writes_mask(tool: Tool, input: Any) -> bool:
    """Any program may write its arguments to a file, so a command may hold the mask only where it is known not to."""
    effects = tool.effects(input)
    for line in map(_without_context, effects.commands):
        # The lines of a here-document are text, even those that read like a search.
        commands, _, document = line.partition("<<")
        if _MASK.search(document):
            return True
        if any(
            _MASK.search(each) and not _WRITES_NO_ARGUMENT.match(each) for each in _SIMPLE_COMMAND.findall(commands)
        ):
            return True
    written = _new_lines(input, effects.commands) if effects.writes else ()
    return any(map(_MASK.search, written))


def _new_lines(value: Any, commands: tuple[str, ...]) -> Iterator[str]:
    """The lines of an input, less those that it searches for: an edit finds them only if the file already has them."""
    if isinstance(value, Mapping):
        sought = [key for key in value if _SOUGHT_FIELD.match(key)]
        old = set(_new_lines([value[key] for key in sought], commands))
        new = _new_lines([item for key, item in value.items() if key not in sought], commands)
        yield from (line for line in new if line not in old)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _new_lines(item, commands)
    elif isinstance(value, str) and value not in commands:
        yield from _without_context(value).splitlines()


def _without_context(text: str) -> str:
    """A patch writes only the lines that it adds."""
    return _KEPT_OR_REMOVED.sub("", text) if _PATCH.search(text) else text
