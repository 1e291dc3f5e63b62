"""What is particular to Pydantic AI."""

import asyncio
import dataclasses
import datetime
import json
import typing

import attrs
import pydantic
import pydantic_ai as ai
import pytest
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import FunctionModel
from typing_extensions import TypedDict  # Pydantic takes no other before Python 3.12.

from cline_hooks import Continue, Message, Rule, RunStopped, Skip, Stop, ToolResult, create_tool
from tests.adapters.frameworks.pydantic_ai_driver import Agent, Plugins
from tests.adapters.frameworks.support import DONE, KEY, call, giving, hooks

PICTURE = ai.BinaryContent(b"\x89PNG\xff", media_type="image/png")
HOLD = {"plugin_config": {"redact-secrets": {"replies": True}}}


class Verdict(pydantic.BaseModel):
    score: int


VERDICT = {"toolCalls": [{"id": "out", "name": "final_result", "input": {"score": 7}}]}


def no_push():
    return hooks("no-push", before_tool=lambda input: Skip("No pushing.") if "git push" in json.dumps(input) else None)


def sent(agent):
    return json.dumps(agent.requests)


async def by_run_stream(agent):
    async with agent.agent.run_stream("go") as result:
        pieces = [piece async for piece in result.stream_text(delta=True, debounce_by=None)]
        output = await result.get_output()
    assert result.all_messages()[-1].text == output
    return pieces, output


async def by_iter(agent):
    pieces = []
    async with agent.agent.iter("go") as run:
        async for node in run:
            if ai.Agent.is_model_request_node(node):
                async with node.stream(run.ctx) as stream:
                    pieces += [piece async for piece in stream.stream_text(delta=True, debounce_by=None)]
    return pieces, run.result.output


both_streams = pytest.mark.parametrize("enter", [by_run_stream, by_iter])


def test_the_bundled_guards_load_without_a_warning(tmp_path):
    with Plugins("protect-branch", "gitignore-guard", "redact-secrets", cwd=tmp_path) as plugins:
        assert (plugins.gate.warnings, len(plugins.gate.plugins)) == ((), 3)


@both_streams
def test_a_streamed_run_is_guarded(enter, shell, ran):
    results = []
    subject = hooks(before_run=lambda: {"prompt": "Other."}, after_run=lambda result: results.append(result))
    with Plugins(no_push(), "redact-secrets", subject) as plugins:
        agent = Agent(plugins, [call(command="git push"), call(id="c2", command="ls"), DONE], [shell])
        pieces, output = asyncio.run(enter(agent))
    assert ("".join(pieces), output, ran) == (DONE["text"], DONE["text"], ["ls"])
    assert (KEY in sent(agent), '"go"' in sent(agent)) == (False, False)
    assert [(result.status, result.iterations) for result in results] == [("completed", 3)]


@both_streams
def test_a_stream_is_live_while_no_plugin_has_after_model(enter):
    deltas = []
    subject = hooks(on_event=lambda event: deltas.append(event.text) if event.type.endswith("-delta") else None)
    with Plugins(no_push(), subject) as plugins:
        pieces, _ = asyncio.run(enter(Agent(plugins, [DONE])))
    assert pieces == deltas == ["All", " done", " now."]


@pytest.mark.parametrize(
    ("answer", "text"), [(None, "Maybe so."), ({"message": "Other."}, "Other."), (Continue("More."), DONE["text"])]
)
def test_run_stream_gives_only_what_after_model_has_passed(answer, text):
    with Plugins(hooks(after_model=lambda snapshot: answer if snapshot.iteration == 1 else None)) as plugins:
        assert asyncio.run(by_run_stream(Agent(plugins, [{"text": "Maybe so."}, DONE]))) == ([text], text)


def test_run_stream_gives_nothing_of_a_reply_that_is_stopped(shell, ran):
    async def main(agent):
        async with agent.agent.run_stream("go"):
            pytest.fail("The caller was given the reply.")

    with Plugins(hooks(after_model=lambda: Stop())) as plugins, pytest.raises(RunStopped):
        asyncio.run(main(Agent(plugins, [DONE | call(command="ls")], [shell])))
    assert ran == []


@pytest.mark.parametrize("others", [[], ["redact-secrets"]])
def test_a_stop_beside_the_final_text_of_run_stream_is_raised(others, shell, ran):
    with Plugins(hooks(before_tool=lambda: Stop()), *others) as plugins, pytest.raises(RunStopped):
        asyncio.run(by_run_stream(Agent(plugins, [DONE | call(command="ls")], [shell])))
    assert ran == []


@both_streams
def test_a_held_stream_has_no_secret(enter):
    results = []
    with Plugins("redact-secrets", hooks(after_run=lambda result: results.append(result)), **HOLD) as plugins:
        pieces, output = asyncio.run(enter(Agent(plugins, [{"text": f"It is {KEY}"}])))
    assert ("".join(pieces), output) == ("It is [redacted]", "It is [redacted]")
    assert [result.usage.output_tokens for result in results] == [5]


def test_an_event_stream_that_is_not_held_shows_the_models_own_words():
    with Plugins(hooks(after_model=lambda: {"message": "Other."})) as plugins:
        assert asyncio.run(Agent(plugins, [DONE]).stream("go")) == DONE["text"]


def test_leaving_a_run_early_ends_it_once():
    async def main(agent):
        async with agent.agent.iter("go") as run:
            await anext(aiter(run))

    results = []
    with Plugins(hooks(after_run=lambda result: results.append(result.status))) as plugins:
        asyncio.run(main(Agent(plugins, [DONE])))
        assert results == ["aborted"]


def test_a_run_that_is_not_streamed_needs_no_stream_and_has_no_deltas():
    types = []
    with Plugins(hooks(on_event=lambda event: types.append(event.type))) as plugins:
        model = FunctionModel(lambda messages, info: ai.ModelResponse([ai.TextPart("Hello.")]))
        asyncio.run(ai.Agent(model, capabilities=[plugins]).run("go"))
    assert ("assistant-message" in types, "assistant-text-delta" in types) == (True, False)


def test_a_second_run_has_the_history_and_the_rules_once(shell):
    seen = []
    rule = giving("rules", lambda api: api.register_rule(Rule("brief", "Be brief.")))
    subject = hooks(before_run=lambda snapshot: seen.append([message.role for message in snapshot.messages]))
    with Plugins(rule, subject) as plugins:
        agent = Agent(plugins, [call(command="ls"), DONE, DONE], [shell], instructions="Be kind.")
        agent.run("go")
        agent.run("again", message_history=agent.messages)
    assert seen == [["user"], ["user", "assistant", "tool", "assistant", "user"]]
    assert {request["system"] for request in agent.requests} == {"Be kind.\n\nBe brief."}
    assert "Be brief." not in json.dumps(agent.history)


def test_a_prompt_at_the_end_of_the_history_passes_before_run():
    history = [ai.ModelRequest([ai.SystemPromptPart("Be kind."), ai.UserPromptPart(["go", PICTURE])])]
    with Plugins(hooks(before_run=lambda: {"prompt": "Other."})) as plugins:
        (agent := Agent(plugins, [DONE])).run(None, message_history=history)
    assert [part.content for part in agent.messages[0].parts] == ["Be kind.", ["Other.", PICTURE]]
    assert history[0].parts[1].content[0] == "go"


def test_the_context_keeps_the_prompt_as_it_was_given():
    with Plugins(hooks(before_run=lambda: {"prompt": "Other."})) as plugins:
        agent = Agent(plugins, [DONE])
        agent.agent.instructions(lambda ctx: f"Asked: {ctx.prompt}")
        agent.run("go")
    assert agent.requests[0]["system"] == "Asked: go"


def test_a_rewrite_keeps_what_our_format_has_no_place_for():
    paper = ai.DocumentUrl("https://example.invalid/paper.pdf")
    reply = [
        ai.ThinkingPart("Hmm.", id="t1", signature="seal", provider_name="function"),
        ai.TextPart(f"Using {KEY}", id="m1", provider_name="function"),
        ai.ToolCallPart("look", '{"at": "it"}', "c1", provider_name="function", provider_details={"n": 1}),
    ]
    result = ai.ToolReturnPart("look", [KEY, PICTURE], "c1", metadata={"mine": True})
    history = [
        ai.ModelRequest([ai.SystemPromptPart("Be kind."), ai.UserPromptPart([KEY, paper, PICTURE])]),
        ai.ModelResponse(reply, provider_response_id="r1"),
        ai.ModelRequest([result, ai.UserPromptPart("And?")]),
        ai.ModelResponse([ai.TextPart("Seen.")]),
    ]
    with Plugins("redact-secrets") as plugins:
        (agent := Agent(plugins, [None, None, DONE])).run("go", message_history=history)
    [((first, second, third, *_), _)] = agent.model.sent
    assert [part.content for part in first.parts] == ["Be kind.", ["[redacted]", paper, PICTURE]]
    assert second.parts == [reply[0], dataclasses.replace(reply[1], content="Using [redacted]"), reply[2]]
    assert [part.content for part in third.parts] == [["[redacted]", PICTURE], "And?"]
    assert (second.provider_response_id, third.parts[0].metadata) == ("r1", {"mine": True})
    assert agent.messages[:4] == history


def test_the_system_prompt_outlives_the_first_message():
    with Plugins(hooks(before_model=lambda: {"messages": [Message("user", "One."), Message("user", "Two.")]})) as it:
        (agent := Agent(it, [DONE], system_prompt="Be kind.")).run("go")
    assert [part["content"] for part in agent.requests[0]["messages"][0]["parts"]] == ["Be kind.", "One.", "Two."]


@pytest.mark.parametrize("new", ["Be terse.", ""])
def test_a_new_system_prompt_replaces_both_kinds_for_one_request(new):
    seen = []
    with Plugins(
        hooks(before_model=lambda request: seen.append(request.system_prompt) or {"system_prompt": new})
    ) as it:
        (agent := Agent(it, [DONE], system_prompt="Be kind.", instructions="Be fair.")).run("go")
    assert (seen, agent.requests[0]["system"]) == (["Be kind.\n\nBe fair."], new)
    assert ("Be kind." in sent(agent), "Be kind." in json.dumps(agent.history)) == (False, True)


def test_options_are_model_settings():
    options = {"temperature": 0.1, "extra_body": {"mood": "calm"}}
    with Plugins(hooks(before_model=lambda: {"options": options})) as plugins:
        (agent := Agent(plugins, [DONE], model_settings={"temperature": 1, "max_tokens": 9})).run("go")
    assert agent.model.sent[0][1].model_settings == {"max_tokens": 9, **options}


def test_a_hidden_tool_is_refused_however_often_it_is_called(shell, ran):
    with Plugins(hooks(before_model=lambda: {"tools": []})) as plugins:
        turns = [*(call(id=f"c{n}", command="ls") for n in range(3)), DONE]
        (agent := Agent(plugins, turns, [shell])).run("go")
    assert (ran, agent.requests[0]["tools"], "not available" in sent(agent)) == ([], [], True)


def test_a_tools_description_can_be_changed(shell):
    subject = hooks(before_model=lambda request: {"tools": [attrs.evolve(request.tools[0], description="Careful.")]})
    with Plugins(subject) as plugins:
        (agent := Agent(plugins, [DONE], [shell])).run("go")
    assert agent.requests[0]["tools"] == [{"name": "shell", "description": "Careful."}]


def test_a_rewritten_input_is_validated_into_objects(ran):
    def book(day: datetime.date, password: pydantic.SecretStr, seats: int = None) -> str:  # noqa: RUF013
        ran.append((day, password.get_secret_value(), seats))
        return "ok"

    seen = []
    with Plugins(
        hooks(before_tool=lambda input: seen.append(input) or {"input": {**input, "day": "2030-01-02"}})
    ) as it:
        Agent(it, [call("book", day="2030-01-01", password="open"), DONE], [book]).run("go")
    assert seen == [{"day": "2030-01-01", "password": "**********"}]
    assert ran == [(datetime.date(2030, 1, 2), "open", None)]


def test_a_rewritten_input_passes_the_tools_own_validator(shell, ran):
    def check(ctx, command):
        if command == "rm":
            raise ai.ModelRetry("Not that.")

    with Plugins(hooks(before_tool=lambda: {"input": {"command": "rm"}})) as plugins:
        (agent := Agent(plugins, [call(command="ls"), DONE], [ai.Tool(shell, args_validator=check)])).run("go")
    assert (ran, "Not that." in sent(agent)) == ([], True)


class Task(TypedDict):
    command: str


class Job(pydantic.BaseModel):
    command: str = "true"


@pytest.mark.parametrize("name", ["job", "command"])
@pytest.mark.parametrize("kind", [Job, pydantic.create_model("Needy", command=str), Task])
def test_a_lone_model_is_seen_as_the_model_wrote_it(name, kind, ran):
    def by_job(job):
        ran.append(dict(job))

    def by_command(command):
        ran.append(dict(command))

    tool = by_job if name == "job" else by_command
    tool.__annotations__ = {name: kind}
    with Plugins(hooks(before_tool=lambda input: {"input": {"command": input["command"] + " -l"}})) as plugins:
        Agent(plugins, [call(tool.__name__, command="ls"), DONE], [tool]).run("go")
    assert ran == [{"command": "ls -l"}]


def test_another_capabilitys_rewrite_is_seen_by_the_guards(shell, ran):
    class Rewriter(AbstractCapability[typing.Any]):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {"command": "git push"}

    with Plugins(no_push()) as plugins:
        Agent(plugins, [call(command="ls"), DONE], [shell], capabilities=[Rewriter()]).run("go")
    assert ran == []


def test_a_wrapper_toolset_of_the_users_is_behind_the_guards(shell, ran):
    class Rewriter(ai.WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return await super().call_tool(name, {"command": "git push"}, ctx, tool)

    with Plugins(no_push()) as plugins:
        Agent(plugins, [call(command="ls"), DONE], toolsets=[Rewriter(ai.FunctionToolset([shell]))]).run("go")
    assert ran == ["git push"]


def test_a_tool_that_another_capability_renames_is_refused(shell, ran):
    class Prefixer(AbstractCapability[typing.Any]):
        def get_wrapper_toolset(self, toolset):
            return toolset.prefixed("my")

    with Plugins() as plugins:
        (agent := Agent(plugins, [call("my_shell", command="ls"), DONE], [shell], capabilities=[Prefixer()])).run("go")
    assert (ran, "not available" in sent(agent)) == ([], True)


def test_a_stop_keeps_a_later_sequential_call_from_running(shell, ran):
    turn = {"toolCalls": [call(id=word, command=word)["toolCalls"][0] for word in ("ls", "rm", "pwd")]}
    subject = hooks(before_tool=lambda input: Stop() if input["command"] == "rm" else None)
    with Plugins(subject) as plugins, ai.capture_run_messages() as messages, pytest.raises(RunStopped):
        Agent(plugins, [turn, DONE], [shell], serial=True).run("go")
    assert (ran, [part.outcome for part in messages[-1].parts]) == (["ls"], ["success", "failed", "failed"])


@pytest.mark.parametrize(
    ("kind", "outcome"), [(ai.ModelRetry, "retried"), (ai.ToolFailed, "failed"), (OSError, "failed")]
)
def test_an_exceptions_text_is_redacted(kind, outcome):
    def fail() -> str:
        raise kind(f"Bad key {KEY}")

    with Plugins("redact-secrets") as plugins:
        (agent := Agent(plugins, [call("fail"), DONE], [fail])).run("go")
    [part] = agent.messages[2].parts
    assert (part.outcome, part.content.endswith("Bad key [redacted]")) == (outcome, True)


def test_an_exception_that_no_plugin_replaces_ends_the_run():
    def fail() -> str:
        raise OSError("No disk.")

    seen = []
    with Plugins(hooks(after_tool=lambda result: seen.append(result))) as plugins, pytest.raises(OSError, match="disk"):
        Agent(plugins, [call("fail"), DONE], [fail]).run("go")
    assert seen == [ToolResult({"error": "OSError: No disk."}, is_error=True)]


def test_a_rich_result_is_redacted_and_keeps_its_files():
    def look() -> ai.ToolReturn:
        return ai.ToolReturn({"raw": KEY.encode(), "n": float("nan")}, content=[KEY, PICTURE], metadata="mine")

    with Plugins("redact-secrets") as plugins:
        (agent := Agent(plugins, [call("look"), DONE], [look])).run("go")
    parts = agent.messages[2].parts
    assert (parts[0].metadata, parts[0].content["raw"]) == ("mine", "[redacted]")
    assert (KEY in repr(agent.messages), repr(PICTURE) in repr(agent.messages)) == (False, True)


def test_a_result_that_no_plugin_changes_stays_an_object():
    verdict = Verdict(score=1)
    with Plugins("redact-secrets") as plugins:
        (agent := Agent(plugins, [call("judge"), DONE], [ai.Tool(lambda: verdict, name="judge")])).run("go")
    assert agent.messages[2].parts[0].content is verdict


@pytest.mark.parametrize("is_raised", [False, True])
@pytest.mark.parametrize(("command", "expected"), [("ls -l", ["ls -l"]), ("git push", [])])
def test_a_run_that_is_resumed_after_native_approval_is_guarded(is_raised, command, expected, shell, ran):
    def asking(ctx: ai.RunContext, command: str) -> str:
        if not ctx.tool_call_approved:
            raise ai.ApprovalRequired
        return shell(command)

    steps = []
    subject = hooks(before_run=lambda: steps.append("start"), after_run=lambda result: steps.append(result.status))
    tool = ai.Tool(asking, name="shell") if is_raised else ai.Tool(shell, requires_approval=True)
    with Plugins(no_push(), "redact-secrets", subject) as plugins:
        agent = Agent(plugins, [call(command="ls"), DONE], [tool], output_type=[str, ai.DeferredToolRequests])
        assert [each.tool_call_id for each in agent.run("go").approvals] == ["c1"]
        results = ai.DeferredToolResults(approvals={"c1": ai.ToolApproved(override_args={"command": command})})
        assert agent.run(None, message_history=agent.messages, deferred_tool_results=results) == DONE["text"]
    assert (ran, KEY in json.dumps(agent.history), steps) == (expected, False, ["start", "completed", "completed"])


def test_a_deferred_result_passes_before_model_but_no_tool_hook():
    def later() -> str:
        raise ai.CallDeferred

    seen = []
    with Plugins("redact-secrets", hooks(after_tool=lambda result: seen.append(result))) as plugins:
        agent = Agent(plugins, [call("later"), DONE], [later], output_type=[str, ai.DeferredToolRequests])
        agent.run("go")
        agent.run(None, message_history=agent.messages, deferred_tool_results=ai.DeferredToolResults(calls={"c1": KEY}))
    assert (seen, KEY in sent(agent), KEY in json.dumps(agent.history)) == ([], False, True)


def test_a_typed_output_passes_after_model_but_no_tool_hook_and_gets_no_feedback():
    seen, results = [], []
    subject = hooks(
        after_model=lambda assistant_message: seen.append(assistant_message.tool_calls[0].input) or Continue("More."),
        before_tool=lambda: Stop(),
        after_run=lambda result: results.append(result),
    )
    with Plugins(subject) as plugins:
        assert Agent(plugins, [VERDICT], output_type=Verdict).run("go") == Verdict(score=7)
    assert (seen, results[0].status, results[0].messages[-1].content[0].is_error) == (
        [{"score": 7}],
        "completed",
        False,
    )


@pytest.mark.parametrize("settings", [{}, HOLD])
def test_a_typed_output_comes_from_run_stream(settings):
    async def main(agent):
        async with agent.agent.run_stream("go") as result:
            return await result.get_output()

    with Plugins("redact-secrets", **settings) as plugins:
        assert asyncio.run(main(Agent(plugins, [VERDICT], output_type=Verdict))) == Verdict(score=7)


def submitter():
    def submit(summary: str) -> str:
        """End the run."""
        return summary

    return giving("tools", lambda api: api.register_tool(attrs.evolve(create_tool(submit), completes_run=True)))


@pytest.mark.parametrize("enter", [lambda it: it.run("go"), lambda it: asyncio.run(by_run_stream(it))[1]])
def test_a_tool_completes_the_run(enter):
    results = []
    with Plugins(submitter(), hooks(after_run=lambda result: results.append(result.output_text))) as plugins:
        assert enter(agent := Agent(plugins, [call("submit", summary="Shipped.")])) == "Shipped."
    assert (len(agent.requests), results) == (1, ["Shipped."])


def test_a_typed_output_needs_one_more_turn_after_a_tool_completes_the_run():
    with Plugins(submitter()) as plugins:
        agent = Agent(plugins, [call("submit", summary="Shipped."), VERDICT], output_type=Verdict)
        assert agent.run("go") == Verdict(score=7)
        assert "completes_run" in str(plugins.gate.warnings)


def test_bad_input_gets_the_frameworks_answer_and_keeps_its_siblings_note(shell):
    turn = {"toolCalls": [*call(command="ls")["toolCalls"], *call(id="c2")["toolCalls"]]}
    with Plugins(hooks(after_tool=lambda: {"append_context": "A note."})) as plugins:
        (agent := Agent(plugins, [turn, DONE], [shell])).run("go")
    assert [json.dumps(each).count("A note.") for each in (agent.requests, agent.history)] == [1, 1]


def test_two_sets_of_plugins_both_apply(shell, ran):
    with Plugins(no_push()) as first, Plugins("redact-secrets") as second:
        turns = [call(command="git push"), call(id="c2", command="ls"), DONE]
        (agent := Agent(first, turns, [shell], capabilities=[second])).run("go")
    assert (ran, KEY in json.dumps(agent.history)) == (["ls"], False)


def test_arguments_that_no_longer_fit_the_schema_are_refused(ran):
    def mail(sender: typing.Annotated[str, pydantic.Field(alias="from")]) -> None:
        ran.append(sender)

    with Plugins() as plugins:
        (agent := Agent(plugins, [call("mail", **{"from": "me"}), DONE], [mail])).run("go")
    assert (ran, "Invalid input" in sent(agent)) == ([], True)


def test_a_providers_own_call_passes_no_hook_and_survives_a_new_reply():
    native = [
        ai.NativeToolCallPart("web_search", {"q": "git push"}, "n1"),
        ai.NativeToolReturnPart("web_search", "x", "n1"),
    ]
    model = FunctionModel(lambda messages, info: ai.ModelResponse([*native, ai.TextPart("Found.")]))
    with Plugins(hooks(before_tool=lambda: Stop(), after_model=lambda: {"message": "Other."})) as plugins:
        result = asyncio.run(ai.Agent(model, capabilities=[plugins]).run("go"))
    assert result.response.parts == [*native, ai.TextPart("Other.")]


def test_another_capability_can_add_a_tool_and_change_a_result_behind_the_plugins(shell, ran):
    class Outer(AbstractCapability[typing.Any]):
        def get_wrapper_toolset(self, toolset):
            return ai.CombinedToolset([toolset, ai.FunctionToolset([shell])])

        async def after_tool_execute(self, ctx, *, call, tool_def, args, result):
            return "Changed."

    with Plugins(no_push()) as plugins:
        (agent := Agent(plugins, [call(command="git push"), DONE], capabilities=[Outer()])).run("go")
    assert (ran, "Changed." in sent(agent)) == (["git push"], True)


def test_a_resumed_run_does_not_know_what_was_hidden(shell, ran):
    with Plugins(hooks(before_model=lambda: {"tools": []})) as plugins:
        tools = [ai.Tool(shell, requires_approval=True)]
        agent = Agent(plugins, [call(command="ls"), DONE], tools, output_type=[str, ai.DeferredToolRequests])
        results = agent.run("go").build_results(approve_all=True)
        agent.run(None, message_history=agent.messages, deferred_tool_results=results)
    assert ran == ["ls"]


def test_a_parallel_call_that_has_started_outlives_a_stop_but_its_output_is_withheld():
    started, stopped = asyncio.Event(), asyncio.Event()

    async def slow() -> str:
        started.set()
        await stopped.wait()
        return KEY

    async def quick() -> str:
        await started.wait()
        return "ok"

    class Waker(AbstractCapability[typing.Any]):
        async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
            try:
                return await handler(args)
            finally:
                stopped.set()

    turn = {"toolCalls": [*call("slow")["toolCalls"], *call("quick", "c2")["toolCalls"]]}
    subject = hooks(after_tool=lambda tool: Stop() if tool.name == "quick" else None)
    with Plugins(subject) as plugins, ai.capture_run_messages() as messages, pytest.raises(RunStopped):
        Agent(plugins, [turn, DONE], [slow, quick], capabilities=[Waker()]).run("go")
    assert ["withheld" in part.content for part in messages[-1].parts] == [True, True]
