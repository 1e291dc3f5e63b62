"""Runs one tool: its thread, its timeout and its progress updates."""

from __future__ import annotations

from ..data.events import Event
from ..data.frozen import Json, freeze
from ..data.messages import ToolCall
from ..registry.mailbox import Mailbox
from ..tools.execution import run_tool
from ..tools.tool import Tool, ToolContext, ToolResult
from .state import Run

_NOT_RUN = ToolResult("(dry run: the tool was not executed)")


async def execute_call(run: Run, tool: Tool, call: ToolCall) -> ToolResult:
    """Run one call of `run`, with its updates delivered before the result."""
    agent = run.agent
    if agent.stand_in is not None and (stand_in := agent.stand_in(call)) is not None:
        return stand_in
    if agent.dry_run:
        return _NOT_RUN

    async def deliver(update: Json) -> None:
        await run.emit(Event("tool-updated", run.snapshot, tool_call=call, update=update))

    def emit_update(value: object) -> None:
        run.loop.call(updates.put, freeze(value))

    updates = Mailbox(tool.name, agent.group, deliver)
    context = ToolContext(
        agent.session_id, run.run_id, call.tool_call_id, agent.workspace_root, run.snapshot, emit_update
    )
    try:
        result = await run_tool(tool, call.input, context)
        await updates.flush()
        return result
    finally:
        await updates.close()
