"""Prompts, replies, feedback and results from plugins, and observe mode. None of them gets past a guard."""

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import (
    ConfigError,
    Continue,
    ImagePart,
    Message,
    MessageBuilder,
    Rule,
    ScriptedModel,
    Skip,
    Stop,
    TextPart,
    ToolCall,
    ToolResult,
    hookimpl,
)
from cline_hooks.testing import Harness, OrderError, check_order, strategies
from tests.support import calls, plugin, run_script, tool, write

STEERING = ["before_run", "before_model", "after_model", "before_tool", "after_tool"]
LOOK, DONE = calls(("echo", {"text": "a"})), {"text": "Done."}
CACHED = {"result": ToolResult("cached")}


def answering(hook, answer, name="p", **terms):
    return plugin(name, **{hook: lambda: answer}, **terms)


def play(*plugins, script=(LOOK,), prompt="Go.", **settings):
    with Harness(*plugins, **settings) as harness:
        return harness.run(script, prompt)


def output_of(trial):
    return trial.result.messages[2].content[0].output


def test_a_new_prompt_keeps_its_images():
    image = ImagePart("aW1hZ2U=", "image/png")
    trial = play(answering("before_run", {"prompt": "New."}), prompt=Message("user", [TextPart("Old."), image]))
    assert trial.result.messages[0].content == (TextPart("New."), image)


def test_a_new_replys_calls_pass_the_gate():
    new = Message("assistant", [ToolCall("", "echo", {"text": word}) for word in ("rm", "ls")])
    swapper = plugin("p", after_model=lambda snapshot: {"message": new} if snapshot.iteration == 1 else None)
    guard = plugin("g", guard=True, before_tool=lambda input: Skip() if input["text"] == "rm" else None)
    trial = play(swapper, guard, script=[DONE, DONE], tools=[tool()])
    assert [call.input["text"] for call in trial.executed] == ["ls"]


@pytest.mark.parametrize(("hook", "request_number", "stays"), [("before_model", 0, False), ("after_model", 1, True)])
def test_context_from_the_model_hooks(hook, request_number, stays):
    trial = play(answering(hook, {"appendContext": "Mind."}))
    assert "Mind." in trial.requests[request_number].messages[-1].text
    assert ("Mind." in trial.result.messages[-1].text) == stays


@pytest.mark.parametrize("most", [0, 2])
def test_a_plugin_that_is_never_content_fails_the_run(most):
    trial = play(answering("after_model", Continue("More.")), script=[LOOK, *[DONE] * 9], max_continues=most)
    assert (trial.status, trial.result.error.plugin, len(trial.requests)) == ("failed", "p", 2 + most)
    assert [message.text for message in trial.result.messages[3:]] == ["Done.", "More."] * most + ["Done."]


@pytest.mark.parametrize(
    ("hook", "answer"),
    [
        ("before_run", {"prompt": " "}),
        ("after_model", Continue("")),
        ("after_model", {"message": Message("user", "a")}),
        ("before_tool", Continue("a")),
    ],
)
def test_an_answer_that_cannot_be_used_fails(hook, answer):
    assert play(answering(hook, answer)).result.error.plugin == "p"


@pytest.mark.parametrize(
    ("other", "settings", "output"),
    [
        (None, {}, "cached"),
        (None, {"tool_policies": {"echo": {"enabled": False}}}, "disabled"),
        (Skip("No."), {}, "No."),
        ({"policy": {"auto_approve": False}}, {}, "not approved"),
        ({"input": {"text": "b"}}, {}, "not approved"),
    ],
)
def test_a_result_spares_only_the_tool_and_the_hosts_approval(other, settings, output):
    seen = []
    plugins = (
        answering("before_tool", CACHED),
        answering("before_tool", other, "q"),
        plugin("r", after_tool=lambda result: seen.append(result)),
    )
    trial = play(*plugins, tools=[tool(needs_approval=True)], request_tool_approval=lambda request: False, **settings)
    assert (trial.executed, output in str(seen[0].output)) == ((), True)


@pytest.mark.parametrize(("answer", "runs"), [({"approved": True}, 1), ({"approved": "yes"}, 0), ({"reason": "x"}, 0)])
def test_only_true_approves(answer, runs):
    assert len(play(tools=[tool(needs_approval=True)], request_tool_approval=lambda request: answer).executed) == runs


@st.composite
def meddlers(draw, hooks=STEERING):
    """Plugins that give any valid answer, plainly or as wrappers."""

    def make(number, hook, answer, wraps):
        def wrapper():
            yield
            return answer

        return plugin(f"m{number}", **{hook: hookimpl(wrapper, wrapper=True) if wraps else lambda: answer})

    chosen = draw(st.lists(st.sampled_from(hooks), min_size=1, max_size=3))
    return [make(n, hook, draw(strategies.answers(hook)), draw(st.booleans())) for n, hook in enumerate(chosen)]


@given(meddlers(), st.integers(0, 3))
def test_a_guard_has_seen_all_that_leaves(others, place):
    seen = []
    guard = plugin(
        "guard",
        guard=True,
        before_run=lambda snapshot: seen.append(snapshot.messages[-1]),
        before_model=lambda request: seen.append(request),
        after_model=lambda assistant_message: seen.append(assistant_message.text),
        before_tool=lambda input: seen.append(input),
    )
    trial = play(*others[:place], guard, *others[place:], script=[LOOK, *[DONE] * 5], max_iterations=5)
    replies = [message.text for message in trial.result.messages if message.role == "assistant"]
    left = [*trial.result.messages[:1], *trial.requests, *replies, *(call.input for call in trial.executed)]
    assert [each for each in left if each not in seen] == []


@given(meddlers())
def test_observed_plugins_change_nothing(plugins):
    trial, plain = play(*plugins, observe=[each.name for each in plugins]), play()
    assert (trial.requests, trial.result.messages, trial.executed) == (
        plain.requests,
        plain.result.messages,
        plain.executed,
    )
    assert not any(decision.enforced for decision in trial.result.decisions)


def test_nor_do_their_failures_rules_builders_and_steering(tmp_path):
    def setup(api, ctx):
        api.register_rule(Rule("r", "Be brief."))
        api.register_message_builder(MessageBuilder("b", lambda messages: []))
        ctx.steer("Left.")

    busy = plugin(
        "busy", ["hooks", "rules", "messageBuilders"], setup, guard=True, hold_stream=True, before_tool=lambda: 1 / 0
    )
    broken = write(tmp_path / "broken.py", "guard=True; 1 / 0")
    trial = play(busy, broken, script=[{"text": ["a", "b"], **LOOK}], observe=["busy", "broken"])
    assert trial.requests == play(script=[{"text": ["a", "b"], **LOOK}]).requests
    assert {(d.verdict, d.changed) for d in trial.result.decisions} == {
        ("continue", ("system_prompt",)),
        ("continue", ("messages",)),
        ("error", ()),
    }
    assert [event.text for event in trial.events if event.text] == ["a", "b", "Done."]


@pytest.mark.parametrize(("whose", "status"), [("user", "completed"), ("workspace", "aborted")])
def test_only_the_user_can_have_a_guard_observed(cline_dir, tmp_path, whose, status):
    write((cline_dir if whose == "user" else tmp_path / ".cline") / "plugins.toml", "[p]\nobserve = true")
    guard = answering("before_run", Stop(), guard=True)
    assert play(guard, cwd=tmp_path, discover=True, trust_workspace=True).status == status


def test_a_misspelt_name_to_observe_is_refused():
    with pytest.raises(ConfigError, match='Did you mean "check"'):
        play(answering("before_run", None, "check"), observe=["chek"])


def test_session_usage_covers_runs_and_sub_agents():
    async def delegate(input):
        async with await contexts[0].start_session(
            model=ScriptedModel([DONE | {"usage": {"inputTokens": 10}}])
        ) as child:
            await child.run("Go.")

    contexts, totals = [], []
    counter = plugin(
        "c",
        setup=lambda api, ctx: contexts.append(ctx),
        after_run=lambda snapshot: totals.append(snapshot.session_usage.input_tokens),
    )
    with Harness(counter, tools=[tool("echo", delegate)]) as harness:
        for _ in range(2):
            harness.run([LOOK | {"usage": {"inputTokens": 1}}])
    assert totals == [11, 11, 22, 22]


@pytest.mark.parametrize(
    ("hook", "answer"),
    [
        ("before_run", "prompt"),
        ("before_model", "system_prompt"),
        ("after_model", "message"),
        ("before_tool", "result"),
    ],
)
def test_the_order_search_knows_them(hook, answer):
    def maker(name):
        return lambda: answering(hook, {answer: ToolResult(name) if answer == "result" else name}, name)

    with pytest.raises(OrderError):
        check_order([maker("a"), maker("b")], [LOOK])


def test_an_observer_gets_only_the_events_that_it_names():
    few, every = [], []
    picky = plugin("few", events=["tool-started", "run-finished"], on_event=lambda event: few.append(event.type))
    trial = play(picky, plugin("all", on_event=lambda event: every.append(event)))
    assert (few, tuple(every)) == (["tool-started", "run-finished"], trial.events)


def test_an_observed_plugin_takes_its_place_and_moves_nobody():
    alias = answering("before_tool", {"input": {"text": "push"}}, "alias")
    check = plugin("check", before_tool=lambda input: Skip() if input["text"] == "push" else None)
    seen = []
    watched = plugin("new", after=["check"], before=["alias"], before_tool=lambda input: seen.append(input["text"]))
    early = plugin("early", before=["alias"], before_tool=lambda input: seen.append(input["text"]))
    assert not play(alias, check, watched, early, observe=["new", "early"]).executed
    assert seen == ["a"]


def test_observing_a_copy_of_a_guard_cannot_turn_the_guard_off(tmp_path):
    code = """
        from cline_hooks import Manifest, hookimpl
        name, manifest = "careful", Manifest(["hooks"], guard=True)
        before_tool = hookimpl(lambda: None)
    """
    copies = [write(tmp_path / folder / "careful.py", code) for folder in ("old", "new")]
    with pytest.raises(ConfigError, match="another name"):
        trio.run(lambda: run_script([DONE], plugin_paths=copies, observe=["careful"]))


def test_an_observed_plugin_is_not_blamed_for_a_bad_rewrite():
    bad, good = (answering("before_tool", {"input": {"n": n}}, name) for n, name in (("x", "real"), (1, "watched")))
    strict = tool(schema={"properties": {"n": {"type": "integer"}}})
    assert 'Plugin "real"' in output_of(play(bad, good, tools=[strict], observe=["watched"]))["error"]


def test_a_guards_result_stands():
    guard = answering("before_tool", {"result": ToolResult("denied")}, "g", guard=True)
    assert output_of(play(guard, answering("before_tool", CACHED))) == "denied"


def test_a_new_system_prompt_keeps_the_guards_rules():
    def ruling(name, **terms):
        return plugin(name, ["rules"], lambda api, ctx: api.register_rule(Rule(name, f"Rule of {name}.")), **terms)

    trial = play(ruling("g", guard=True), ruling("other"), answering("before_model", {"system_prompt": "Be brief."}))
    assert trial.requests[0].system_prompt == "Be brief.\n\nRule of g."


def test_the_model_learns_why_a_tool_was_disabled():
    trial = play(answering("before_tool", {"policy": {"enabled": False}, "reason": "Not on Fridays."}))
    assert output_of(trial) == {"error": 'Tool "echo" is disabled by policy. Not on Fridays.'}
