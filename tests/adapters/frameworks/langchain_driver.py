"""A real LangChain agent on a scripted model. See `drivers.py`."""

import json
import os
import re
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from cline_hooks.adapters.langchain import Plugins

__all__ = ["Agent", "Plugins"]

os.environ["LANGSMITH_TRACING_V2"] = "false"  # Of the variables that turn tracing on, this is read first.

USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


def as_data(messages):
    return [message.model_dump(mode="json") for message in messages]


class Scripted(BaseChatModel):
    """Beyond what every driver plays, a turn may be an `AIMessage`, or a function that gives a turn."""

    turns: Any
    requests: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[it if isinstance(it, dict) else convert_to_openai_tool(it) for it in tools], **options)

    def _reply(self, messages, tools=(), **options):
        system = [message for message in messages if isinstance(message, SystemMessage)]
        rest = [message for message in messages if message not in system]
        sent = {"system": [it.content for it in system], "tools": list(tools), "messages": as_data(rest)}
        self.requests.append({**sent, "options": options})
        turn = self.turns[sum(isinstance(message, AIMessage) for message in messages)]
        turn = turn() if callable(turn) else turn
        if isinstance(turn, AIMessage):
            return turn.model_copy()
        if "error" in turn:
            raise RuntimeError(turn["error"])
        calls = [{"id": it["id"], "name": it["name"], "args": it["input"]} for it in turn.get("toolCalls", ())]
        return AIMessage(turn.get("text", ""), tool_calls=calls, usage_metadata=USAGE)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, **options))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._reply(messages, **options)
        for word in re.findall(r"\s*\S+\s*", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        calls = [
            {"id": call["id"], "name": call["name"], "args": json.dumps(call["args"]), "index": place}
            for place, call in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls, usage_metadata=USAGE))


class Agent:
    """`outer` is middleware to list before the plugins, and `settings` go to `create_agent`."""

    def __init__(self, plugins, turns, tools=(), serial=False, outer=(), **settings):
        self.requests, self.history = [], []
        model = Scripted(turns=turns, requests=self.requests)
        self.graph = create_agent(model, list(tools), middleware=[*outer, plugins], **settings)
        self.config = {"configurable": {"thread_id": "1"}, **({"max_concurrency": 1} if serial else {})}

    def run(self, prompt):
        return self._keep(self.graph.invoke({"messages": [("user", prompt)]}, self.config))

    async def arun(self, prompt):
        return self._keep(await self.graph.ainvoke({"messages": [("user", prompt)]}, self.config))

    async def stream(self, prompt):
        text, modes = "", ["messages", "values"]
        async for mode, data in self.graph.astream({"messages": [("user", prompt)]}, self.config, stream_mode=modes):
            if mode == "values":
                state = data
            elif isinstance(data[0], AIMessage):
                text += data[0].text
        self._keep(state)
        return text

    def _keep(self, state):
        self.state, self.history = state, as_data(state["messages"])
        return next((str(it.text) for it in reversed(state["messages"]) if isinstance(it, AIMessage)), "")
