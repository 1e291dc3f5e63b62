"""The small agent of `drivers.py`, in Pydantic AI."""

import asyncio
import contextlib
import json
import re

import pydantic_ai as ai
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_core import to_jsonable_python

from cline_hooks.adapters.pydantic_ai import Plugins

__all__ = ["Agent", "Plugins"]


class Scripted(FunctionModel):
    def __init__(self, turns):
        super().__init__(self._whole, stream_function=self._pieces)
        self.turns, self.requests, self.sent = turns, [], []

    def _turn(self, messages, info):
        self.sent.append((messages, info))
        # A request also records the instructions of its time, which no provider is sent.
        data = [{"kind": it.kind, "parts": to_jsonable_python(it.parts, bytes_mode="base64")} for it in messages]
        tools = [{"name": it.name, "description": it.description} for it in info.function_tools]
        self.requests.append({"system": info.instructions or "", "tools": tools, "messages": data})
        turn = self.turns[sum(message.kind == "response" for message in messages)]
        if "error" in turn:
            raise RuntimeError(turn["error"])
        return turn.get("text", ""), turn.get("toolCalls", ())

    async def _whole(self, messages, info):
        text, calls = self._turn(messages, info)
        parts = [ai.ToolCallPart(call["name"], json.dumps(call["input"]), call["id"]) for call in calls]
        usage = ai.RequestUsage(input_tokens=10, output_tokens=5)
        return ai.ModelResponse([ai.TextPart(text), *parts] if text else parts, usage=usage)

    async def _pieces(self, messages, info):
        text, calls = self._turn(messages, info)
        for word in re.findall(r"\s*\S+", text):
            yield word
        for place, call in enumerate(calls):
            yield {place: DeltaToolCall(call["name"], json.dumps(call["input"]), tool_call_id=call["id"])}

    @contextlib.asynccontextmanager
    async def request_stream(self, *args, **kwargs):
        async with super().request_stream(*args, **kwargs) as stream:
            stream.__class__ = type("Priced", (type(stream),), {"_usage": _PRICE})
            yield stream


# The fake model estimates the usage of a stream, and has no setting for it.
_PRICE = property(lambda self: ai.RequestUsage(input_tokens=10, output_tokens=5), lambda self, value: None)


class Agent:
    def __init__(self, plugins, turns, tools=(), serial=False, **settings):
        self.model = Scripted(turns)
        self.requests, self.history = self.model.requests, []
        tools = [tool if isinstance(tool, ai.Tool) else ai.Tool(tool, sequential=serial) for tool in tools]
        capabilities = [plugins, *settings.pop("capabilities", ())]
        self.agent = ai.Agent(self.model, tools=tools, capabilities=capabilities, **settings)

    def run(self, prompt, **settings):
        # Left to itself, run_sync makes a loop that nobody closes.
        with asyncio.Runner():
            return self._keep(self.agent.run_sync(prompt, **settings))

    async def arun(self, prompt, **settings):
        return self._keep(await self.agent.run(prompt, **settings))

    async def stream(self, prompt):
        text = ""
        async with self.agent.run_stream_events(prompt) as events:
            async for event in events:
                match event:
                    case ai.PartStartEvent(part=ai.TextPart(content=piece)):
                        text += piece
                    case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=piece)):
                        text += piece
                    case ai.AgentRunResultEvent(result=result):
                        self._keep(result)
        return text

    def _keep(self, result):
        self.messages, self.history = result.all_messages(), json.loads(result.all_messages_json())
        return result.output
