"""Runs one tool: its thread and its timeout."""

from __future__ import annotations

import inspect
from typing import Any

import anyio
import anyio.to_thread

from .._util.deadlines import OverranError, await_within
from ..data.errors import FAILURES, WireError, describe
from ..data.frozen import Json, thaw
from .tool import Tool, ToolContext, ToolResult, failure


async def run_tool(tool: Tool, input: Json, context: ToolContext) -> ToolResult:
    """Execute `tool` on its own copy of `input`. Whatever goes wrong becomes an error result."""
    threaded = not tool._is_async
    try:
        args: tuple[Any, ...] = (thaw(input), context) if tool._takes_context else (thaw(input),)
        running = _in_thread(tool, args) if threaded else tool.execute(*args)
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


async def _in_thread(tool: Tool, args: tuple[Any, ...]) -> Any:
    def work() -> tuple[Any, BaseException | None]:
        # Carried by hand, because asyncio's futures mishandle SystemExit and StopIteration.
        try:
            return tool.execute(*args), None
        except FAILURES as error:
            return None, error

    # A limiter of its own, so that abandoned threads can never use up the slots of other calls.
    output, error = await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
    if error is not None:
        raise error
    return await output if inspect.isawaitable(output) else output
