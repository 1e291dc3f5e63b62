"""What mypy makes of a user's code. Each line that it must refuse says `# wrong`."""

import re
import subprocess
import sys

from tests.support import write
from tests.test_docs import ROOT

PROGRAM = """
    from typing import assert_type
    from cline_hooks import *
    from cline_hooks import Manifests  # wrong

    Manifest(capabilities=["hooks", "messageBuilders"], guard=True)
    Manifest(capabilities=["hook"])  # wrong
    Manifest(capabilities="hooks")  # wrong

    async def work(seconds: float) -> None: ...

    async def setup(api: PluginApi, ctx: PluginContext) -> None:
        ctx.start_task(work, 1.0)
        ctx.start_task(work, "soon")  # wrong
        ctx.telemetry.capture("seen")  # wrong
        if ctx.telemetry and ctx.automation:
            ctx.telemetry.record_counter("calls")
            ctx.telemetry.count("calls")  # wrong
            ctx.automation.ingest_event(event_type="a.b")
        assert_type(await ctx.start_session(max_iterations=3), Session)
        await ctx.start_session(tool_policies={})  # wrong

    async def host(manager: PluginManager, tool: Tool, call: ToolCall) -> None:
        PluginContext(automation=Automation(), telemetry=OpenTelemetryService())
        answer = await manager.hook.before_tool(snapshot=Snapshot(), tool=tool, tool_call=call, input={})
        assert_type(answer, BeforeToolResult | None)
        await manager.hook.before_tool(snapshot=Snapshot(), tool=tool, tool_call=call, inptu={})  # wrong
        await manager.hook.before_run("go")  # wrong
        assert_type(manager.plugins[0], PluginInfo)
        assert_type(manager.contributions, Contributions)
        open_gate("a.py", discovr=True)  # wrong
        async with open_gate("a.py", cwd=".", approve=lambda request: True) as gate, gate.run("go") as run:
            assert_type(await run.call(tool, call), ToolResult)
            assert_type(gate.failures, tuple[PluginFailure, ...])
            assert_type(gate.warnings, tuple[PluginWarning, ...])
"""


def test_mypy_refuses_exactly_the_mistakes(tmp_path):
    program = write(tmp_path / "program.py", PROGRAM)
    command = [sys.executable, "-m", "mypy", "--config-file=", "--strict", "--cache-dir=.mypy_cache", program]
    command += ["--follow-imports=silent"]  # As for a user, who is shown no error from an installed package.
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(program.read_text().splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r":(\d+): error", report))) == wrong, report
