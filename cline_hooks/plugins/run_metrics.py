"""Counts each run's tool calls, time and tokens, for `ctx.telemetry` and the `/metrics` command."""

from __future__ import annotations

import collections
import time

from cline_hooks import Command, Event, Manifest, PluginApi, PluginContext, RunResult, ToolResultPart, hookimpl


class RunMetrics:
    """Only observes, so it sees every call whoever blocks it, and no output that a redactor has not."""

    name = "run-metrics"
    manifest = Manifest(capabilities=["hooks", "commands"])

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Register `/metrics`."""
        self._telemetry = ctx.telemetry
        self._started: float | None = None
        self._calls: collections.Counter[str] = collections.Counter()
        self._failed = 0
        self._lines: list[str] = []
        api.register_command(Command("metrics", "Show each run's calls, time and tokens.", self._report))

    @hookimpl
    def on_event(self, event: Event) -> None:
        """Note the start, and each result as it enters the history."""
        if event.type == "run-started":
            self._started = time.monotonic()
        elif event.type == "message-added" and event.message:
            for part in event.message.content:
                if isinstance(part, ToolResultPart):
                    self._calls[part.tool_name] += 1
                    self._failed += part.is_error
                    if self._telemetry:
                        self._telemetry.record_counter(
                            "tool_calls", 1, {"tool": part.tool_name, "error": part.is_error}
                        )

    @hookimpl
    def after_run(self, result: RunResult) -> None:
        """Sum up the run."""
        seconds = 0.0 if self._started is None else time.monotonic() - self._started
        usage, tools = result.usage, ", ".join(f"{name} {count}" for name, count in self._calls.most_common())
        self._lines.append(
            f"Run {len(self._lines) + 1}: {result.status} in {seconds:.1f} s; "
            f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out; "
            f"calls: {tools or 'none'}{f' ({self._failed} failed or refused)' if self._failed else ''}"
        )
        if telemetry := self._telemetry:
            telemetry.record_counter("runs", 1, {"status": result.status})
            telemetry.record_histogram("run_seconds", seconds, {"status": result.status})
            telemetry.record_counter("tokens", usage.input_tokens, {"direction": "input"})
            telemetry.record_counter("tokens", usage.output_tokens, {"direction": "output"})
        self._started, self._calls, self._failed = None, collections.Counter(), 0

    def _report(self, text: str) -> str:
        return "\n".join(self._lines) or "No run has finished yet."


plugin = RunMetrics
