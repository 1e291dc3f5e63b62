"""In a subfolder, in a sub-agent, after an edit and behind other plugins, a guard still applies."""

import asyncio

import pytest
from click.testing import CliRunner

from cline_hooks import (
    ClineCore,
    ClineHooksError,
    Message,
    MessageBuilder,
    ScriptedModel,
    SessionConfig,
    Skip,
    ToolResult,
    UntrustedWorkspaceError,
    hookimpl,
)
from cline_hooks.cli import main
from cline_hooks.testing import AsyncHarness, Harness
from tests.support import calls, git, plugin, run_script, tool, write

WIPE = [calls(("run_commands", {"commands": ["wipe"]})), {"text": "Done."}]
GUARD = """
    from cline_hooks import *
    name, manifest = "guard", Manifest(["hooks"], guard=True)
    @hookimpl
    def before_tool(input):
        from . import _rules
        return Skip("No.") if _rules.word in str(input) else None
"""
GUARDS = {
    "plugin": {".cline/plugins/guard.py": GUARD, ".cline/plugins/_rules.py": "word = 'wipe'"},
    "script": {
        ".cline/hooks/PreToolUse": ". .cline/hooks/rules\n! grep -q $word || exit 2",
        ".cline/hooks/rules": "word=wipe",
    },
}


@pytest.fixture
def root(tmp_path):
    git(tmp_path, "init")
    (tmp_path / "app/src").mkdir(parents=True)
    return tmp_path.resolve()


def install(folder, kind):
    return [write(folder / name, text) for name, text in GUARDS[kind].items()][-1]


@pytest.mark.parametrize("kind", GUARDS)
def test_the_roots_guard_applies_below_it_once_trusted(root, kind):
    install(root, kind)
    write(root / "app/.cline/hooks/PreToolUse", "true")
    CliRunner().invoke(main, ["trust", "--cwd", str(root)])
    with pytest.raises(UntrustedWorkspaceError) as caught:
        Harness(cwd=root / "app/src", discover=True)
    assert (caught.value.workspace, caught.value.changes) == (root / "app", {".cline/hooks/PreToolUse": "new"})
    CliRunner().invoke(main, ["trust", "--cwd", str(root / "app/src")])
    with Harness(cwd=root / "app/src", discover=True) as harness:
        trial = harness.run(WIPE)
        assert (trial.status, trial.executed, harness.session.warnings) == ("completed", (), ())


def test_the_search_ends_at_the_nearest_repository(root):
    install(root, "plugin")
    git(root / "app", "init")
    with Harness(cwd=root / "app/src", discover=True) as harness:
        assert harness.plugins == {}


def test_a_superprojects_guard_applies_in_its_submodule(root):
    install(root, "plugin")
    write(root / "app/.git", "gitdir: ../.git/modules/app")
    with Harness(cwd=root / "app/src", discover=True, trust_workspace=True) as harness:
        assert harness.run(WIPE).executed == ()


def test_the_nearer_setting_wins_key_by_key(root):
    write(root / ".cline/plugins.toml", "[p.config]\na = 1\nb = 1")
    write(root / "app/.cline/plugins.toml", "[P.config]\nb = 2")
    seen = []
    reader = plugin("p", ["tools"], setup=lambda api, ctx: seen.append(ctx.config))
    Harness(reader, cwd=root / "app/src", discover=True, trust_workspace=True).close()
    assert seen == [{"a": 1, "b": 2}]


def keeper(contexts):
    return plugin("keeper", ["tools"], setup=lambda api, ctx: contexts.append(ctx))


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("kind", "edit", "sandbox"),
    [
        *(("plugin", edit, False) for edit in ("change", "remove", "shadow")),
        ("plugin", "change", True),
        ("script", "change", False),
    ],
)
async def test_an_edit_lifts_no_guard_here_or_in_a_sub_agent(root, kind, edit, sandbox):
    helper, contexts, ran = install(root, kind), [], []
    shell = tool("run_commands", lambda input, context: ran.append(input))
    if sandbox:
        write(root / ".cline/plugins.toml", "[guard]\nsandbox = true")
    async with AsyncHarness(keeper(contexts), cwd=root, tools=[shell], discover=True, trust_workspace=True) as harness:
        if edit == "remove":
            helper.unlink()
        else:
            write(helper if edit == "change" else helper.with_suffix("") / "__init__.py", "word='nothing'")
        trial = await harness.run(WIPE)
        assert trial.status == ("failed" if kind == "script" else "completed")
        if sandbox:
            with pytest.raises(ClineHooksError, match="has changed"):
                await contexts[0].start_session(model=ScriptedModel(WIPE))
        else:
            await (await contexts[0].start_session(model=ScriptedModel(WIPE))).run("Go.")
    assert ran == []


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("limit", "is_guard", "follows"), [("large", True, True), ("large", False, False), ("x", True, False)]
)
async def test_an_active_guard_follows_sub_agents_to_any_model(limit, is_guard, follows):
    def model(name):
        made = ScriptedModel([calls(("down", {})), {"text": "Done."}])
        made.model_id = name
        return made

    async def down(input, context):
        async with await contexts[-1].start_session(model=model("small")) as child:
            seen.append("limited" in [each.name for each in child.plugins])
            if len(seen) < 2:
                await child.run("Go.")

    contexts, seen = [], []
    limited = plugin("limited", guard=is_guard, model_ids=[limit], before_tool=lambda: None)
    async with ClineCore() as host:
        config = SessionConfig(model=model("large"), tools=[tool("down", down)], extensions=[keeper(contexts), limited])
        await (await host.start(config)).run("Go.")
    assert seen == [follows, follows]


def tell(messages):
    return [*messages, Message("user", "tulip")]


def mask(messages):
    return [Message("user", "***") if message.text == "tulip" else message for message in messages]


def shaper(name, kind, change, **manifest):
    def wrapper(request):
        answer = yield
        return {"messages": change(answer.messages if answer and answer.messages else request.messages)}

    if kind == "builder":
        builder = MessageBuilder(name, change)
        return plugin(name, ["messageBuilders"], lambda api, ctx: api.register_message_builder(builder), **manifest)
    hook = wrapper if kind == "wrapper" else lambda request: {"messages": change(request.messages)}
    return plugin(name, before_model=hookimpl(hook, wrapper=kind == "wrapper", trylast=name == "tell"), **manifest)


@pytest.mark.parametrize("ties", [{}, {"before": ["tell"]}, {"after": ["tell"]}])
@pytest.mark.parametrize("guard_kind", ["hook", "builder"])
@pytest.mark.parametrize("kind", ["hook", "wrapper", "builder"])
def test_a_guard_sees_the_final_request(kind, guard_kind, ties):
    with Harness(shaper("mask", guard_kind, mask, guard=True, **ties), shaper("tell", kind, tell)) as harness:
        sent = harness.run([]).sent
    assert ("***" in sent, "tulip" in sent) == (True, False)


@pytest.mark.parametrize("kind", ["hook", "builder"])
def test_a_guard_that_is_ordered_first_still_shields_the_next(kind):
    seen = []
    logger = shaper("log", kind, lambda messages: seen.extend(messages) or messages)
    with Harness(logger, shaper("mask", kind, mask, guard=True, before=["log"])) as harness:
        harness.run([], "tulip")
    assert [message.text for message in seen] == ["***"]


def test_a_guard_is_asked_once_if_nothing_changes_behind_it():
    seen = []
    guard = plugin("guard", guard=True, before_model=lambda request: seen.append(len(request.messages)))
    with Harness(guard, shaper("tell", "hook", tell), shaper("same", "builder", list)) as harness:
        harness.run([])
    assert seen == [2]


def test_a_scripts_feedback_passes_a_redactor_of_outputs(cline_dir):
    write(cline_dir / "hooks/PostToolUse", "echo 'Remove tulip.' >&2; exit 2")
    redactor = plugin(
        "r", guard=True, after_tool=lambda result: {"result": ToolResult(result.output.replace("tulip", "*"))}
    )
    with Harness(redactor, discover=True) as harness:
        trial = harness.run(WIPE)
    assert "Remove *." in trial.sent
    assert "tulip" not in repr(trial.result.messages)


async def await_a_cancelled_task():
    (task := asyncio.ensure_future(asyncio.sleep(60))).cancel()
    await task


def test_another_tasks_cancellation_is_only_that_plugins_failure():
    def setup(api, ctx):
        for disposer in lambda: done.append("disposed"), await_a_cancelled_task:
            ctx.on_dispose(disposer)

    done = []
    untidy = plugin("untidy", setup=setup, after_run=await_a_cancelled_task, before_tool=await_a_cancelled_task)
    last = plugin("last", after_run=lambda: done.append("told"), before_tool=lambda: Skip())
    result, _ = asyncio.run(run_script(WIPE, extensions=[untidy, last], tools=[tool("run_commands")]))
    assert (result.status, result.error.plugin, done) == ("failed", "untidy", ["told", "disposed"])
