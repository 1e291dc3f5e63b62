"""Reads what a script printed."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

MAX_CONTEXT_CHARS = 50_000

_CONTROL_LINE = re.compile(r"^[ \t]*HOOK_CONTROL\t(.*)", re.MULTILINE)
_OPENING = re.compile(r'(?P<starts_line>^[ \t]*)\{|\{(?=\s*")', re.MULTILINE)
# Each decoding error counts the lines before it, so a flood of them would stall the event loop.
_MAX_BROKEN = 1000
_KEYS = {"cancel", "review", "overrideInput", "context", "contextModification", "errorMessage"}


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

    cancel, review = (bool(_field(fields, key, bool, "true or false")) for key in ("cancel", "review"))
    contexts = ("context", "contextModification")
    texts = map(fields.get, ("errorMessage", *contexts) if cancel else (*contexts, "errorMessage"))
    text = next((clip(text) for text in texts if isinstance(text, str) and text.strip()), None)
    if cancel:
        return Reply(cancel=True, text=text)
    return Reply(review=review, input=_field(fields, "overrideInput", dict, "an object"), text=text)


def clip(text: str) -> str:
    """`text`, cut to what one script may tell the model."""
    if len(text) <= MAX_CONTEXT_CHARS:
        return text
    return f"{text[:MAX_CONTEXT_CHARS]}\n[Truncated: the hook's text was over {MAX_CONTEXT_CHARS:,} characters.]"


def _last_answer(stdout: str) -> dict[str, Any] | None:
    """The last object with a key that we know. Broken JSON is a log line only if an answer follows it."""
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
        # Within a log line, an object is probably quoted data. Only a refusal is too costly to overlook.
        if found.get("cancel") is True or (starts_line and not _KEYS.isdisjoint(found)):
            answer, broken = found, None
    if broken is not None:
        raise broken
    return answer


def _field(fields: Mapping[str, Any], key: str, kind: type, expected: str) -> Any:
    if (value := fields.get(key)) is not None and not isinstance(value, kind):
        raise ReplyError(f'answered a "{key}" that is not {expected}')
    return value
