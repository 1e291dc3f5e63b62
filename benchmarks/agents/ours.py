"""The agent in cline_hooks."""

import time

from cline_hooks import (
    ClineCore,
    Manifest,
    Message,
    ModelRequest,
    RunResult,
    ScriptedModel,
    SessionConfig,
    Tool,
    ToolCall,
    ToolResult,
    ToolResultPart,
    create_tool,
    hookimpl,
)

from ..checking import expect
from . import ANSWER, PLUGINS, PROMPT, TEXT, echo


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


MODEL_HOOKS = _Plugin.before_model, _Plugin.after_model
TOOL_HOOKS = _Plugin.before_tool, _Plugin.after_tool


def configure(iterations: int, tool: Tool) -> SessionConfig:
    """A session with a model and plugins of its own."""
    call = {"toolCalls": [{"name": tool.name, "input": {"text": TEXT}}]}
    return SessionConfig(
        model=ScriptedModel([call] * (iterations - 1) + [{"text": ANSWER}]),
        tools=[tool],
        extensions=[_Plugin(f"plugin-{index}") for index in range(PLUGINS)],
    )


def check(result: RunResult, iterations: int) -> None:
    """Make sure that the run followed its script."""
    parts = (part for message in result.messages for part in message.content)
    outputs = [part.output for part in parts if isinstance(part, ToolResultPart)]
    expect("cline_hooks' run", (outputs, result.output_text), ([TEXT] * (iterations - 1), ANSWER))


async def time_run(iterations: int) -> float:
    """The CPU time of one run."""
    async with ClineCore() as host:
        session = await host.start(configure(iterations, create_tool(echo)))
        start = time.process_time()
        result = await session.run(PROMPT)
        seconds = time.process_time() - start
    check(result, iterations)
    return seconds
