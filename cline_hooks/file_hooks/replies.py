"""Reads what a script printed."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .spellings import respell, word_for

MAX_CONTEXT_CHARS = 50_000

_CONTROL_LINE = re.compile(r"^[ \t]*HOOK_CONTROL\t(.*)", re.MULTILINE)
_OPENING = re.compile(r'(?P<starts_line>^[ \t]*)\{|\{(?=\s*")', re.MULTILINE)
# Each decoding error counts the lines before it, so a flood of them would stall the event loop.
_MAX_BROKEN = 1000
_KEYS = {"cancel", "review", "overrideInput", "context", "contextModification", "errorMessage"}
_CONTEXTS = ("context", "contextModification", "additionalContext")
_REFUSALS = {"cancel", "skip"}


class ReplyError(Exception):
    """A script's answer cannot be used. The message continues "The script...", and never quotes the output."""


class Reply(NamedTuple):
    """A script's answer. `text` is the reason if it cancels or skips, and otherwise context for the model."""

    cancel: bool = False
    skip: bool = False
    review: bool = False
    input: Mapping[str, Any] | None = None
    text: str | None = None


def read_reply(stdout: str) -> Reply | None:
    """The answer in `stdout`, or `None` if it holds only log lines."""
    controls = _CONTROL_LINE.findall(stdout)
    try:
        fields = json.loads(controls[-1]) if controls else _last_answer(stdout)
    except json.JSONDecodeError as error:
        raise ReplyError(f"printed broken JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise ReplyError("printed JSON that is nested too deeply, or has too long a number") from None
    if fields is None:
        return None
    if not isinstance(fields, dict):
        raise ReplyError("printed a HOOK_CONTROL line that is not a JSON object")

    for key in ("cancel", "review"):
        if not isinstance(fields.get(key), bool | None):
            raise ReplyError(f'answered a "{key}" that is not true or false')

    said = respell(fields)
    if "cancel" in said:
        return Reply(cancel=True, text=_text(said, "errorMessage", "reason", *_CONTEXTS))
    if "skip" in said:
        parts = filter(None, (_text(said, "errorMessage", "reason"), _text(said, *_CONTEXTS)))
        return Reply(skip=True, text=clip("\n".join(parts)) or None)
    if not isinstance(said.get("overrideInput", {}), dict):
        raise ReplyError('answered an "overrideInput" or "updatedInput" that is not an object')
    text = _text(said, *_CONTEXTS, "errorMessage") or (_text(said, "reason") if "review" in said else None)
    return Reply(review="review" in said, input=said.get("overrideInput"), text=text)


def clip(text: str) -> str:
    """`text`, cut to what one script may tell the model."""
    if len(text) <= MAX_CONTEXT_CHARS:
        return text
    return f"{text[:MAX_CONTEXT_CHARS]}\n[Truncated: the hook's text was over {MAX_CONTEXT_CHARS:,} characters.]"


def _last_answer(stdout: str) -> dict[str, Any] | None:
    """The last object that is an answer. Broken JSON is a log line only if an answer follows it."""
    decoder = json.JSONDecoder()
    answer, broken = None, None
    position = failures = 0
    while opening := _OPENING.search(stdout, position):
        starts_line = opening["starts_line"] is not None
        try:
            found, position = decoder.raw_decode(stdout, opening.end() - 1)
        except json.JSONDecodeError as error:
            if (failures := failures + 1) > _MAX_BROKEN:
                raise
            position = max(error.pos, opening.end())
            broken = error if starts_line else broken
            continue
        if _is_answer(found, starts_line):
            # Only another cancel, or `"cancel": false`, replaces a refusal.
            if answer is None or "cancel" in {*found, *respell(found)} or _REFUSALS.isdisjoint(respell(answer)):
                answer = found
            broken = None
    if broken is not None:
        raise broken
    return answer


def _is_answer(found: Mapping[str, Any], starts_line: bool) -> bool:
    if found.get("cancel") is True or (starts_line and not _KEYS.isdisjoint(found)):
        return True
    said = respell(found).keys()
    if starts_line and "level" not in found:
        return bool(said - {"reason"})
    # This is probably a log record, or data quoted in one. Only a refusal is too costly to overlook.
    is_routine = str(found.get("level")).lower() in ("trace", "debug", "info")
    return bool(said & _REFUSALS) and not is_routine and (starts_line or all(map(word_for, found)))


def _text(said: Mapping[str, Any], *keys: str) -> str | None:
    return next((clip(said[key]) for key in keys if said.get(key, "").strip()), None)
