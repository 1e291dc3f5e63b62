"""Whether a call would write the mask to a file, where it would take the place of the real secret."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cline_hooks import Tool
from cline_hooks._util.shell import Invocation, invocations

_MASK = re.compile(r"\[redacted\\?\]")  # Also as it is escaped for sed.
_PATCH = re.compile(r"^(?:\*\*\* Begin Patch|@@ -\d)", re.MULTILINE)
_KEPT_OR_REMOVED = re.compile(r"^[ @-].*", re.MULTILINE)
_SOUGHT_FIELD = re.compile(r"old|search|find|pattern|quer|regex", re.IGNORECASE)
_SEARCHES = re.compile(r"([efz]?grep|rg|ag|ack|git (grep|log|commit)|find(?!.* -fprint)) ", re.DOTALL)
_PRINTS = re.compile(r"(echo|printf|awk|sed -n) (?!(.* )?-i)[^>]*$", re.DOTALL)


def writes_mask(tool: Tool, input: Any) -> bool:
    """Any program may write its arguments to a file, so a command may hold the mask only where it is known not to."""
    effects = tool.effects(input)
    for run in (run for line in effects.commands if "redacted" in line for run in invocations(line)):
        texts = [*run.command.heredocs, *run.assignments, *(() if _writes_no_argument(run) else run.words)]
        if any(_MASK.search(_without_context(text)) for text in texts):
            return True
    written = _new_lines(input, effects.commands) if effects.writes else ()
    return any(map(_MASK.search, written))


def _writes_no_argument(run: Invocation) -> bool:
    line = " ".join([run.program, *run.words[1:]])
    goes_on = run.is_captured or run.command.separator == "|" or any(">" in how for how, _ in run.command.files)
    return bool(_SEARCHES.match(line) or (_PRINTS.match(line) and not goes_on))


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
