import tempfile

import anyio
import pytest

from cline_hooks import Provider, ScriptedModel, Skip
from cline_hooks.testing import AsyncHarness
from tests.cli.shell import cli, plugin_file, script
from tests.support import both_loops, calls, plugin, tool, write


def start(preset):
    return "start_subagent", {"task": f"Be {preset}.", "preset": preset}


def get(agent):
    return "get_subagent", {"agent": agent, "wait_seconds": 20}


@pytest.fixture
def squad(install, workspace, cline_dir):
    """Gives a harness with the installed package. Each of `models` becomes a user's preset of that name."""
    install("agents-squad")

    def open_harness(models, *plugins, **settings):
        for name in models:
            write(cline_dir / f"data/settings/agents/{name}.md", f"---\nmodel: team:{name}\n---\nYou are {name}.")
        team = plugin("team", ["providers"], lambda api, ctx: api.register_provider(Provider("team", "T.", models.get)))
        return AsyncHarness(team, *plugins, cwd=workspace, discover=True, strict=True, **settings)

    return open_harness


async def call(harness, name, input):
    return (await harness.call_tool(name, input)).output


@both_loops
async def test_start_read_and_message(squad):
    model = ScriptedModel([{"text": "First."}, {"text": "Second."}, {"error": "Down."}])
    async with squad({"ann": model}) as harness:
        assert await call(harness, *start("ann")) == {"agent": "ann-1"}
        assert (await call(harness, *get("ann-1")))["answer"] == "First."
        await call(harness, "message_subagent", {"agent": "ann-1", "prompt": "More."})
        with anyio.fail_after(20):
            while not harness.steered:
                await anyio.sleep(0.01)
        assert set(harness.steered) == {"Sub-agent ann-1 is done. Read its answer with get_subagent."}
        assert (await call(harness, *get("ann-1")))["answer"] == "Second."
        await call(harness, "message_subagent", {"agent": "ann-1", "prompt": "Again."})
        assert "Down." in (await call(harness, *get("ann-1")))["problem"]
        assert "There are: ann-1" in (await call(harness, *get("bob")))["error"]
    assert model.requests[1].system_prompt == "You are ann."
    assert [message.text for message in model.requests[1].messages] == ["Be ann.", "First.", "More."]


async def test_presets_come_through_three_layers_and_a_workspace_picks_no_model(squad, workspace):
    write(workspace / ".cline/agents/Scout.md", "---\nmodel: team:scout\n---\nOurs.")
    models = {"scout": ScriptedModel([]), "planner": ScriptedModel([])}
    async with squad(models) as harness:
        layers = {each["name"]: each["layer"] for each in await call(harness, "list_agent_presets", {})}
        assert layers == {"builder": "bundled", "reviewer": "bundled", "planner": "user", "scout": "workspace"}
        await call(harness, *start("scout"))
        assert (await call(harness, *get("scout-1")))["status"] != "running"
        assert models["scout"].requests == []
        assert "Choose from" in (await call(harness, *start("nobody")))["error"]
        write(workspace / ".cline/agents/bad.md", "---\nmax_iterations: many\n---\nBad.")
        assert "bad.md: max_iterations" in (await call(harness, *start("bad")))["error"]


async def test_guards_hooks_and_policies_are_inherited(squad):
    ran, seen = [], []
    tools = [tool(name, lambda input, context, name=name: ran.append(name)) for name in ("push", "off", "ask", "ok")]
    guard = plugin("guard", guard=True, before_tool=lambda tool: Skip("No.") if tool.name == "push" else None)
    watcher = plugin("watcher", before_run=lambda snapshot: seen.append(snapshot))
    policies = {"off": {"enabled": False}, "ask": {"autoApprove": False}}
    models = {"ann": ScriptedModel([calls(*((each.name, {}) for each in tools)), {"text": "Tried."}])}
    settings = {"tools": tools, "tool_policies": policies, "request_tool_approval": lambda request: False}
    async with squad(models, guard, watcher, **settings) as harness:
        assert "Tried." in (await harness.run([calls(start("ann")), calls(get("ann-1"))])).sent
    assert ran == ["ok"]
    assert [snapshot.parent_agent_id for snapshot in seen] == [None, seen[0].agent_id]


async def test_the_depth_limit_and_handoffs_across_it(squad, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    read, save = ("read_handoff", {"title": "Down"}), ("save_handoff", {"title": "up", "content": "Found it."})
    bob = ScriptedModel([calls(read, save), {"text": "Done."}])
    ann = ScriptedModel([calls(start("bob")), calls(get("bob-1")), {"text": "Done."}])
    async with squad({"ann": ann, "bob": bob}) as harness, squad({}) as stranger:
        await call(harness, "save_handoff", {"title": "down", "content": "Look here."})
        await harness.run([calls(start("ann")), calls(get("ann-1"))])
        assert await call(harness, "read_handoff", {"title": "up"}) == "Found it."
        assert "no note" in (await call(stranger, "read_handoff", {"title": "up"}))["error"]
        assert "A title is" in (await call(harness, "save_handoff", {"title": "../x", "content": ""}))["error"]
    assert "Look here." in str(bob.requests[1].messages)
    assert {each.name for each in bob.requests[0].tools} == {"save_handoff", "read_handoff"}
    assert not list(tmp_path.glob("agents-squad-*"))


@both_loops
async def test_they_are_limited_in_number_and_end_with_the_parent(squad):
    ended, busy = [], anyio.Event()

    async def hang(input, context):
        busy.set()
        await anyio.sleep_forever()

    watcher = plugin("watcher", after_run=lambda result: ended.append(result.status))
    settings = {"tools": [tool("hang", hang)], "plugin_config": {"agents-squad": {"max_running": 1}}}
    async with squad({"ann": ScriptedModel([calls(("hang", {}))])}, watcher, **settings) as harness:
        await harness.run([calls(start("ann"), start("ann"))])
        with anyio.fail_after(20):
            await busy.wait()
        assert (await call(harness, "get_subagent", {"agent": "ann-1"}))["status"] == "running"
        assert "at work" in (await call(harness, *start("ann")))["error"]
        assert "at work" in (await call(harness, "message_subagent", {"agent": "ann-1", "prompt": "Hi."}))["error"]
    assert ended == ["completed", "aborted"]


def test_the_command_line_shows_what_a_sub_agent_does(squad, workspace, cline_dir):
    write(cline_dir / "data/settings/agents/ann.md", "---\nmodel: team:ann\n---\nYou are Ann.")
    turns = [calls(("read_handoff", {"title": "x"})), {"text": "Private."}]
    write(
        workspace / "team.py",
        f"""
        from cline_hooks import *
        name, manifest = "team", Manifest(capabilities=["providers"])
        def setup(api, ctx):
            api.register_provider(Provider("team", "T.", lambda model_id: ScriptedModel({turns})))
        """,
    )
    guard = plugin_file("guard.py", "return Skip('Not yours.') if 'title' in input else None")
    parent = script(calls(start("ann")), calls(get("ann-1")), {"text": "Done."})
    done = cli("run", "Go.", "--script", parent, "--plugin", "team.py", "--plugin", guard)
    assert done.returncode == 0, done.stderr
    lines = "\n".join(line for line in (done.stdout + done.stderr).splitlines() if line.startswith("[sub-agent]"))
    assert "> read_handoff" in lines
    assert "Not yours." in lines
