"""Runs a command when the model wants to finish, and sends it back to work if that fails."""

from __future__ import annotations

import anyio
import attrs

from cline_hooks import (
    AfterToolResult,
    ConfigError,
    Continue,
    Manifest,
    Message,
    PluginApi,
    PluginContext,
    Snapshot,
    Tool,
    ToolResult,
    hookimpl,
)
from cline_hooks._util import processes

_MOST_BYTES = 6000


@attrs.frozen
class Settings:
    """`command` is a shell line, which has `timeout` seconds."""

    command: str = ""
    timeout: float = attrs.field(default=600, validator=attrs.validators.gt(0))


class Verify:
    """Leaves sub-agents alone, since their parent's work is checked."""

    name = "verify"
    manifest = Manifest(capabilities=["hooks"], hook_timeout=24 * 60 * 60)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Read the settings."""
        self._ctx, self._settings = ctx, ctx.config_as(Settings)
        if not self._settings.command.strip() and not ctx.dry_run:
            raise ConfigError('There is nothing to run. Put command = "make test" under [verify.config].')

    @hookimpl(trylast=True)  # Another plugin may take a reply's calls out.
    async def after_model(self, snapshot: Snapshot, assistant_message: Message) -> Continue | None:
        """Check a reply that has no calls."""
        problem = None if assistant_message.tool_calls else await self._check(snapshot)
        return Continue(problem) if problem else None

    @hookimpl(trylast=True)
    async def after_tool(self, snapshot: Snapshot, tool: Tool, result: ToolResult) -> AfterToolResult | None:
        """Check a call that would complete the run. An error in place of its result keeps the run going."""
        problem = await self._check(snapshot) if tool.completes_run and not result.is_error else None
        return AfterToolResult(result=ToolResult({"error": problem}, is_error=True)) if problem else None

    async def _check(self, snapshot: Snapshot) -> str | None:
        if snapshot.parent_agent_id or self._ctx.dry_run:
            return None
        command, timeout, output = self._settings.command, self._settings.timeout, processes.Tail(_MOST_BYTES)
        status = await processes.run(command, self._ctx.cwd, anyio.move_on_after(timeout), output.write)
        if status == 0:
            return None
        how = f"took over {timeout:g} s" if status is None else f"failed with status {status}"
        return f"You are not done: `{command}` {how}. Fix that. Its output ended with:\n\n{output.text}"


plugin = Verify
