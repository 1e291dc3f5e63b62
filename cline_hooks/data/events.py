"""What observers are told as a run goes."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

import attrs

from .frozen import Json
from .messages import FinishReason, Message, ToolCall
from .runs import Decision, RunResult, Snapshot, Usage

EventType: TypeAlias = Literal[
    "run-started",
    "message-added",
    "turn-started",
    "assistant-text-delta",
    "assistant-reasoning-delta",
    "assistant-message",
    "tool-started",
    "tool-updated",
    "tool-finished",
    "usage-updated",
    "turn-finished",
    "status-notice",
    "run-finished",
    "run-failed",
    "hook-decision",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)


# Without slots, a frozen class is quicker to build, and there is one of these for every streamed token.
@attrs.frozen(slots=False)
class Event:
    """Something that happened. Only the fields that its `type` calls for are set.

    - `message-added`: `message`.
    - `assistant-text-delta`, `assistant-reasoning-delta` and `status-notice`: `text`.
    - `assistant-message`: `message` and `finish_reason`.
    - `tool-started`: `tool_call`, and `refused=True` if it will not run.
    - `tool-updated`: `tool_call` and `update`.
    - `tool-finished`: `tool_call`, and the result as a `message`.
    - `usage-updated`: `usage`, for the run so far.
    - `run-finished` and `run-failed`: `result`.
    - `hook-decision`: `decision`.
    """

    type: EventType
    snapshot: Snapshot = attrs.field(default=Snapshot())
    text: str | None = None
    message: Message | None = None
    tool_call: ToolCall | None = None
    update: Json = None
    finish_reason: FinishReason | None = None
    usage: Usage | None = None
    result: RunResult | None = None
    decision: Decision | None = None
    refused: bool | None = None
