"""Times one dispatch to ten plain no-op hookimpls, beside a stock pluggy call in the same run."""

import statistics
import time

import pluggy
import trio

from cline_hooks import Manifest, PluginManager, Snapshot, Tool, ToolCall, hookimpl

PLUGINS, CALLS, REPEATS = 10, 20_000, 15


class Plugin:
    """Does nothing."""

    manifest = Manifest(capabilities=["hooks"])

    def __init__(self, name: str) -> None:
        self.name = name

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> None:
        pass


class Specs:
    """The same hook, for stock pluggy."""

    @pluggy.HookspecMarker("cline_hooks")(firstresult=True)
    def before_tool(self, snapshot: object, tool: object, tool_call: object, input: object) -> None: ...


async def main() -> None:
    """Print the median CPU time of each, and their ratio."""
    plugins = [Plugin(f"p{index}") for index in range(PLUGINS)]
    stock = pluggy.PluginManager("cline_hooks")
    stock.add_hookspecs(Specs)
    for plugin in plugins:
        stock.register(plugin)
    snapshot, tool, call = Snapshot(), Tool("t", "", {}, print), ToolCall("1", "t", {"text": "hi"})

    ours, theirs = [], []
    async with PluginManager(plugins) as manager:
        for _ in range(REPEATS):
            start = time.process_time()
            for _ in range(CALLS):
                await manager.hook.before_tool(snapshot=snapshot, tool=tool, tool_call=call, input=call.input)
            middle = time.process_time()
            for _ in range(CALLS):
                stock.hook.before_tool(snapshot=snapshot, tool=tool, tool_call=call, input=call.input)
            ours.append((middle - start) / CALLS * 1e6)
            theirs.append((time.process_time() - middle) / CALLS * 1e6)
    a, b = statistics.median(ours), statistics.median(theirs)
    print(f"cline_hooks {a:.2f} us, pluggy {b:.2f} us: {b / a:.1f}x as fast")


if __name__ == "__main__":
    trio.run(main)
