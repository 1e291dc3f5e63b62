"""One `before_tool` round trip to a sandboxed plugin, beside a bare JSON echo over the same kind of pipes.

Two processes share the work, so these figures are wall time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anyio
import attrs

from cline_hooks import Message
from cline_hooks.testing import AsyncHarness

from .checking import expect
from .measuring import Case
from .suite import US, Benchmark, Run
from .targets import Target, growth

ECHO = "bare JSON echo"
WORK = {history: f"Sandbox round trip, {history:,} messages" for history in (10, 1_000)}

_INPUT = {"text": "hi"}
_ECHO = "import json, sys\nfor line in sys.stdin: print(json.dumps(json.loads(line)), flush=True)"
_PLUGIN = """
from cline_hooks import Command, Manifest, hookimpl

name, manifest, calls = "counter", Manifest(capabilities=["hooks", "commands"]), []

def setup(api, ctx):
    api.register_command(Command("count", "", lambda text: f"{len(calls)} {calls[-1]}"))

@hookimpl
def before_tool(snapshot, tool_call, input):
    calls.append(len(snapshot.messages))
"""


async def _time_sandbox(plugin: Path, history: int, calls: int) -> float:
    async with AsyncHarness(plugin, sandbox=True) as harness:
        messages = [Message("user", f"Message {index}.") for index in range(history)]
        arguments = harness.arguments("before_tool", input=_INPUT, messages=messages)
        before_tool = harness.session.gate.manager.hook.before_tool
        await before_tool(**arguments)  # The history crosses once.
        # In a run, each turn has a new snapshot, which has to cross although its messages do not.
        snapshots = [attrs.evolve(arguments["snapshot"], iteration=index) for index in range(calls)]
        start = time.perf_counter()
        for snapshot in snapshots:
            arguments["snapshot"] = snapshot
            await before_tool(**arguments)
        seconds = time.perf_counter() - start
        expect("Sandboxed calls and messages", (await harness.run_command("count")).reply, f"{calls + 1} {history}")
    return seconds / calls


async def _time_echo(calls: int) -> float:
    message = {"toolCallId": "call_1", "toolName": "some_tool", "input": _INPUT}
    with subprocess.Popen([sys.executable, "-c", _ECHO], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        to_child, from_child = child.stdin.fileno(), child.stdout.fileno()

        async def round_trip() -> object:
            os.write(to_child, f"{json.dumps(message)}\n".encode())
            line = b""
            while not line.endswith(b"\n"):
                await anyio.wait_readable(from_child)
                line += os.read(from_child, 1 << 16)
            return json.loads(line)

        expect("The echo", await round_trip(), message)
        start = time.perf_counter()
        for _ in range(calls):
            await round_trip()
        return (time.perf_counter() - start) / calls


def _cases(run: Run) -> Iterator[Case]:
    plugin = Path(run.enter_context(tempfile.TemporaryDirectory()), "counter.py")
    plugin.write_text(_PLUGIN, encoding="utf-8")
    calls = run.size(1_000, tiny=5)
    for history, work in WORK.items():
        yield Case(work, US, partial(anyio.run, _time_sandbox, plugin, history, calls, backend="trio"))
    yield Case(WORK[10], ECHO, partial(anyio.run, _time_echo, calls, backend="trio"))


BENCHMARK = Benchmark(
    _cases,
    [
        Target(f"{WORK[10]}: cost against a {ECHO}", [(WORK[10], US)], (WORK[10], ECHO), "at most", 3),
        growth(WORK[1_000], WORK[10], US, at_most=1.3),
    ],
)
