"""The small agent of drivers.py, in Strands."""

import copy
import json
import re

import strands
from strands.models import Model
from strands.tools.executors import SequentialToolExecutor

from cline_hooks.adapters.strands import Plugins

__all__ = ["Agent", "Plugins", "Scripted"]


class Scripted(Model):
    def __init__(self, turns):
        self.turns = turns
        self.requests = []

    def get_config(self):
        return {}

    def update_config(self, **config):
        raise NotImplementedError

    def structured_output(self, *args, **kwargs):
        raise NotImplementedError

    async def stream(self, messages, tool_specs=None, system_prompt=None, *, system_prompt_content=None, **kwargs):
        request = {"system": system_prompt_content or [], "tools": tool_specs or [], "messages": messages}
        self.requests.append(copy.deepcopy(request))
        turn = self.turns[sum(message["role"] == "assistant" for message in messages)]
        if "error" in turn:
            raise RuntimeError(turn["error"])
        yield {"messageStart": {"role": "assistant"}}
        if "text" in turn:
            for word in re.findall(r"\s*\S+", turn["text"]):
                yield {"contentBlockDelta": {"delta": {"text": word}}}
            yield {"contentBlockStop": {}}
        for call in turn.get("toolCalls", ()):
            yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": call["id"], "name": call["name"]}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(call["input"])}}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if turn.get("toolCalls") else "end_turn"}}
        usage = {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}
        yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 0}}}


class Agent:
    def __init__(self, plugins, turns, tools=(), serial=False, **settings):
        model = Scripted(turns)
        self.requests, self.history = model.requests, []
        self.agent = strands.Agent(
            model=model,
            plugins=[plugins],
            tools=[tool if hasattr(tool, "tool_spec") else strands.tool(tool) for tool in tools],
            tool_executor=SequentialToolExecutor() if serial else None,
            callback_handler=None,
            **settings,
        )

    def run(self, prompt):
        return self._ended(self.agent(prompt))

    async def arun(self, prompt):
        return self._ended(await self.agent.invoke_async(prompt))

    async def stream(self, prompt):
        events = [event async for event in self.agent.stream_async(prompt)]
        self._ended(events[-1]["result"])
        return "".join(event.get("data", "") for event in events)

    def _ended(self, result):
        self.history = copy.deepcopy(self.agent.messages)
        return "".join(block.get("text", "") for block in result.message["content"])
