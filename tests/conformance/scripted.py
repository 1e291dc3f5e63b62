"""A case's plugins. Workers import this too, so it leaves pytest and the host out."""

import functools
import json
import re
from pathlib import Path
from types import SimpleNamespace

from cline_hooks import Manifest, hookimpl, to_wire


class CallFile:
    """A list of calls that several processes can append to."""

    def __init__(self, path):
        self.path = Path(path)

    def append(self, call):
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(call) + "\n")


class Scripted:
    """A case's plugin: each hook notes what it saw, then gives its next recorded answer."""

    def __init__(self, spec, calls, events):
        self.spec, self.calls, self.events = spec, calls, events
        self.answers = {hook: iter(queue) for hook, queue in spec["hooks"].items()}

    def as_plugin(self):
        names = [re.sub("([A-Z])", r"_\1", hook).lower() for hook in self.answers]
        wrap = _as_async if self.spec["async"] else _as_plain
        hooks = {name: hookimpl(wrap(getattr(self, name))) for name in names}
        return SimpleNamespace(name=self.spec["name"], manifest=Manifest(capabilities=["hooks"]), **hooks)

    def answer(self, hook, *seen):
        cut_short = hook == "afterRun" and seen != ("completed",)
        self.calls.append([self.spec["name"], hook, *seen, self.events[-1] if self.events and not cut_short else None])
        answer = next(self.answers[hook], None)
        if answer and "raise" in answer:
            raise RuntimeError(answer["raise"])
        return answer

    def before_run(self):
        return self.answer("beforeRun")

    def before_model(self, request):
        seen = summary(request)
        answer = self.answer("beforeModel", len(seen["messages"]), seen["tools"], seen["options"])
        if answer is None:
            return None
        answer = dict(answer)
        if text := answer.pop("addMessage", None):
            answer["messages"] = [*request.messages, {"role": "user", "content": [{"type": "text", "text": text}]}]
        if dropped := answer.pop("dropTool", None):
            answer["tools"] = [tool for tool in request.tools if tool.name != dropped]
        return answer

    def after_model(self, finish_reason):
        return self.answer("afterModel", finish_reason)

    def before_tool(self, tool_call, input):
        return self.answer("beforeTool", tool_call.tool_call_id, input, tool_call.input)

    def after_tool(self, tool_call, input, result):
        return self.answer("afterTool", tool_call.tool_call_id, input, *_outcome(to_wire(result)))

    def after_run(self, result):
        self.answer("afterRun", result.status)


def _as_plain(method):
    # A bound method cannot carry the marker.
    return functools.wraps(method)(lambda *args: method(*args))


def _as_async(method):
    @functools.wraps(method)
    async def hook(*args):
        return method(*args)

    return hook


def _outcome(result):
    """Of an error's text, only a reason that the scenario supplied counts."""
    output, failed = result["output"], result.get("isError")
    if failed and isinstance(output, dict) and isinstance(output.get("error"), str):
        reason = re.search(r"why-\d+|tool broke", output["error"])
        return ["error", reason[0] if reason else ""]
    return ["error" if failed else "ok", output]


def _part(part):
    if part["type"] == "text":
        return part["text"]
    if part["type"] == "tool-call":
        return [part["toolCallId"], part["toolName"], part["input"]]
    return [part["toolCallId"], *_outcome(part)]


def transcript(messages):
    return [[message["role"], *map(_part, message["content"])] for message in map(to_wire, messages)]


def summary(request):
    tools = [tool.name for tool in request.tools]
    return {"messages": transcript(request.messages), "tools": tools, "options": dict(request.options)}
