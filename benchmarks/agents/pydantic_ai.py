"""The agent in Pydantic AI, whose hooks are async methods of a capability."""

import time
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models import Model
from pydantic_ai.usage import UsageLimits

from ..checking import expect
from . import ANSWER, PLUGINS, PROMPT, TEXT, echo


class _Plugin(AbstractCapability[None]):
    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        return request_context

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        return response

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        return args

    async def after_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, result: Any) -> Any:
        return result


MODEL_HOOKS = _Plugin.before_model_request, _Plugin.after_model_request
TOOL_HOOKS = _Plugin.before_tool_execute, _Plugin.after_tool_execute


class _Model(Model):
    """Unlike `FunctionModel`, does not read the history to estimate its usage."""

    model_name = system = "scripted"

    def __init__(self, iterations: int) -> None:
        super().__init__()
        self.left = iterations

    async def request(self, *args: Any, **kwargs: Any) -> ModelResponse:
        self.left -= 1
        part = ToolCallPart("echo", {"text": TEXT}, f"call_{self.left}") if self.left else TextPart(ANSWER)
        return ModelResponse(parts=[part])


async def time_run(iterations: int) -> float:
    """The CPU time of one run."""
    agent = Agent(_Model(iterations), tools=[echo], capabilities=[_Plugin() for _ in range(PLUGINS)])
    start = time.process_time()
    result = await agent.run(PROMPT, usage_limits=UsageLimits(request_limit=None))
    seconds = time.process_time() - start
    parts = (part for message in result.all_messages() for part in message.parts)
    outputs = [part.content for part in parts if isinstance(part, ToolReturnPart)]
    expect("Pydantic AI's run", (outputs, result.output), ([TEXT] * (iterations - 1), ANSWER))
    return seconds
