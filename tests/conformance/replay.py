"""Replays scenarios that were recorded on Cline's own runtime, `@cline/agents` 0.2.2.

A case's `expected` holds the hook calls (each with what it saw, then the latest event), the model requests, the
transcript and the event types. This project differs on purpose in the wording of errors, and in the transcript and
events of a run that did not complete, so those are not compared.
"""

import json
from pathlib import Path

from cline_hooks import ToolPolicy
from tests.conformance.scripted import CallFile, Scripted, summary, transcript
from tests.support import plugin, run_script, tool

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


async def replay(case, calls_file=None, **config):
    """Run `case`, and return what happened under the keys of its `expected`. `config` adds session settings."""
    calls, events = [] if calls_file is None else CallFile(calls_file), []

    def watch(event):
        if event.type != "hook-decision":
            events.append(event.type)

    def approve(request):
        calls.append(["approval", request.tool_name, request.input])
        return case["approve"]

    plugins = [Scripted(spec, calls, events).as_plugin() for spec in case["plugins"]]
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
        "calls": calls if calls_file is None else list(map(json.loads, calls_file.read_bytes().splitlines())),
        "requests": [summary(request) for request in model.requests],
        "lastEvent": events[-1],
        "outputText": result.output_text,
        "messages": transcript(result.messages),
        "events": events,
    }
    return json.loads(json.dumps({key: seen[key] for key in case["expected"]}))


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
