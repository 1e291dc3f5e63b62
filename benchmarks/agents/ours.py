"""The agent in cline_hooks."""

import time
from typing import Any

from cline_hooks import (
    AfterToolResult,
    ClineCore,
    Event,
    Manifest,
    Message,
    ModelRequest,
    RunResult,
    ScriptedModel,
    SessionConfig,
    Skip,
    Tool,
    ToolCall,
    ToolResult,
    ToolResultPart,
    create_tool,
    hookimpl,
)

from ..checking import expect
from . import ANSWER, FORBIDDEN, NOTE, PLUGINS, PROMPT, TEXT, echo


class _Plugin:
    manifest = Manifest(capabilities=["hooks"])

    def __init__(self, name: str) -> None:
        self.name = name

    @hookimpl
    def before_model(self, request: ModelRequest) -> None:
        pass

    @hookimpl
    def after_model(self, assistant_message: Message) -> None:
        pass

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> None:
        pass

    @hookimpl
    def after_tool(self, tool_call: ToolCall, result: ToolResult) -> None:
        pass


class _Guard(_Plugin):
    manifest = Manifest(capabilities=["hooks"], guard=True)

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: Any) -> Skip | None:
        return Skip("Refused.") if FORBIDDEN in input["text"] else None


class _Annotator(_Plugin):
    @hookimpl
    def after_tool(self, tool_call: ToolCall, result: ToolResult) -> AfterToolResult:
        return AfterToolResult(append_context=NOTE)


class _Observer(_Plugin):
    events = 0

    @hookimpl
    def on_event(self, event: Event) -> None:
        self.events += 1


MODEL_HOOKS = _Plugin.before_model, _Plugin.after_model
TOOL_HOOKS = _Plugin.before_tool, _Plugin.after_tool
BUSY_HOOKS = _Guard.before_tool, _Annotator.after_tool


def make_plugins(busy: bool = False) -> list[Any]:
    """The ten plugins. If they are `busy`, the last is the observer."""
    working = [_Guard, _Annotator, _Observer] if busy else []
    kinds = [_Plugin] * (PLUGINS - len(working)) + working
    return [kind(f"plugin-{index}") for index, kind in enumerate(kinds)]


def configure(iterations: int, tool: Tool, busy: bool = False) -> SessionConfig:
    """A session with a model and plugins of its own."""
    call = {"toolCalls": [{"name": tool.name, "input": {"text": TEXT}}]}
    return SessionConfig(
        model=ScriptedModel([call] * (iterations - 1) + [{"text": ANSWER}]),
        tools=[tool],
        extensions=make_plugins(busy),
    )


def check(result: RunResult, outputs: list[str]) -> None:
    """Make sure that the run followed its script, and that its tool calls gave these outputs."""
    parts = (part for message in result.messages for part in message.content)
    actual = [part.output for part in parts if isinstance(part, ToolResultPart)]
    expect("cline_hooks' run", (actual, result.output_text), (outputs, ANSWER))


async def time_run(iterations: int, busy: bool = False) -> float:
    """The CPU time of one run."""
    config = configure(iterations, create_tool(echo), busy)
    async with ClineCore() as host:
        session = await host.start(config)
        start = time.process_time()
        result = await session.run(PROMPT)
        seconds = time.process_time() - start
    check(result, [TEXT] * (iterations - 1))
    if busy:
        expect("cline_hooks' notes", sum(NOTE in message.text for message in result.messages), iterations - 1)
        expect("cline_hooks' observer saw every turn", config.extensions[-1].events >= iterations, True)
    return seconds
