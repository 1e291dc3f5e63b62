"""The usual ways to word an answer, Claude Code's included, put into Cline's words."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from .._util.spelling import closest, fold

# What a word asks for, be it a key that is true or the value of a decision.
_VERDICTS = {
    **dict.fromkeys(["cancel", "canceled", "cancelled", "stop", "abort", "halt"], "cancel"),
    **dict.fromkeys(["skip", "block", "blocked", "deny", "denied", "reject", "rejected", "refuse"], "skip"),
    **dict.fromkeys(["review", "ask"], "review"),
}
_IF_FALSE = {"continue": "cancel", **dict.fromkeys(["allow", "allowed", "approve", "approved", "proceed"], "skip")}
_DECISIONS = ("decision", "permissiondecision", "permission", "action", "verdict")
_DETAILS = {
    **{fold(key): key for key in ("context", "contextModification", "additionalContext", "errorMessage")},
    **dict.fromkeys(["reason", "stopreason", "permissiondecisionreason", "message"], "reason"),
    **dict.fromkeys(["overrideinput", "updatedinput"], "overrideInput"),
}
_NESTED = "hookspecificoutput"
_WORDS = (*_VERDICTS, *_IF_FALSE, *_DECISIONS, *_DETAILS, _NESTED)


def respell(fields: Mapping[str, Any]) -> dict[str, Any]:
    """What `fields` say. `cancel`, `skip` and `review` are there only if true, and texts only if they are strings."""
    said: dict[str, Any] = {}
    for key, value in fields.items():
        # A number under a similar key, such as "step" or "blocks", is a count.
        word = fold(key) if type(value) is int else word_for(key)
        text = fold(str(value)) if isinstance(value, str | int) else ""
        if word in _VERDICTS and text in ("true", "yes", "1"):
            said[_VERDICTS[word]] = True
        elif word in _IF_FALSE and text in ("false", "no", "0"):
            said[_IF_FALSE[word]] = True
        elif word in _DECISIONS and text in _VERDICTS:
            said[_VERDICTS[text]] = True
        # An input of the wrong type is kept, to be refused: without it, the call would run as it was.
        elif word in _DETAILS and (value is not None if _DETAILS[word] == "overrideInput" else isinstance(value, str)):
            said[_DETAILS[word]] = said.get(_DETAILS[word]) or value
        elif word == _NESTED and isinstance(value, dict):
            said |= respell(value)
    return said


@functools.lru_cache(maxsize=1024)
def word_for(key: str) -> str | None:
    """The word of ours that `key` is, in any case and allowing for a slip of the finger."""
    if (word := fold(key).removeprefix("should")) in _WORDS:
        return word
    # Narrow, so that "lock", "preview" and "content" keep their own meanings.
    near = (each for each in _WORDS if each[0] == word[:1] and abs(len(each) - len(word)) < 2 and each != "context")
    return closest(word, near, cutoff=0.75)
