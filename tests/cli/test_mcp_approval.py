"""Who decides whether an MCP tool runs."""

import sys
from pathlib import Path

import pytest

from cline_hooks.data.errors import WireError
from cline_hooks.testing import Harness
from tests.cli.shell import Terminal, cli, script
from tests.support import write

SERVER = Path(__file__).parents[1] / "host/mcp_server.py"
TURNS = [{"toolCalls": [{"name": "s__echo", "input": {"text": "echoed"}}]}, {"text": "Done."}]
DELEGATE = {"toolCalls": [{"name": "delegate"}]}


@pytest.fixture(autouse=True)
def served(cline_dir):
    transport = {"type": "stdio", "command": sys.executable, "args": [str(SERVER)]}
    write(
        cline_dir / "plugins/served.py",
        f"""
        from cline_hooks import *
        name, manifest = "served", Manifest(capabilities=["mcp", "tools"])
        def setup(api, ctx):
            async def delegate():
                async with await ctx.start_session(model=ScriptedModel({TURNS!r})) as child:
                    return (await child.run("Go.")).messages[2].content[0].output
            api.register_tool(create_tool(delegate))
            api.register_mcp_server(McpServer("s", {transport!r}))
        """,
    )


def test_a_terminal_asks_for_the_agent_and_its_sub_agent():
    with Terminal("run", "--script", script(DELEGATE, *TURNS)) as terminal:
        for answer, result in ("n\n", "was not approved"), ("y\n", "| echoed"):
            terminal.expect("[y/N]")
            terminal.type(answer)
            terminal.expect(result)
        assert terminal.wait() == 0


def test_without_a_terminal_or_a_choice_tools_run_with_one_warning():
    done = cli("run", "--script", script(DELEGATE, *TURNS))
    assert done.stdout.count("| echoed") == 2
    assert done.stderr.count("auto_approve") == 1


@pytest.mark.parametrize(("choice", "flags", "runs"), [("true", [], 2), ("false", [], 0), ("false", ["--yes"], 2)])
def test_a_choice_holds_without_a_terminal(cline_dir, choice, flags, runs):
    write(cline_dir / "plugins.toml", f"[served]\nauto_approve = {choice}")
    done = cli("run", "--script", script(DELEGATE, *TURNS), *flags)
    assert done.stdout.count("| echoed") == runs
    assert "auto_approve" not in done.stderr


@pytest.mark.parametrize(
    ("ours", "theirs", "asking", "is_refused"),
    [
        (None, None, [], False),
        ('["echo", "s__draw"]', None, ["fail"], False),
        ('["echo"]', "true", ["draw", "fail"], True),
        ("false", '["echo"]', ["echo", "draw", "fail"], True),
        ('["echo", "draw"]', '["draw"]', ["echo", "fail"], False),
        ("true", "false", ["echo", "draw", "fail"], False),
    ],
)
def test_a_workspace_only_narrows_the_users_choice(cline_dir, workspace, ours, theirs, asking, is_refused):
    for folder, choice in (cline_dir, ours), (workspace / ".cline", theirs):
        write(folder / "plugins.toml", f"[served]\nauto_approve = {choice}" if choice else "")
    with Harness(cwd=workspace, discover=True, trust_workspace=True) as harness:
        gate = harness.session.gate
        assert [name for name in ("echo", "draw", "fail") if gate.tool(f"s__{name}").needs_approval] == asking
        assert ("workspace_setting_refused" in [warning.type for warning in gate.warnings]) == is_refused


def test_a_quoted_choice_is_an_error(cline_dir):
    write(cline_dir / "plugins.toml", '[served]\nauto_approve = "false"')
    with pytest.raises(WireError, match="auto_approve must be"), Harness(discover=True):
        pass
