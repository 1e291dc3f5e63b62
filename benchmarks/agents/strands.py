"""The agent in Strands, with no printing, no trimming of history and no task for each tool call."""

import json
import sys
import time
from collections.abc import AsyncIterator
from typing import Any, NoReturn

from strands import Agent, tool
from strands.agent.conversation_manager import NullConversationManager
from strands.hooks import (
    AfterModelCallEvent,
    AfterToolCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookProvider,
    HookRegistry,
)
from strands.models import Model
from strands.tools.executors import SequentialToolExecutor

from ..checking import expect
from . import ANSWER, FORBIDDEN, NOTE, PLUGINS, PROMPT, TEXT, echo

_INPUT = json.dumps({"text": TEXT})


class _Plugin(HookProvider):
    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(BeforeModelCallEvent, self.before_model)
        registry.add_callback(AfterModelCallEvent, self.after_model)
        registry.add_callback(BeforeToolCallEvent, self.before_tool)
        registry.add_callback(AfterToolCallEvent, self.after_tool)

    def before_model(self, event: BeforeModelCallEvent) -> None:
        pass

    def after_model(self, event: AfterModelCallEvent) -> None:
        pass

    def before_tool(self, event: BeforeToolCallEvent) -> None:
        pass

    def after_tool(self, event: AfterToolCallEvent) -> None:
        pass


class _Guard(_Plugin):
    def before_tool(self, event: BeforeToolCallEvent) -> None:
        if FORBIDDEN in event.tool_use["input"]["text"]:
            event.cancel_tool = "Refused."


class _Annotator(_Plugin):
    def after_tool(self, event: AfterToolCallEvent) -> None:
        event.result["content"].append({"text": NOTE})


class _Observer(_Plugin):
    events = 0

    def on_event(self, **event: Any) -> None:
        """Strands has no hook for every event: its stream goes to the agent's `callback_handler`."""
        self.events += 1


MODEL_HOOKS = _Plugin.before_model, _Plugin.after_model
TOOL_HOOKS = _Plugin.before_tool, _Plugin.after_tool
BUSY_HOOKS = _Guard.before_tool, _Annotator.after_tool


class _Model(Model):
    def __init__(self, iterations: int) -> None:
        self.left = iterations

    def get_config(self) -> dict[str, Any]:
        return {}

    def update_config(self, **config: Any) -> None:
        pass

    def structured_output(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError

    async def count_tokens(self, *args: Any, **kwargs: Any) -> int:
        return 0  # No other scripted model estimates its input.

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        self.left -= 1
        yield {"messageStart": {"role": "assistant"}}
        if self.left:
            yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": f"call_{self.left}", "name": "echo"}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": _INPUT}}}}
        else:
            yield {"contentBlockDelta": {"delta": {"text": ANSWER}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if self.left else "end_turn"}}


async def time_run(iterations: int, busy: bool = False) -> float:
    """The CPU time of one run."""
    # Strands recurses for each iteration.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1_000 + 10 * iterations))
    observer = _Observer()
    working = [_Guard(), _Annotator(), observer] if busy else []
    agent = Agent(
        model=_Model(iterations),
        tools=[tool(echo)],
        hooks=[_Plugin() for _ in range(PLUGINS - len(working))] + working,
        callback_handler=observer.on_event if busy else None,
        conversation_manager=NullConversationManager(),
        tool_executor=SequentialToolExecutor(),
    )
    start = time.process_time()
    result = await agent.invoke_async(PROMPT)
    seconds = time.process_time() - start
    blocks = (block for message in agent.messages for block in message["content"])
    outputs = [block["toolResult"]["content"] for block in blocks if "toolResult" in block]
    output = [{"text": TEXT}, {"text": NOTE}] if busy else [{"text": TEXT}]
    expect("Strands' run", (outputs, str(result).strip()), ([output] * (iterations - 1), ANSWER))
    expect("Strands' observer saw every turn", observer.events >= iterations, busy)
    return seconds
