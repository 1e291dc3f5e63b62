"""Runs one tool: its thread, its timeout and its progress updates."""

from __future__ import annotations

import collections
import contextlib
import inspect
import threading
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
from ..registry.lifetime import Lifetime
from .state import Run

_MAX_WAITING_UPDATES = 10_000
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


class _Progress:
    """Carries a tool's updates from a plain call, in any thread, to the async observers."""

    def __init__(self, run: Run, call: ToolCall) -> None:
        self._run = run
        self._call = call
        self._thread = threading.get_ident()
        self._open = True
        self._waiting: collections.deque[Json] = collections.deque(maxlen=_MAX_WAITING_UPDATES)
        self._lifetime: Lifetime | None = None
        self._idle: anyio.Event | None = None

    def emit(self, value: object) -> None:
        update = freeze(value)
        if threading.get_ident() == self._thread:
            self._push(update)
        elif self._open:
            with contextlib.suppress(anyio.RunFinishedError):
                from anyio import from_thread  # Slow to import, and few tools report from a thread.

                from_thread.run_sync(self._push, update, token=self._run.loop_token)

    async def flush(self) -> None:
        """Deliver what is waiting. Later updates, from an abandoned thread, are dropped."""
        self._open = False
        if self._idle is not None:
            await self._idle.wait()

    async def close(self) -> None:
        """Drop whatever has not been delivered."""
        self._open = False
        if self._lifetime is not None:
            await self._lifetime.end()

    def _push(self, update: Json) -> None:
        if not self._open:
            return
        self._waiting.append(update)
        if self._idle is None:
            self._idle = anyio.Event()
            self._lifetime = self._lifetime or Lifetime(self._call.tool_name, self._run.agent.group)
            self._lifetime.start_task(self._deliver, self._idle)

    async def _deliver(self, idle: anyio.Event) -> None:
        run = self._run
        while self._waiting:
            await run.emit(Event("tool-updated", run.snapshot, tool_call=self._call, update=self._waiting.popleft()))
        self._idle = None
        idle.set()


async def execute_call(run: Run, tool: Tool, call: ToolCall) -> ToolResult:
    """Run one call of `run`, with its updates delivered before the result."""
    agent = run.agent
    if agent.stand_in is not None and (stand_in := agent.stand_in(call)) is not None:
        return stand_in
    if agent.dry_run:
        return _NOT_RUN
    progress = _Progress(run, call)
    context = ToolContext(
        agent.session_id, run.run_id, call.tool_call_id, agent.workspace_root, run.snapshot, progress.emit
    )
    try:
        result = await run_tool(tool, call.input, context)
        await progress.flush()
        return result
    finally:
        await progress.close()
