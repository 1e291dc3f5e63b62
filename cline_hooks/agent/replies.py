"""Turns a model's stream into events and one assistant message."""

from __future__ import annotations

import anyio.lowlevel

from ..data.errors import ModelError
from ..data.events import Event
from ..data.messages import Message, Part, ReasoningPart, TextPart, ToolCall, ToolResultPart
from ..data.runs import Usage
from ..gate.run import GateRun
from ..providers.model import Finish, Model, ModelRequest, ReasoningDelta, TextDelta, open_stream
from ..tools.tool import ToolResult

_CUT_SHORT = {
    "max-tokens": "The model's reply was cut off at the token limit. "
    "Raise the option max_tokens, ask for a shorter answer, or shorten the conversation.",
    "content-filter": "The model's reply was stopped by a content filter. Reword the prompt.",
}
_EMPTY = "The model's reply was empty: it had no text and no tool call. Ask it to go on, or try another model."


class Draft:
    """A reply as it grows. Deltas of one kind are joined once, when something else arrives."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.results: dict[str, ToolResult] = {}
        """For the calls that the model's side has answered itself, by id."""
        self.text: list[str] = []
        self.reasoning: list[str] = []

    def close_part(self, signature: str | None = None) -> None:
        """Make a part of the deltas so far."""
        if (reasoning := "".join(self.reasoning)) or signature:
            self.parts.append(ReasoningPart(reasoning, signature))
        if text := "".join(self.text):
            self.parts.append(TextPart(text))
        self.text.clear()
        self.reasoning.clear()


async def stream_reply(run: GateRun, model: Model, request: ModelRequest) -> tuple[Draft, Finish]:
    """Stream one whole reply, or raise."""
    draft = Draft()
    finish: Finish | None = None
    if run.abort_reason:
        await anyio.lowlevel.checkpoint()
    async with open_stream(model, request) as stream:
        async for chunk in stream:
            if isinstance(chunk, TextDelta):
                if draft.reasoning:
                    draft.close_part()
                if chunk.text:
                    draft.text.append(chunk.text)
                    await run.emit(Event("assistant-text-delta", run.snapshot, chunk.text))
            elif isinstance(chunk, ToolCall):
                draft.close_part()
                draft.parts.append(chunk)
            elif isinstance(chunk, Finish):
                finish = chunk
            elif isinstance(chunk, ReasoningDelta):
                await _add_reasoning(run, draft, chunk)
            elif isinstance(chunk, Usage):
                await run.add_usage(chunk)
            elif isinstance(chunk, ToolResultPart):
                draft.results[chunk.tool_call_id] = ToolResult(chunk.output, chunk.is_error)
            else:
                raise ModelError(
                    f"The model yielded a {type(chunk).__name__}. "
                    "It may yield TextDelta, ReasoningDelta, ToolCall, ToolResultPart, Usage and Finish."
                )
            if run.abort_reason:
                await anyio.lowlevel.checkpoint()

    if finish is None:
        raise ModelError("The model's reply was cut off: its stream ended with no finish reason. Try again.")
    if finish.reason in ("error", "aborted"):
        raise ModelError(f'The model gave up on its reply, with the finish reason "{finish.reason}". Try again.')
    draft.close_part()
    return draft, finish


def check_last_reply(draft: Draft, finish: Finish, reply: Message) -> None:
    """Raise unless a run may count as completed with this `reply`, which is what the plugins made of the `draft`."""
    if finish.scripted:
        return
    if finish.reason in _CUT_SHORT:
        raise ModelError(_CUT_SHORT[finish.reason])
    if not any(each.text.strip() or each.tool_calls for each in (reply, Message("assistant", draft.parts))):
        raise ModelError(_EMPTY)


async def _add_reasoning(run: GateRun, draft: Draft, chunk: ReasoningDelta) -> None:
    if draft.text:
        draft.close_part()
    if chunk.text:
        draft.reasoning.append(chunk.text)
        await run.emit(Event("assistant-reasoning-delta", run.snapshot, chunk.text))
    if chunk.signature:
        draft.close_part(chunk.signature)
