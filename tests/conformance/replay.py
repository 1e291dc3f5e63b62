"""Replays scenarios that were recorded on Cline's own runtime, `@cline/agents` 0.2.2.

A case's `expected` holds the hook calls (each with what it saw, then the latest event), the model requests, the
transcript and the event types. This project differs on purpose in the wording of errors, and in the transcript and
events of a run that did not complete, so those are not compared.
"""

import functools
import json
import re
from pathlib import Path

from cline_hooks import ToolPolicy, to_wire
from tests.support import plugin, run_script, tool

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


async def replay(case, **config):
    """Run `case`, and return what happened under the keys of its `expected`. `config` adds session settings."""
    calls, events = [], []

    def watch(event):
        if event.type != "hook-decision":
            events.append(event.type)

    def approve(request):
        calls.append(["approval", request.tool_name, request.input])
        return case["approve"]

    plugins = [_Scripted(spec, calls, events).as_plugin() for spec in case["plugins"]]
    policies = case.get("toolPolicies", {})
    result, model = await run_script(
        case["turns"],
        tools=_tools(calls),
        extensions=[plugin("watcher", on_event=watch), *plugins, *config.pop("extensions", ())],
        max_iterations=case.get("maxIterations", 50),
        tool_policies={name: ToolPolicy(auto_approve=policy["autoApprove"]) for name, policy in policies.items()},
        request_tool_approval=approve if "approve" in case else None,
        **config,
    )
    seen = {
        "status": result.status,
        "iterations": result.iterations,
        "calls": calls,
        "requests": [_summary(request) for request in model.requests],
        "lastEvent": events[-1],
        "outputText": result.output_text,
        "messages": _transcript(result.messages),
        "events": events,
    }
    return json.loads(json.dumps({key: seen[key] for key in case["expected"]}))


class _Scripted:
    """A case's plugin: each hook notes what it saw, then gives its next recorded answer."""

    def __init__(self, spec, calls, events):
        self.spec, self.calls, self.events = spec, calls, events
        self.answers = {hook: iter(queue) for hook, queue in spec["hooks"].items()}

    def as_plugin(self):
        names = [re.sub("([A-Z])", r"_\1", hook).lower() for hook in self.answers]
        wrap = _as_async if self.spec["async"] else _as_plain
        return plugin(self.spec["name"], **{name: wrap(getattr(self, name)) for name in names})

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
        seen = _summary(request)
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


def _tools(calls):
    def logged(name, work, **options):
        def execute(input, context):
            calls.append(["tool", name, input])
            return work(input)

        return tool(name, execute, SCHEMA, **options)

    def fail(input):
        raise RuntimeError("tool broke")

    finish = logged("finish", lambda input: "all done", completes_run=True)
    return [logged("echo", dict), logged("fail", fail), finish, logged("spare", dict)]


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


def _transcript(messages):
    return [[message["role"], *map(_part, message["content"])] for message in map(to_wire, messages)]


def _summary(request):
    tools = [tool.name for tool in request.tools]
    return {"messages": _transcript(request.messages), "tools": tools, "options": dict(request.options)}
