"""A guard that stops a session once it has used so many tokens or tool calls."""

from __future__ import annotations

import attrs

from cline_hooks import ConfigError, Manifest, PluginApi, PluginContext, Snapshot, Stop, ToolCall, hookimpl

_NOT_NEGATIVE = attrs.validators.optional(attrs.validators.ge(0))


@attrs.frozen
class Settings:
    """`tokens` counts input and output, with the sub-agents'. Each agent counts its own `calls`."""

    tokens: int | None = attrs.field(default=None, validator=_NOT_NEGATIVE)
    calls: int | None = attrs.field(default=None, validator=_NOT_NEGATIVE)


class Budget:
    """A reply's cost is known only afterwards, so the last request may go over."""

    name = "budget"
    manifest = Manifest(capabilities=["hooks"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Read the settings."""
        self._limits = ctx.config_as(Settings)
        self._calls: set[tuple[str, int, str]] = set()
        if self._limits == Settings() and not ctx.dry_run:
            raise ConfigError("There is no limit. Put tokens = 500000 or calls = 200 under [budget.config].")

    @hookimpl
    def before_model(self, snapshot: Snapshot) -> Stop | None:
        """Make no request once the tokens are spent."""
        used = snapshot.session_usage.input_tokens + snapshot.session_usage.output_tokens
        if self._limits.tokens is not None and used >= self._limits.tokens:
            return Stop(f"This session has used {used:,} tokens of its {self._limits.tokens:,}.")
        return None

    @hookimpl
    def before_tool(self, snapshot: Snapshot, tool_call: ToolCall) -> Stop | None:
        """Count by id, since a guard may be asked twice."""
        call = snapshot.run_id, snapshot.iteration, tool_call.tool_call_id
        if self._limits.calls is not None and call not in self._calls and len(self._calls) >= self._limits.calls:
            return Stop(f"This session has made its {self._limits.calls:,} tool calls.")
        self._calls.add(call)
        return None


plugin = Budget
