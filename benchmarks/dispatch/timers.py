"""Each subject's way to dispatch. A timer returns the CPU time of one call, and checks any combined answer.

Each has a loop of its own, since one more call for each dispatch would be a large part of the figure.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias

import pluggy

from cline_hooks import PluginManager, Snapshot, Tool, ToolCall, create_tool, open_gate

from ..agents import NOTE, PROMPT, TEXT, echo
from ..checking import expect
from .plugins import Outcome, Plugin, due

Timer: TypeAlias = Callable[[Sequence[Plugin], int], Awaitable[float]]

CALLS_IN_A_RUN = 20

_ARGUMENTS = Snapshot(), Tool("echo", "", {}, print), ToolCall("1", "echo", {"text": TEXT})
_hookspec = pluggy.HookspecMarker("cline_hooks")


class _Specs:
    # Not `firstresult`: pluggy would stop at the first context, and apluggy at the first coroutine.
    @_hookspec
    def before_tool(self, snapshot: object, tool: object, tool_call: object, input: object) -> None: ...


async def time_ours(plugins: Sequence[Plugin], calls: int) -> float:
    """The manager's compiled hook."""
    async with PluginManager(plugins) as manager:
        seconds, answer = await _time_awaited(manager.hook, calls)
    outcome = Outcome()
    if answer is not None:
        outcome = Outcome(answer.input["text"] if answer.input else TEXT, len(answer.contexts), bool(answer.skip))
    expect("The combined answer", outcome, due(plugins))
    return seconds


async def time_gate(plugins: Sequence[Plugin], calls: int) -> float:
    """A whole tool call. Notes pile up in a run, so the runs are short; their start and end are not timed."""
    tool = create_tool(echo)
    seconds = 0.0
    async with open_gate(*plugins, tools=[tool]) as gate:
        for done in range(0, calls, CALLS_IN_A_RUN):
            batch = [ToolCall(str(id), tool.name, {"text": TEXT}) for id in range(min(CALLS_IN_A_RUN, calls - done))]
            async with gate.run(PROMPT) as run:
                start = time.process_time()
                for call in batch:
                    result = await run.call(tool, call)
                seconds += time.process_time() - start
                notes = sum(message.text.count(NOTE) for message in await run.take_notes())
            expect("The gate's calls", (result.output, notes / len(batch), result.is_error), due(plugins))
    return seconds / calls


async def time_agent_hooks(plugins: Sequence[Plugin], calls: int) -> float:
    """Its emitter at its quickest: no hash of the context, no deadline, one record kept, and the context built once."""
    from agent_hooks import AgentContextBuilder, InterceptionEmitter

    emitter = InterceptionEmitter(identity_provider=None, timeout=None).set_max_records(1)
    for plugin in plugins:
        emitter.register(plugin)
    builder = AgentContextBuilder(agent_id="agent", framework="benchmarks", session_id="session")
    original = builder.pre_tool_call(call_id="1", name="echo", args={"text": TEXT})
    start = time.process_time()
    for _ in range(calls):
        context = original.copy()  # A rewrite refills the dict.
        record = await emitter.emit_unchecked(context)
    seconds = time.process_time() - start
    outcome = Outcome(context["target"]["text"], len(record.verdict.warnings), not record.proceeds)
    expect("agent-hooks' verdict", outcome, due(plugins))
    return seconds / calls


async def time_apluggy(plugins: Sequence[Plugin], calls: int) -> float:
    """apluggy's `ahook`, which gathers the coroutines."""
    import apluggy

    seconds, _ = await _time_awaited(_register(apluggy.PluginManager, plugins).ahook, calls)
    return seconds


async def time_pluggy(plugins: Sequence[Plugin], calls: int) -> float:
    """pluggy's hook, which lists the answers and does not combine them."""
    hook = _register(pluggy.PluginManager, plugins).hook
    snapshot, tool, call = _ARGUMENTS
    input = call.input
    start = time.process_time()
    for _ in range(calls):
        hook.before_tool(snapshot=snapshot, tool=tool, tool_call=call, input=input)
    return (time.process_time() - start) / calls


async def time_bare(plugins: Sequence[Plugin], calls: int) -> float:
    """An inlined loop over the hookimpls."""
    hookimpls = [plugin.before_tool for plugin in plugins]
    _, _, call = _ARGUMENTS
    input = call.input
    start = time.process_time()
    for _ in range(calls):
        for before_tool in hookimpls:
            if before_tool(call, input) is not None:
                break
    return (time.process_time() - start) / calls


async def _time_awaited(hook: Any, calls: int) -> tuple[float, Any]:
    snapshot, tool, call = _ARGUMENTS
    input = call.input
    start = time.process_time()
    for _ in range(calls):
        answer = await hook.before_tool(snapshot=snapshot, tool=tool, tool_call=call, input=input)
    return (time.process_time() - start) / calls, answer


def _register(manager_class: type[pluggy.PluginManager], plugins: Sequence[Plugin]) -> Any:
    manager = manager_class("cline_hooks")
    manager.add_hookspecs(_Specs)
    for plugin in reversed(plugins):  # pluggy calls the newest first.
        manager.register(plugin)
    return manager
