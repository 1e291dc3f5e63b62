"""Plugins' decisions, in words."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

from ..data.runs import Decision
from .terminal import one_line

_VERDICTS = {
    "skip": ("blocked by", "red"),
    "stop": ("stopped by", "red"),
    "error": ("failure in", "red"),
    "error-ignored": ("ignored failure in", "yellow"),
}
_WOULD_HAVE = {
    "skip": "blocked a call",
    "stop": "stopped the run",
    "error": "failed the run",
    "append_context": "added context",
    "feedback": "asked for another turn",
    "policy": "set a policy",
}
_CHANGES = {"append_context": "context added", "policy": "policy set", "feedback": "another turn asked for"}


def describe_decision(decision: Decision) -> tuple[str, str]:
    """A decision in words, and its color."""
    changes = ", ".join(_CHANGES.get(name, f"{name} changed") for name in decision.changed)
    if decision.hook == "before_tool":
        changes = changes.replace("result changed", "result given")
    reason = f": {one_line(decision.reason, 400)}" if decision.reason else ""
    if decision.verdict == "continue":
        text, color = f"{changes or 'passed'} by {decision.plugin}{reason}", "yellow" if changes else "dim"
    else:
        verb, color = _VERDICTS[decision.verdict]
        text = f"{verb} {decision.plugin}{f' ({changes})' if changes else ''}{reason}"
    return (text, color) if decision.enforced else (f"observed, not enforced: {text}", "magenta")


def sum_up_observed(decisions: Iterable[Decision], observed: Iterable[str]) -> Iterator[str]:
    """What each of the `observed` plugins would have done."""
    deeds = {plugin: collections.Counter[str]() for plugin in observed}
    for each in (each for each in decisions if not each.enforced):
        verdict = [_WOULD_HAVE[each.verdict]] if each.verdict in _WOULD_HAVE else []
        changes = (_WOULD_HAVE.get(name, f"changed the {name.replace('_', ' ')}") for name in each.changed)
        deeds.setdefault(each.plugin, collections.Counter()).update([*verdict, *changes])
    for plugin, counts in deeds.items():
        said = ", ".join(f"{deed} {'once' if n == 1 else f'{n} times'}" for deed, n in counts.items())
        yield f"Observed: {plugin} would have {said or 'done nothing'}."
