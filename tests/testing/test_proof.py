"""The reduced search against brute force."""

import itertools
from typing import NamedTuple

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cline_hooks import Manifest, ManifestError, Message, MessageBuilder, Skip, Stop, ToolResult, hookimpl
from cline_hooks.testing import proof
from cline_hooks.testing.orders import Precedence
from cline_hooks.testing.outcomes import outcome_of
from cline_hooks.testing.search import Effort, open_search
from cline_hooks.testing.trials import closed_script

WORDS = st.sampled_from("abc")
HOOKS = ["before_tool"] * 5 + ["after_tool"] * 2 + ["before_model", "builder", "on_event"]


class Rule(NamedTuple):
    """A callable that `does` something when it sees the word `on`, or has seen it before if it `remembers`."""

    hook: str
    mark: str
    on: str
    does: str
    word: str
    remembers: bool


RULES = st.builds(
    Rule,
    st.sampled_from(HOOKS),
    st.sampled_from([""] * 6 + ["tryfirst", "trylast", "wrapper", "wrapper"]),
    WORDS | st.just(""),
    st.sampled_from(["rewrite"] * 5 + ["nothing", "nothing", "note", "skip", "skip", "stop", "raise", "steer"]),
    WORDS,
    st.sampled_from([False, False, True]),
)
TERMS = st.sampled_from([{}] * 5 + [{"guard": True}, {"on_error": "ignore"}, {"after": ["p0"]}, {"before": ["p1"]}])
PLUGINS = st.lists(st.tuples(st.lists(RULES, min_size=1, max_size=2), TERMS), min_size=2, max_size=6)
SCRIPTS = st.lists(st.lists(WORDS, min_size=1, max_size=2), min_size=1, max_size=2)


def react(plugin, rule, seen, rewritten):
    if rule.remembers:
        plugin.seen.append(seen)
    if rule.on and rule.on not in (plugin.seen[:-1] if rule.remembers else [seen]):
        return None
    if rule.does == "raise":
        raise ValueError("boom")
    if rule.does == "steer" and rule.hook != "on_event":
        plugin.ctx.steer(rule.word)
    if rule.hook in ("builder", "on_event"):
        return rewritten if rule.does == "rewrite" else None
    note = {"append_context": rule.word} if rule.hook.endswith("tool") else None
    skip = Skip(rule.word) if rule.hook == "before_tool" else None
    return {"rewrite": rewritten, "note": note, "skip": skip, "stop": Stop()}.get(rule.does)


def method(rule):
    def before_tool(self, input):
        return react(self, rule, input["word"], {"input": {"word": rule.word}})

    def after_tool(self, result):
        return react(self, rule, str(result.output), {"result": ToolResult(rule.word)})

    def before_model(self, request):
        return react(
            self, rule, request.messages[0].text, {"messages": [Message("user", rule.word), *request.messages[1:]]}
        )

    def on_event(self, event):
        if event.type == "tool-started":
            react(self, rule, event.tool_call.input["word"], None)
        elif event.decision and event.decision.verdict == "skip":
            react(self, rule, event.decision.reason, None)

    def wrapper(self):
        answer = yield
        return react(self, rule, (answer.reason or "a") if answer else "b", {})

    plain = locals()[rule.hook]
    wraps = rule.mark == "wrapper" and rule.hook != "on_event"
    marks = {rule.mark: True} if rule.mark and (wraps or rule.mark != "wrapper") else {}
    return hookimpl(wrapper if wraps else plain, specname=rule.hook, **marks)


def make(number, rules, terms):
    def setup(self, api, ctx):
        self.seen, self.ctx = [], ctx
        for place, rule in enumerate(each for each in rules if each.hook == "builder"):

            def build(messages, rule=rule):
                return react(self, rule, messages[0].text, [Message("user", rule.word), *messages[1:]]) or messages

            api.register_message_builder(MessageBuilder(f"b{number}{place}", build))

    methods = {f"hook_{place}": method(rule) for place, rule in enumerate(rules) if rule.hook != "builder"}
    terms = {key: value for key, value in terms.items() if value != [f"p{number}"]}
    manifest = Manifest(["messageBuilders", *["hooks"] * bool(methods)], **terms)
    return type("Generated", (), {"name": f"p{number}", "manifest": manifest, "setup": setup, **methods})


@settings(max_examples=settings().max_examples // 2)
@given(PLUGINS, SCRIPTS, st.sets(st.integers(0, 5), max_size=2), st.booleans())
def test_it_meets_every_outcome_that_brute_force_does(specs, words, projected, by_outcome):
    def observe(trial):
        names = [name for number in projected if (name := f"p{number}") in list(trial.plugins)]
        sent = None if by_outcome else trial.sent.count("hook_context")
        return repr(outcome_of(trial, [sent, *(trial.plugins[name].seen for name in names)]))

    plugins = [make(number, *spec) for number, spec in enumerate(specs)]
    turns = [{"toolCalls": [{"name": "t", "input": {"word": w}, "output": w} for w in turn]} for turn in words]
    effort, met = Effort(budget=2000, samples=0, seed=0, on_trial=None), set()
    try:
        with open_search(plugins, effort, "a", {"loop": "asyncio"}) as search, pytest.MonkeyPatch.context() as patch:
            patch.setattr(proof, "FEW_ORDERS", 1)
            patch.setattr(proof, "_SPOT_CHECKS", 0)
            reduced = proof.Proof(search, closed_script(turns), observe, by_outcome=by_outcome)
            reduced.find(met.add)
            assert (reduced.is_complete, reduced.known.doubt) == (True, None)
            every = search.constraints.precedence.allowed(search.movable)
            assert met == {observe(search.trial(order, reduced.script)) for order in every}
    except ManifestError:
        assume(False)


@given(st.lists(st.lists(st.integers(0, 5), min_size=2, max_size=2, unique=True).map(sorted), max_size=6))
def test_orders_are_counted_and_listed_as_by_brute_force(edges):
    allowed = Precedence((0,) * 6, (0,) * 6).plus(edges)
    expected = [o for o in itertools.permutations(range(6)) if all(o.index(a) < o.index(b) for a, b in edges)]
    assert list(allowed.allowed(range(6))) == expected
    assert allowed.count(range(6)) == len(expected)
