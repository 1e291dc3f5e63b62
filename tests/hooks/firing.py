"""Calls hooks with no host."""

from datetime import UTC, datetime

from cline_hooks import (
    Event,
    Message,
    ModelRequest,
    PluginManager,
    RunResult,
    Snapshot,
    ToolCall,
    ToolResult,
    hookimpl,
)
from tests.support import HOOKS, plugin, tool

STEERING, OBSERVERS = HOOKS[:5], HOOKS[5:]
ECHO = tool()
CALL = ToolCall("c1", "echo", {"commands": ["ls"]})
_NOW = datetime(2025, 1, 1, tzinfo=UTC)
_BASE = {"snapshot": Snapshot(messages=[Message("user", "go")])}
_TOOL = {**_BASE, "tool": ECHO, "tool_call": CALL, "input": CALL.input}
ARGUMENTS = {
    "before_run": _BASE,
    "before_model": {**_BASE, "request": ModelRequest("", [Message("user", "go")], [ECHO], {"seed": 1})},
    "after_model": {**_BASE, "assistant_message": Message("assistant", [CALL]), "finish_reason": "tool-calls"},
    "before_tool": _TOOL,
    "after_tool": {**_TOOL, "result": ToolResult("raw"), "started_at": _NOW, "ended_at": _NOW, "duration_ms": 0.0},
    "after_run": {**_BASE, "result": RunResult()},
    "on_event": {"event": Event("run-started")},
}


async def fire(hook, *plugins, decisions=None, **arguments):
    """Call one hook of a fresh manager. Its decisions are appended to `decisions`, if that is given."""

    async def record(snapshot, decision):
        decisions.append(decision)

    async with PluginManager(plugins, on_decision=None if decisions is None else record) as manager:
        return await getattr(manager.hook, hook)(**ARGUMENTS[hook] | arguments)


def answering(name, answer, hook="before_tool", **manifest):
    """A plugin that always gives one answer."""
    return plugin(name, **{hook: lambda: answer}, **manifest)


def wrapping(name, generator, hook="before_tool", **manifest):
    """A plugin with one wrapper."""
    return plugin(name, **{hook: hookimpl(wrapper=True)(generator)}, **manifest)


def boom():
    raise ValueError("boom")
