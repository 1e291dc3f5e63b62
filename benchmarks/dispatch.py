"""One dispatch of `before_tool`. Every subject calls the very same hookimpls."""

import time
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import anyio
import anyio.lowlevel
import pluggy

from cline_hooks import BeforeToolResult, Manifest, PluginManager, Snapshot, Tool, ToolCall, hookimpl

from .checking import count_calls, expect
from .measuring import Case
from .peers import APLUGGY, PLUGGY
from .suite import BACKENDS, US, US_ON_ASYNCIO, Benchmark, Run
from .targets import Target, speedup

BARE = "bare loop"
PLAIN = {count: f"Dispatch, {count} plain hookimpl{'s' * (count > 1)}" for count in (1, 10, 100)}
ASYNC = "Dispatch, 10 async hookimpls"
SUSPENDING = "Dispatch, 10 async hookimpls that suspend"
APPENDING = "Dispatch, 10 hookimpls that append context"
WRAPPED = "Dispatch, 5 wrappers around 5 hookimpls"

ARGUMENTS = Snapshot(), Tool("echo", "", {}, print), ToolCall("1", "echo", {"text": "hi"})
hookspec = pluggy.HookspecMarker("cline_hooks")


class _Plugin:
    manifest = Manifest(capabilities=["hooks"])  # With its default deadline.
    before_tool: Callable[..., Any]

    def __init__(self, name: str) -> None:
        self.name = name


class _Plain(_Plugin):
    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> None:
        pass


class _Async(_Plugin):
    @hookimpl
    async def before_tool(self, tool_call: ToolCall, input: object) -> None:
        pass


class _Suspending(_Plugin):
    @hookimpl
    async def before_tool(self, tool_call: ToolCall, input: object) -> None:
        await anyio.lowlevel.checkpoint()


class _Appending(_Plugin):
    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> BeforeToolResult:
        return BeforeToolResult(append_context="Checked.")


class _Wrapper(_Plugin):
    @hookimpl(wrapper=True)
    def before_tool(self, tool_call: ToolCall, input: object) -> Generator[None, object, object]:
        return (yield)


class _Specs:
    # Not `firstresult`: pluggy would stop at the first context, and apluggy at the first coroutine.
    @hookspec
    def before_tool(self, snapshot: object, tool: object, tool_call: object, input: object) -> None: ...


# Each timer has a loop of its own, since one more call for each dispatch would be a large part of the figure.
Timer: TypeAlias = Callable[[Sequence[_Plugin], int], Awaitable[float]]


async def _time_ours(plugins: Sequence[_Plugin], calls: int) -> float:
    async with PluginManager(plugins) as manager:
        return await _time_awaited(manager.hook, calls)


async def _time_apluggy(plugins: Sequence[_Plugin], calls: int) -> float:
    import apluggy

    return await _time_awaited(_register(apluggy.PluginManager, plugins).ahook, calls)


async def _time_awaited(hook: Any, calls: int) -> float:
    snapshot, tool, call = ARGUMENTS
    input = call.input
    start = time.process_time()
    for _ in range(calls):
        await hook.before_tool(snapshot=snapshot, tool=tool, tool_call=call, input=input)
    return (time.process_time() - start) / calls


async def _time_pluggy(plugins: Sequence[_Plugin], calls: int) -> float:
    hook = _register(pluggy.PluginManager, plugins).hook
    snapshot, tool, call = ARGUMENTS
    input = call.input
    start = time.process_time()
    for _ in range(calls):
        hook.before_tool(snapshot=snapshot, tool=tool, tool_call=call, input=input)
    return (time.process_time() - start) / calls


async def _time_bare(plugins: Sequence[_Plugin], calls: int) -> float:
    hookimpls = [plugin.before_tool for plugin in plugins]
    _, _, call = ARGUMENTS
    input = call.input
    start = time.process_time()
    for _ in range(calls):
        for before_tool in hookimpls:
            if before_tool(call, input) is not None:
                break
    return (time.process_time() - start) / calls


def _register(manager_class: type[pluggy.PluginManager], plugins: Sequence[_Plugin]) -> Any:
    manager = manager_class("cline_hooks")
    manager.add_hookspecs(_Specs)
    for plugin in plugins:
        manager.register(plugin)
    return manager


def _cases(run: Run) -> Iterator[Case]:
    plain: dict[str, Timer] = {US: _time_ours, PLUGGY.name: _time_pluggy}
    awaited: dict[str, Timer] = dict.fromkeys(BACKENDS, _time_ours)
    if run.has(APLUGGY):
        awaited[APLUGGY.name] = _time_apluggy

    def compare(work: str, kinds: Sequence[type[_Plugin]], timers: dict[str, Timer], calls: int) -> Iterator[Case]:
        plugins = [kind(f"plugin-{index}") for index, kind in enumerate(kinds)]
        hookimpls = [kind.before_tool for kind in kinds]
        for subject, timer in timers.items():
            sample = partial(anyio.run, timer, plugins, backend=BACKENDS.get(subject, "asyncio"))
            expect(f"{work}, {subject}: hook calls", count_calls(hookimpls, partial(sample, 2)), 2 * len(plugins))
            yield Case(work, subject, partial(sample, run.size(calls, tiny=10)))

    for count, work in PLAIN.items():
        yield from compare(work, [_Plain] * count, plain | {BARE: _time_bare}, calls=400_000 // (count + 5))
    yield from compare(ASYNC, [_Async] * 10, awaited, calls=2_000)
    yield from compare(SUSPENDING, [_Suspending] * 10, awaited, calls=300)
    yield from compare(APPENDING, [_Appending] * 10, plain, calls=2_000)
    yield from compare(WRAPPED, [_Wrapper] * 5 + [_Plain] * 5, plain, calls=5_000)


BENCHMARK = Benchmark(
    _cases,
    [
        speedup(PLAIN[1], US, PLUGGY.name, at_least=3),
        speedup(PLAIN[10], US, PLUGGY.name, at_least=6),
        Target(f"{PLAIN[10]}: cost against a bare loop", [(PLAIN[10], US)], (PLAIN[10], BARE), "at most", 1.3),
        speedup(PLAIN[100], US, PLUGGY.name, at_least=6),
        # apluggy needs asyncio, so that is where the two are compared.
        speedup(ASYNC, US_ON_ASYNCIO, APLUGGY.name, at_least=3),
        speedup(SUSPENDING, US_ON_ASYNCIO, APLUGGY.name),
        speedup(APPENDING, US, PLUGGY.name),
        speedup(WRAPPED, US, PLUGGY.name),
    ],
)
