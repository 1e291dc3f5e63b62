"""The agent in LangChain. A wrapper stands for two hooks, since `before_model` would add a graph node a plugin."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, Self

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from ..checking import expect
from . import ANSWER, PLUGINS, PROMPT, TEXT, echo


class _Plugin(AgentMiddleware):
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await handler(request)


MODEL_HOOKS = (_Plugin.awrap_model_call,)
TOOL_HOOKS = (_Plugin.awrap_tool_call,)


class _Model(BaseChatModel):
    left: int

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError  # It would run in a thread, which is slower.

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        self.left -= 1
        call = {"name": "echo", "args": {"text": TEXT}, "id": f"call_{self.left}"}
        message = AIMessage("", tool_calls=[call]) if self.left else AIMessage(ANSWER)
        return ChatResult(generations=[ChatGeneration(message=message)])


async def time_run(iterations: int) -> float:
    """The CPU time of one run."""
    plugins = [_Plugin(f"plugin-{index}") for index in range(PLUGINS)]
    agent = create_agent(_Model(left=iterations), tools=[echo], middleware=plugins)
    start = time.process_time()
    state = await agent.ainvoke({"messages": [{"role": "user", "content": PROMPT}]})
    seconds = time.process_time() - start
    outputs = [message.content for message in state["messages"] if isinstance(message, ToolMessage)]
    expect("LangChain's run", (outputs, state["messages"][-1].content), ([TEXT] * (iterations - 1), ANSWER))
    return seconds
