"""Shows a run's events: as a transcript for people, or as JSON Lines."""

from __future__ import annotations

import json
from typing import Any, TextIO

import attrs
import click

from .._util.images import split_images
from .._util.printable import plain
from ..data.events import Event
from ..data.frozen import Json, as_text
from ..data.messages import Message, ToolCall, ToolResultPart
from ..data.runs import Decision, Snapshot
from ..data.wire import to_wire
from ..gate.commands import CommandResult
from ..hooks.specs import PARAMETERS
from ..host.trace import Step
from ..registry.automation import AutomationEvent
from ..testing.costs import duration
from .decisions import describe_decision
from .terminal import one_line, paint

_RESULT_LINES = 6
_NOTABLE = {"prompt", "message", "feedback"}


class Transcript:
    """Streams the text, and shows each call with who blocked or changed it. `trace` shows every decision."""

    def __init__(self, *, trace: bool = False) -> None:
        self._trace = trace
        self._mid_line = False
        self._calls: dict[str, ToolCall] = {}
        self._current: str | None = None
        self._blocked: set[str | None] = set()
        self._step: Step | None = None
        self._observers: dict[str, list[float]] = {}

    def show_step(self, step: Step) -> None:
        """Show a call of a plugin's code, on one line with its decision if one follows. Events are only added up."""
        if step.hook == "on_event":
            self._observers.setdefault(step.plugin, []).append(step.seconds)
            return
        self._flush_step()
        self._step = step

    def show_event(self, event: Event) -> None:
        """Show one event."""
        if self._step and (event.decision is None or event.decision.plugin != self._step.plugin):
            self._flush_step()
        match event:
            case Event(snapshot=Snapshot(parent_agent_id=str())):
                self._show_sub_agent(event)
            case Event(type="assistant-text-delta", text=str(text)):
                click.echo(plain(text), nl=False)
                self._mid_line = not text.endswith("\n")
            case Event(type="assistant-message", message=Message(tool_calls=calls)):
                self._end_line()
                self._calls, self._current = {call.tool_call_id: call for call in calls}, None
                self._blocked.clear()
            case Event(type="hook-decision", decision=Decision() as decision):
                self._show_decision(decision)
            case Event(type="tool-started", tool_call=ToolCall() as call):
                self._show_start(call)
            case Event(type="tool-finished", message=Message(content=[ToolResultPart() as result])):
                self._show_result(result)
            case Event(type="status-notice", text=text):
                self._line(text, "yellow")
            case Event(type="run-finished" | "run-failed"):
                self._end_line()
                for plugin, times in self._observers.items():
                    self._line(f"[on_event] {plugin} heard {len(times)} events ({duration(sum(times) * 1e6)})", "dim")
                self._observers.clear()

    def show_automation(self, event: AutomationEvent) -> None:
        """Show an automation event on one line."""
        details = [event.subject, *(as_text(data) for data in (event.attributes, event.payload) if data)]
        heading = f"* {event.event_type} from {event.plugin_name}"
        self._line(one_line(" ".join(filter(None, [heading, *details]))), "magenta")

    def show_command(self, name: str, result: CommandResult) -> None:
        """Show a command's reply, and the start of the prompt that it submits."""
        if result.reply:
            self._line(result.reply, None)
        if result.submit_prompt:
            self._line(f"/{name} submits: {one_line(result.submit_prompt)}", "dim")

    def _show_sub_agent(self, event: Event) -> None:
        """Its text would be shuffled into its parent's, so only its calls, and who interfered, are shown."""
        if event.type == "tool-started" and (call := event.tool_call):
            self._line(f"[sub-agent] > {one_line(call.tool_name)} {one_line(as_text(call.input))}", "dim")
        elif (decision := event.decision) and (self._trace or decision.verdict != "continue"):
            text, color = describe_decision(decision)
            self._line(f"[sub-agent] {one_line(decision.tool_name or decision.hook)}: {text}", color)

    def _show_decision(self, decision: Decision) -> None:
        on_call = decision.tool_call_id in self._calls
        if decision.verdict == "skip" and decision.enforced:
            self._blocked.add(decision.tool_call_id)
        if (
            not self._trace
            and decision.verdict == "continue"
            and not ((on_call or _NOTABLE & {*decision.changed}) and decision.changed)
        ):
            return
        if on_call:
            self._show_heading(self._calls[decision.tool_call_id or ""])
        text, color = describe_decision(decision)
        self._show_hook(decision.hook, text, color, on_call)

    def _flush_step(self) -> None:
        if (step := self._step) is not None:
            if call := self._calls.get(step.tool_call.tool_call_id) if step.tool_call else None:
                self._show_heading(call)
            said = "no answer from" if step.hook in PARAMETERS else "run by"
            self._show_hook(step.hook, f"{said} {step.plugin}", "dim", call is not None)

    def _show_hook(self, hook: str, text: str, color: str, on_call: bool) -> None:
        step, self._step = self._step, None
        label = f"[{hook}] " if self._trace or not on_call else ""
        self._line(f"{'  ' * on_call}{label}{text}{f' ({duration(step.seconds * 1e6)})' if step else ''}", color)
        if step and step.spoils:
            self._line(f"{label}{step.plugin} altered {step.spoils}, which costs the prompt cache", "yellow")

    def _show_start(self, call: ToolCall) -> None:
        asked, self._calls[call.tool_call_id] = self._calls.get(call.tool_call_id, call), call
        if self._current == call.tool_call_id and asked != call:
            label = "what was blocked:" if call.tool_call_id in self._blocked else "now"
            self._line(f"  {label} {one_line(as_text(call.input))}", "yellow")
        elif call.tool_call_id not in self._blocked:
            self._show_heading(call)

    def _show_result(self, result: ToolResultPart) -> None:
        if result.tool_call_id in self._blocked and result.is_error:
            return  # The decision has said why.
        lines = output_text(result.output).splitlines() or ["(no output)"]
        for line in lines[:_RESULT_LINES]:
            self._line(f"  | {one_line(line)}", "red" if result.is_error else "dim")
        if len(lines) > _RESULT_LINES:
            self._line(f"  | ... {len(lines) - _RESULT_LINES} more lines", "dim")

    def _show_heading(self, call: ToolCall) -> None:
        if self._current != call.tool_call_id:
            self._current = call.tool_call_id
            self._line(f"> {one_line(call.tool_name)} {one_line(as_text(call.input))}", "cyan")

    def _line(self, text: object, color: str | None) -> None:
        self._end_line()
        click.echo(paint(text, color))

    def _end_line(self) -> None:
        if self._mid_line:
            click.echo()
            self._mid_line = False


def output_text(output: Json) -> str:
    """The readable part of a result, for the shapes that errors and Cline's tools have. An image is only named."""
    output, _ = split_images(output)
    match output:
        case [{"query": _, "success": _}, *_]:
            return "\n".join(map(output_text, output))
        case {"query": _, "success": _} | {"error": str()} if output.keys() <= {"query", "success", "result", "error"}:
            return "\n".join(as_text(output[key]).strip("\n") for key in ("result", "error") if output.get(key))
    return as_text(output)


def event_to_wire(event: Event) -> dict[str, Any]:
    """An event without its snapshot's messages, and without a progress update's content, which no redactor saw."""
    wire: dict[str, Any] = to_wire(attrs.evolve(event, snapshot=attrs.evolve(event.snapshot, messages=()), update=None))
    del wire["snapshot"]["messages"]
    return wire


@attrs.frozen
class JsonLines:
    """Prints one wire event a line."""

    out: TextIO

    def show_event(self, event: Event) -> None:
        """Print one event."""
        self._print(event_to_wire(event))

    def show_automation(self, event: AutomationEvent) -> None:
        """Print an automation event."""
        self._print({"type": "automation-event", "event": to_wire(event)})

    def show_command(self, name: str, result: CommandResult) -> None:
        """Print what a command gave back."""
        self._print({"type": "command-result", "command": name, **to_wire(result)})

    def _print(self, wire: dict[str, Any]) -> None:
        print(json.dumps(wire), file=self.out, flush=True)


View = Transcript | JsonLines
