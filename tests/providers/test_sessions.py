"""Whole sessions, through the real SDKs."""

import anyio
import pytest

from cline_hooks import (
    ClineCore,
    Continue,
    Manifest,
    ModelError,
    ScriptedModel,
    SessionConfig,
    Stop,
    create_tool,
    hookimpl,
)
from cline_hooks.testing.recorder import Recorder
from tests.agent.helpers import open_session

TWO_CALLS = [("a", "greet", ['{"person"', ': "Ada"}']), ("b", "greet", ['{"person": "Grace"}'])]

both_loops = pytest.mark.parametrize("anyio_backend", ["trio", "asyncio"], indirect=True)


@pytest.fixture
def greeted():
    return []


@pytest.fixture
def configure(model, greeted, tmp_path):
    @create_tool
    async def greet(person: str) -> str:
        """Greet a person."""
        greeted.append(person)
        return f"Hello, {person}!"

    return lambda **settings: SessionConfig(model=model, tools=[greet], cwd=tmp_path, **settings)


def answering_once(hook, answer):
    answers = iter([answer])

    class Plugin:
        name = "answerer"
        manifest = Manifest(capabilities=["hooks"])

        @hookimpl(specname=hook)
        def respond(self):
            return next(answers, None)

    return Plugin


@both_loops
async def test_a_tool_round_trip_with_context(server, configure, greeted):
    server.add_reply(calls=TWO_CALLS, finish="tools")
    server.add_reply(["Do", "ne."])
    plugin = answering_once("after_tool", {"append_context": "Mind your manners."})
    async with ClineCore() as host:
        session = await host.start(configure(extensions=[plugin]))
        result = await session.run("Greet them.")
    assert (result.status, result.output_text, greeted) == ("completed", "Done.", ["Ada", "Grace"])
    assert (result.usage.input_tokens, result.usage.output_tokens) == (20, 14)
    sent = str(server.requests[-1].body["messages"])
    assert sent.index("Hello, Ada!") < sent.index("Hello, Grace!") < sent.index("Mind your manners.")


@pytest.mark.parametrize("finish", [None, "length"])
async def test_a_cut_off_reply_runs_no_tool(server, configure, greeted, finish):
    server.add_reply(calls=TWO_CALLS, finish=finish)
    server.add_reply(["Done."])
    async with ClineCore() as host:
        session = await host.start(configure())
        failed = await session.run("Greet them.")
        retried = await session.run("Never mind.")
    assert (failed.status, retried.status, greeted) == ("failed", "completed", [])
    assert isinstance(failed.error, ModelError)


async def test_the_model_hears_that_its_arguments_were_not_json(server, configure, greeted):
    server.add_reply(calls=[("a", "greet", ["{person: Ada}"])], finish="tools")
    server.add_reply(["Done."])
    async with ClineCore() as host:
        session = await host.start(configure())
        result = await session.run("Greet Ada.")
    assert (result.status, greeted) == ("completed", [])
    assert "must be a JSON object" in str(server.requests[-1].body["messages"][-1])


@pytest.mark.parametrize("hook", ["after_model", "before_tool", "after_tool"])
async def test_the_server_accepts_the_next_prompt_after_a_stop(server, configure, hook):
    server.add_reply(calls=TWO_CALLS, finish="tools")
    server.add_reply(["Done."])
    async with ClineCore() as host:
        session = await host.start(configure(extensions=[answering_once(hook, Stop("Enough."))]))
        stopped = await session.run("Greet them.")
        resumed = await session.run("Never mind.")
    assert (stopped.status, stopped.stopped_by) == ("aborted", "answerer")
    assert (resumed.status, resumed.output_text) == ("completed", "Done.")


@both_loops
async def test_an_abort_in_the_middle_of_a_reply(wire, server, configure):
    server.replies.append([*wire.reply(["Once", " upon"], finish=None), server.gate])
    server.add_reply(["Done."])

    def abort_the_story(event):
        if event.text == "Once":
            session.abort()

    async with ClineCore() as host:
        session = await host.start(configure(on_event=abort_the_story))
        with anyio.fail_after(5):
            aborted = await session.run("Tell a story.")
        resumed = await session.run("Never mind.")
    assert (aborted.status, resumed.status) == ("aborted", "completed")


UNFINISHED = [([], "stop", "was empty"), ([" \n"], "stop", "was empty"), (["So"], "length", "max_tokens")]
UNFINISHED.append((["So"], "filter", "content filter"))


@pytest.mark.parametrize(("text", "finish", "problem"), UNFINISHED)
@pytest.mark.parametrize("after_tools", [False, True])
async def test_an_unfinished_last_reply_fails_the_run(server, configure, text, finish, problem, after_tools):
    if after_tools:
        server.add_reply(calls=TWO_CALLS, finish="tools")
    server.add_reply(text, finish=finish)
    server.add_reply(["Done."])
    async with ClineCore() as host:
        session = await host.start(configure())
        failed = await session.run("Greet them.")
        resumed = await session.run("Go on.")
    assert (failed.status, failed.output_text, resumed.status) == ("failed", "".join(text), "completed")
    assert isinstance(failed.error, ModelError)
    assert problem in str(failed.error)


@pytest.mark.parametrize(
    ("text", "finish", "answer"),
    [
        (["So"], "length", Continue("Go on.")),
        ([], "stop", {"message": "Nothing."}),
        (["Rude"], "stop", {"message": ""}),
    ],
)
async def test_a_plugin_can_ask_for_more_or_replace_the_text(server, configure, text, finish, answer):
    server.add_reply(text, finish=finish)
    server.add_reply(["Done."])
    async with ClineCore() as host:
        session = await host.start(configure(extensions=[answering_once("after_model", answer)]))
        assert (await session.run("Go.")).status == "completed"


async def test_a_recording_of_a_cut_off_reply_ends_as_the_run_did(server, model, tmp_path):
    async def two_runs(model, **config):
        async with open_session(model, **config) as session:
            return [(result.status, str(result.error)) for result in [await session.run("Go.") for _ in range(2)]]

    server.add_reply(["So"], finish="length")
    server.add_reply(["Done."])
    recorder = Recorder(tmp_path / "run.json")
    endings = await two_runs(model, extensions=[recorder])
    recorder.save()
    assert await two_runs(ScriptedModel(tmp_path / "run.json")) == endings
