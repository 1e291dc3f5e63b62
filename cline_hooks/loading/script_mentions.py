"""The names of tools and the keys that a script looks for, read from its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ..data.files import text_if_any
from ..registry.source import Source
from ..tools.well_known import FOREIGN, RETIRED
from .mentions import Mentions
from .scripts import SUFFIXES, event_of
from .trust import files_in

_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
# A word in quotes, in a shell's `case` or test, or among a pattern's alternatives.
_COMPARED = re.compile(r"""(?:["'`|(^]|[=~] |\bin |^)[ \t]*(\w+)(?=[ \t]*["'`|)$\]&])""", re.MULTILINE)
_INPUT_KEY = re.compile(r"(?:parameters|\binput)\W{1,8}(?:get\W{1,3})?(\w+)")
_PATH = re.compile(r"\.(preToolUse|effects)\??\.(\w+)\b(?!\()")
_KEYS_UNDER = {"preToolUse": ("toolName", "parameters"), "effects": ("commands", "reads", "writes", "known")}
# Claude Code's keys, with the key that says the same here and the signs that a script reads that too.
_FOREIGN_KEYS = {
    "tool_name": ("preToolUse.toolName", r"toolName|tool_(?:call|result)\W+name"),
    "tool_input": ("tool_call.input", r"parameters|tool_(?:call|result)\W+input|effects"),
    "tool_response": ("tool_result.output", r"postToolUse\W+result|tool_result"),
    "toolName": ("preToolUse.toolName", r"ToolUse\b"),
}


def script_mentions(source: Source) -> Iterator[Mentions]:
    """For a tool event's script, and for each other script in its folder that it names."""
    if "tooluse" in source.path.stem.lower():
        text = text_if_any(source.path)
        helpers = (file for file in files_in(source.path.parent) if file.suffix in SUFFIXES and not event_of(file))
        yield from map(_mentions, [source.path, *(file for file in helpers if file.suffix and file.name in text)])


def _mentions(path: Path) -> Mentions:
    text = _COMMENT.sub("", text_if_any(path))
    # Plain words such as "Read" count only in a script that looks at the name at all.
    looks = re.search(r"tool_?name|tool_call|tool_result", text, re.IGNORECASE)
    compared = _COMPARED.finditer(text)
    found = [word for word in compared if "_" in word[1] or word[1] == "editor" or (looks and not word[1].islower())]
    found += [word for word in re.finditer(r"\b(\w+_\w+)\b(?![(=])", text) if word[1] in RETIRED | FOREIGN]
    tools = {
        word[1]: f"{path}:{len(text[: word.end(1)].splitlines())}"
        for word in found
        if not re.search(rf"(?:def|function) {word[1]}\b|\b{word[1]} ?\(\)", text)
    }
    return Mentions(tools, {}, frozenset(_INPUT_KEY.findall(text)), dict(_absent_keys(text)))


def _absent_keys(text: str) -> Iterator[tuple[str, str]]:
    for key, (ours, sign) in _FOREIGN_KEYS.items():
        reads = (
            rf"""\.{key}\b|[\[(]\s*["']{key}["']\s*[\]),]|[{{,]\s*{key}\s*[,}}][\w\s,}}]*=|\$\{{?CLAUDE_{key.upper()}"""
        )
        if re.search(reads, text) and not re.search(sign, text):
            yield key, ours
    for holder, key in _PATH.findall(text):
        if key not in _KEYS_UNDER[holder]:
            yield f"{holder}.{key}", " or ".join(f"{holder}.{real}" for real in _KEYS_UNDER[holder])
