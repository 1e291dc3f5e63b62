"""What the trials of one check came to: for its report, and to tell whether it showed anything."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from ..gate.gate import Gate
from .tracer import BUILDER, Tracer
from .trials import Trial


@attrs.define
class Tally:
    """`reached`, `ran` and `refused` count calls, over all trials. `steered` and `changed` hold plugins' names."""

    trials: int = 0
    reached: int = 0
    ran: int = 0
    refused: int = 0
    steered: set[str] = attrs.Factory(set)
    changed: set[str] = attrs.Factory(set)
    """Those that rewrote something, or added anything but context."""
    has_context: bool = False
    relied_on: set[str] = attrs.Factory(set)
    """Those that blocked something, or changed a result or a request's messages."""
    unfit: str | None = None
    """What was wrong with a call that failed its tool's schema."""
    _failures: dict[tuple[str, str], str] = attrs.Factory(dict)
    _survivors: set[tuple[str, str]] = attrs.Factory(set)
    _traced: set[tuple[str, str]] = attrs.Factory(set)

    def add(self, trial: Trial, gate: Gate, trace: Tracer, names: tuple[str, ...]) -> None:
        """Count one trial of all the plugins, whose `names` these are."""
        decisions = [each for each in trial.result.decisions if each.enforced]
        started = [event.tool_call for event in trial.events if event.type == "tool-started" and event.tool_call]
        fit = []
        for call in started:
            if (tool := gate.tool(call.tool_name)) and (problem := tool.check_input(call.input)):
                self.unfit = f'Correct the input for "{tool.name}": {problem}'
            elif tool:
                fit.append(call)
        reached = ({call.tool_call_id for call in fit} | {each.tool_call_id for each in decisions}) - {None}
        self.reached += len(reached)
        self.ran += len(trial.executed)
        self.refused += len(reached - {call.tool_call_id for call in trial.executed})
        self.steered |= {each.plugin for each in decisions if each.changed or each.verdict != "continue"}
        self.changed |= {each.plugin for each in decisions if {*each.changed} - {"append_context"}}
        self.has_context |= any("append_context" in each.changed for each in decisions)
        self.relied_on |= {d.plugin for d in decisions if d.verdict in ("skip", "stop") or "result" in d.changed}

        failed = {(each.plugin, each.hook): each.reason or "" for each in decisions if "error" in each.verdict}
        called = set()
        for made in (made for round in trace.rounds for made in round.calls):
            name, hook = names[made.spot.plugin], made.spot.tier.hook
            called.add((name, hook))
            if made.has_failed and hook in ("after_run", "on_event"):
                failed[name, hook] = f"{hook} raised"
            if made.effect.steers:
                self.steered.add(name)
                self.relied_on.update([name] * (hook in ("before_model", BUILDER)))
                self.changed.update([name] * (not made.effect.ends_chain))
        self._survivors |= called - failed.keys()
        self._survivors |= {key for key in self._failures if key not in failed and key not in self._traced}
        self._traced |= called
        self._failures = failed | self._failures

    def always_failed(self) -> Iterator[tuple[str, str]]:
        """Each plugin with a hook that failed in every trial that called it, and the failure."""
        return ((name, why) for (name, hook), why in self._failures.items() if (name, hook) not in self._survivors)
