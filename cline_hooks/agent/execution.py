"""Runs one tool: its thread, its timeout and its progress updates."""

from __future__ import annotations

import inspect
from typing import Any

import anyio
import anyio.lowlevel
import anyio.to_thread

from ..data.calling import is_async
from ..data.errors import FAILURES, WireError, describe
from ..data.events import Event
from ..data.frozen import Json, freeze, thaw
from ..data.messages import ToolCall
from ..data.tools import Tool, ToolContext, ToolResult, failure
from ..hooks.deadlines import OverranError, await_within
from ..registry.mailbox import Mailbox
from .state import Run

_NOT_RUN = ToolResult("(dry run: the tool was not executed)")


async def run_tool(tool: Tool, input: Json, context: ToolContext) -> ToolResult:
    """Execute `tool` on its own copy of `input`. Whatever goes wrong becomes an error result."""
    threaded = not is_async(tool.execute)
    try:
        running = _in_thread(tool, thaw(input), context) if threaded else tool.execute(thaw(input), context)
        output = await await_within(tool.timeout, running)
    except OverranError as error:
        context.cancelled = True
        fate = "It cannot be interrupted, so it may still be running." if threaded else "It was cancelled."
        return failure(f'Tool "{tool.name}" timed out after {error.seconds:g} s. {fate}')
    except FAILURES as error:
        # The text of these makes no sense without their type: `KeyError: 'path'`.
        needs_type = isinstance(error, LookupError | SystemExit | ExceptionGroup) or not str(error)
        return failure(describe(error) if needs_type else str(error))
    except BaseException:
        context.cancelled = True
        raise
    try:
        return output if isinstance(output, ToolResult) else ToolResult(output)
    except FAILURES as error:
        problem = error if isinstance(error, WireError) else describe(error)
        return failure(f'Tool "{tool.name}" ran, but its result is not JSON: {problem}')


async def _in_thread(tool: Tool, input: Any, context: ToolContext) -> Any:
    def work() -> tuple[Any, BaseException | None]:
        # Carried by hand, because asyncio's futures mishandle SystemExit and StopIteration.
        try:
            return tool.execute(input, context), None
        except FAILURES as error:
            return None, error

    # A limiter of its own, so that abandoned threads can never use up the slots of other calls.
    output, error = await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
    if error is not None:
        raise error
    return await output if inspect.isawaitable(output) else output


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
