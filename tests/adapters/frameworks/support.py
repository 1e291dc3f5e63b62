"""Turns and small plugins for the frameworks' tests."""

import asyncio

from cline_hooks import Manifest, Skip

KEY = "sk-demo-4f9a1c7e2b8d1234"
DONE = {"text": "All done now."}
ENTRIES = {
    "sync": lambda agent: agent.run("go"),
    "async": lambda agent: asyncio.run(agent.arun("go")),
    "stream": lambda agent: asyncio.run(agent.stream("go")),
}


def call(name="shell", id="c1", **input):
    return {"toolCalls": [{"id": id, "name": name, "input": input}]}


def calling(*commands, tool="shell"):
    return {"toolCalls": [{"id": f"c{n}", "name": tool, "input": {"command": it}} for n, it in enumerate(commands)]}


def hooks(name="subject", guard=False, **functions):
    return {"name": name, "manifest": Manifest(["hooks"], guard=guard), "hooks": functions}


def giving(kind, setup):
    return {"name": "giver", "manifest": Manifest([kind]), "setup": lambda api, ctx: setup(api)}


def no_push():
    def before_tool(tool, input):
        if any("git push" in command for command in tool.effects(input).commands):
            return Skip("Pushing is for people.")

    return hooks("no-push", guard=True, before_tool=before_tool)


def watcher(results):
    return hooks("watcher", after_run=lambda result: results.append(result))
