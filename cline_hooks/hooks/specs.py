"""The seven hookspecs. A hookimpl names only the parameters that it needs."""

from __future__ import annotations

import inspect
from datetime import datetime

from ..data.events import Event
from ..data.frozen import Json
from ..data.messages import FinishReason, Message, ToolCall
from ..data.runs import RunResult, Snapshot
from ..providers.model import ModelRequest
from ..tools.tool import Tool, ToolResult
from .answers import AfterModelResult, AfterToolResult, BeforeModelResult, BeforeRunResult, BeforeToolResult
from .markers import hookspec


@hookspec(firstresult=True)
async def before_run(snapshot: Snapshot) -> BeforeRunResult | None:
    """Fires when a prompt arrives. The prompt is the snapshot's last message; a stop keeps it out of the history."""


@hookspec(firstresult=True)
async def before_model(snapshot: Snapshot, request: ModelRequest) -> BeforeModelResult | None:
    """Fires before each model request, ahead of the message builders."""


@hookspec(firstresult=True)
async def after_model(
    snapshot: Snapshot, assistant_message: Message, finish_reason: FinishReason
) -> AfterModelResult | None:
    """Fires when a reply has streamed in full, before it enters the history."""


@hookspec(firstresult=True)
async def before_tool(snapshot: Snapshot, tool: Tool, tool_call: ToolCall, input: Json) -> BeforeToolResult | None:
    """Fires for each call whose input fits its tool's schema, before any call of the turn runs."""


@hookspec(firstresult=True)
async def after_tool(
    snapshot: Snapshot,
    tool: Tool,
    tool_call: ToolCall,
    input: Json,
    result: ToolResult,
    started_at: datetime,
    ended_at: datetime,
    duration_ms: float,
) -> AfterToolResult | None:
    """Fires when a call has run or been refused, before anyone else sees its result."""


@hookspec
async def after_run(snapshot: Snapshot, result: RunResult) -> None:
    """Fires once for every run, however it ends."""


@hookspec
async def on_event(event: Event) -> None:
    """Fires for every event, each streamed delta included."""


PARAMETERS: dict[str, tuple[str, ...]] = {
    spec.__name__: tuple(inspect.signature(spec).parameters)
    for spec in (before_run, before_model, after_model, before_tool, after_tool, after_run, on_event)
}
TOOL_HOOKS = ("before_tool", "after_tool")
