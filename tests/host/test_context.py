"""What a plugin learns and can do through `ctx`."""

import anyio
import attrs
import pytest

from cline_hooks import (
    ClineCore,
    ClineHooksError,
    ConfigError,
    PluginError,
    Provider,
    ScriptedModel,
    SessionConfig,
    Skip,
    ToolPolicy,
    WorkspaceInfo,
)
from tests.agent.helpers import DONE, ECHO, errors, open_session, recording
from tests.support import both_loops, calls, git, plugin, run_script, tool, virtual_clock


@pytest.fixture
def contexts():
    return []


@pytest.fixture
def keeper(contexts):
    """A plugin that puts the `ctx` of each session into `contexts`."""
    return plugin("keeper", ["tools"], lambda api, ctx: contexts.append(ctx))


async def test_ctx_has_what_the_host_and_the_session_were_given(keeper, contexts):
    settings = {"plugin_config": {"keeper": {"level": 2}, "other": {"level": 3}}, "dry_run": True}
    async with ClineCore(client="my-app", user="ada", automation=True) as host:
        session = await host.start(SessionConfig(model=ScriptedModel([]), extensions=[keeper], **settings))
    [ctx] = contexts
    assert (ctx.session.session_id, ctx.session.provider_id) == (session.session_id, "scripted")
    assert (ctx.client.name, ctx.user, ctx.telemetry) == ("my-app", "ada", None)
    assert (ctx.config, ctx.dry_run, ctx.automation, ctx.workspace_info) == ({"level": 2}, True, None, None)


@both_loops
async def test_git_facts_come_from_the_sessions_folder(keeper, contexts, tmp_path, monkeypatch):
    async def facts():
        await run_script([DONE], extensions=[keeper], cwd=folder)
        return contexts[-1].workspace_info

    folder = tmp_path.resolve() / "café"
    folder.mkdir()
    expected = WorkspaceInfo(folder, "café")
    assert await facts() == expected

    git(tmp_path, "init", "--initial-branch", "feature/é")
    assert await facts() == attrs.evolve(expected, latest_git_branch_name="feature/é")

    git(tmp_path, "commit", "--allow-empty", "-m", "First")
    git(tmp_path, "checkout", "--detach")
    git(tmp_path, "remote", "add", "a", "https://ada:token@example.com/a.git")
    git(tmp_path, "remote", "add", "b", "ssh://git:password@example.com/b.git")
    git(tmp_path, "remote", "add", "c", "git@example.com:c.git")
    commit = git(tmp_path, "rev-parse", "HEAD")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "another"))
    remotes = ("https://example.com/a.git", "ssh://git@example.com/b.git", "git@example.com:c.git")
    assert await facts() == attrs.evolve(expected, latest_git_commit_hash=commit, associated_remote_urls=remotes)

    monkeypatch.setenv("PATH", str(folder))
    assert await facts() == expected


async def test_steer_adds_a_message_before_the_next_request(keeper, contexts):
    def on_event(event):
        if event.type in ("tool-started", "run-finished"):
            contexts[0].steer(event.type)

    model = ScriptedModel([ECHO, DONE, DONE])
    async with open_session(model, tools=[tool()], extensions=[keeper], on_event=on_event) as session:
        await session.run("go")
        await session.run("again")
    tails = [[message.text or message.role for message in request.messages[-2:]] for request in model.requests]
    assert tails == [["go"], ["tool", "tool-started"], ["again", "run-finished"]]
    with pytest.raises(ConfigError, match="not blank"):
        contexts[0].steer(" ")


async def test_steering_at_every_message_does_not_hold_up_the_request(keeper, contexts):
    def on_event(event):
        if event.type == "message-added" and len(event.snapshot.messages) < 50:
            contexts[0].steer("More.")

    _, model = await run_script([DONE], extensions=[keeper], on_event=on_event)
    assert [message.text for message in model.requests[0].messages] == ["go", "More."]


@both_loops
async def test_a_sub_agent_inherits_plugins_and_policies(keeper, contexts):
    async def delegate(input, context):
        model = ScriptedModel([calls(("echo", {"bad": True}), ("gated", {}), ("echo", {})), DONE])
        async with await contexts[0].start_session(model=model, system_prompt="Help.") as helper:
            inner.extend([await helper.run("Do it."), model.requests[0]])

    ran, inner, events = [], [], []
    await run_script(
        [calls(("delegate", {})), DONE],
        tools=[recording(ran), recording(ran, "gated"), tool("delegate", delegate)],
        extensions=[keeper, plugin("guard", guard=True, before_tool=lambda input: Skip("No.") if input else None)],
        tool_policies={"gated": ToolPolicy(auto_approve=False)},
        initial_messages=[{"role": "user", "content": "Private."}],
        on_event=events.append,
    )
    result, request = inner
    assert errors(result) == ["No.", 'Tool "gated" needs approval, and there is nobody to ask.', None]
    assert (ran, request.system_prompt, len(request.messages)) == ([{}], "Help.", 1)
    assert {event.snapshot.parent_agent_id for event in events} == {None, events[0].snapshot.agent_id}


@both_loops
async def test_aborting_the_parent_ends_the_sub_agent_that_it_waits_for(keeper, contexts):
    async def delegate(input, context):
        helper = await contexts[0].start_session(model=ScriptedModel([ECHO]))
        await helper.run("Do it.")

    async def hang(input, context):
        session.abort()
        await anyio.sleep_forever()

    seen = []
    reporter = plugin("reporter", after_run=lambda snapshot: seen.append((snapshot.session_id, snapshot.status)))
    tools = [tool("delegate", delegate), tool(execute=hang)]
    async with open_session([calls(("delegate", {}))], tools=tools, extensions=[keeper, reporter]) as session:
        await session.run("go")
    assert seen == [(ctx.session.session_id, "aborted") for ctx in reversed(contexts)]


async def test_sub_agents_are_bounded_and_end_with_their_parent(keeper, contexts):
    async with open_session([], extensions=[keeper]) as session:
        with pytest.raises(ConfigError, match='cannot set "extensions"'):
            await contexts[0].start_session(extensions=[])
        for _ in range(4):
            deepest = await contexts[-1].start_session()
        with pytest.raises(ClineHooksError, match="at most 4 deep"):
            await contexts[-1].start_session()
        await session.close()
        with pytest.raises(ClineHooksError, match="is closed"):
            await deepest.run("go")
        with pytest.raises(ClineHooksError, match="has closed"):
            await contexts[0].start_session()


async def test_a_sub_agent_cannot_start_during_setup():
    with pytest.raises(PluginError, match="cannot run during setup"):
        await run_script([], extensions=[plugin("eager", ["tools"], lambda api, ctx: ctx.start_session())])


def provider(create_model):
    return plugin("p", ["providers"], lambda api, ctx: api.register_provider(Provider("mine", "Mine.", create_model)))


@virtual_clock
@pytest.mark.parametrize("close", [lambda: None, lambda: 1 / 0, anyio.sleep_forever], ids=["plain", "raises", "hangs"])
async def test_a_plugins_provider_makes_the_model_and_the_session_closes_it(close):
    async def create_model(model_id):
        model = ScriptedModel([{"text": model_id}])
        model.aclose = lambda: closed.append(model_id) or close()
        return model

    closed = []
    async with open_session("mine:big:7b", extensions=[provider(create_model)]) as session:
        assert (await session.run("go")).output_text == "big:7b"
    assert closed == ["big:7b"]


@pytest.mark.parametrize(
    ("create_model", "settings", "problem"),
    [
        (lambda model_id: 1 / 0, {}, 'could not create "x": ZeroDivisionError'),
        (lambda model_id: None, {}, "must return an object with a stream"),
        (lambda model_id: ScriptedModel([]), {"base_url": "http://unused.invalid"}, "has no effect"),
    ],
)
async def test_a_provider_that_cannot_serve_stops_the_start(create_model, settings, problem):
    with pytest.raises(ConfigError, match=problem):
        async with open_session("mine:x", extensions=[provider(create_model)], **settings):
            pass


@pytest.mark.parametrize(("parents", "own"), [(True, False), (False, True), (False, None)])
async def test_a_sub_agent_has_no_tools_if_it_or_its_parent_is_denied_them(keeper, contexts, parents, own):
    ran, model = [], ScriptedModel([ECHO, DONE])
    async with open_session([], tools=[recording(ran)], extensions=[keeper], enable_tools=parents):
        helper = await contexts[0].start_session(model=model, **({} if own is None else {"enable_tools": own}))
        result = await helper.run("go")
    assert (ran, model.requests[0].tools, errors(result)) == ([], (), ['Tool "echo" is disabled by policy.'])
