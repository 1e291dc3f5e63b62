"""Compiled dispatch against a plain loop that is written from the documented rules."""

import itertools
from typing import NamedTuple

import anyio
import pytest
import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st

import cline_hooks
from cline_hooks import HookError, Skip, Stop, ToolPolicy, ToolResult
from cline_hooks.registry.plugin import read_plugin
from cline_hooks.registry.source import Source
from tests.hooks.firing import ARGUMENTS, OBSERVERS, fire
from tests.support import HOOKS, plugin

FAULTS = ("raise", "exit", "nonsense", "hang")
FLAGS = st.sampled_from([None, True, False])
NUMBERS = st.fixed_dictionaries({"n": st.integers(0, 2)})
NOTES = st.sampled_from(["a", "b", " "])
FIELDS = {
    "before_run": {"append_context": NOTES},
    "before_model": {
        "options": st.dictionaries(st.sampled_from(["seed", "top_p"]), st.integers(1, 2)),
        "append_context": NOTES,
    },
    "after_model": {"append_context": NOTES},
    "before_tool": {"input": NUMBERS, "policy": st.builds(ToolPolicy, FLAGS, FLAGS), "append_context": NOTES},
    "after_tool": {"result": st.builds(ToolResult, NUMBERS, st.booleans()), "append_context": NOTES},
}
REWRITTEN = {"before_model": "options", "before_tool": "input", "after_tool": "result"}


class Spec(NamedTuple):
    terms: str
    style: str
    acts: list
    """What it does at each call, in a cycle: a guard may change its mind."""
    form: str


def specs(hook):
    fields = FIELDS.get(hook, {})
    verdicts = ["stop", "skip"] if hook == "before_tool" else ["stop"]
    goes_on = st.fixed_dictionaries({}, optional=fields)
    kinds = {
        "silent": st.none(),
        "goes on": goes_on,
        "only notes": st.fixed_dictionaries({"append_context": NOTES}),
        "only ends": st.sampled_from([{end: True, "reason": "no"} for end in verdicts]),
        "ends": st.builds(lambda rest, end: {**rest, end: True, "reason": "no"}, goes_on, st.sampled_from(verdicts)),
        "fails": st.sampled_from(FAULTS),
    }
    # Weighted, or few chains would get past their second plugin.
    weighted = ["goes on"] * 8 + ["only notes", "silent"] * 3 + ["ends", "only ends", "fails"]
    acts = st.sampled_from(weighted).flatmap(kinds.get)

    def spec(terms, style, acts, form, may_rewrite):
        if terms == "guard" and not may_rewrite:
            acts = [{k: v for k, v in a.items() if k != "input"} if isinstance(a, dict) else a for a in acts]
        return Spec(terms, style, acts, form)

    return st.builds(
        spec,
        st.sampled_from(["fail", "ignore", "guard", "observed"]),
        st.sampled_from(["plain", "async", "suspends", "hands over"]),
        st.lists(acts, min_size=1, max_size=2),
        st.sampled_from(["dict", "class", "shorthand"]),
        st.sampled_from([False] * 7 + [True]),
    )


def subject(hook, arguments):
    """The argument that earlier answers can change."""
    if hook == "before_tool":
        assert arguments["tool_call"].input == arguments["input"]
    return arguments["request"].options if hook == "before_model" else arguments.get(REWRITTEN.get(hook))


def in_form(hook, fields, form):
    """Each form of an answer has a way of its own through the reader."""
    if form == "dict" or hook in OBSERVERS:
        return fields
    if form == "shorthand" and len(fields) == 2 and "reason" in fields:
        return (Stop if "stop" in fields else Skip)(fields["reason"])
    return getattr(cline_hooks, f"{hook.title().replace('_', '')}Result")(**fields)


def build(hook, name, spec, log):
    acts = itertools.cycle(spec.acts)

    def plain(**arguments):
        log.append((name, subject(hook, arguments)))
        match act := next(acts):
            case "raise":
                raise ValueError("boom")
            case "exit":
                raise SystemExit(1)
            case "nonsense":
                return False
            case "hang":
                return anyio.sleep_forever()
        return act if act is None else in_form(hook, act, spec.form)

    async def asynchronous(**arguments):
        if spec.style != "async":
            await anyio.sleep(20)  # Two of these outlast the deadline, so each hook must have its own.
        answer = plain(**arguments)
        return await answer if hasattr(answer, "send") else answer

    function = {"plain": plain, "hands over": lambda **arguments: asynchronous(**arguments)}.get(spec.style)
    terms = {"guard": {"guard": True}, "ignore": {"on_error": "ignore"}}.get(spec.terms, {})
    made = plugin(name, **{hook: function or asynchronous}, **terms)
    return read_plugin(Source(), made).observed() if spec.terms == "observed" else made


def strictest(*flags):
    return min((flag for flag in flags if flag is not None), default=None)


def reference(hook, plugins):
    """The calls, the decisions and the outcome that the rules call for."""
    value = subject(hook, ARGUMENTS[hook])
    if hook in OBSERVERS:
        return [(name, value) for name in plugins], [], None
    acts = {name: itertools.cycle(spec.acts) for name, spec in plugins.items()}
    guards = [name for name, spec in plugins.items() if spec.terms == "guard" and hook.endswith("_tool")]
    queue = [(name, None) for name in guards + [name for name in plugins if name not in guards]]
    if hook == "before_model":
        queue.sort(key=lambda entry: plugins[entry[0]].terms == "guard")
    log, decisions, contexts, noted, rewrites = [], [], [], set(), []
    enabled = waiver = outcome = None

    for name, rewrite in queue:  # A rewrite lengthens the queue.
        log.append((name, value if rewrite is None else rewrites[rewrite]))
        if (act := next(acts[name])) is None:
            continue
        if act in FAULTS or (name in guards and "input" in act):
            ignored = plugins[name].terms == "ignore"
            decisions.append((name, "error-ignored" if ignored else "error"))
            if ignored or plugins[name].terms == "observed":
                continue
            return log, decisions, name
        verdict = "stop" if "stop" in act else "skip" if "skip" in act else "continue"
        decisions.append((name, verdict))
        if plugins[name].terms == "observed":
            continue
        if "input" in act and act["input"] != value:
            queue += [(guard, len(rewrites)) for guard in guards]
            rewrites.append(act["input"])
            waiver = None if waiver else waiver
        value = {**value, **act["options"]} if "options" in act else act.get(REWRITTEN.get(hook), value)
        if policy := act.get("policy"):
            stale = policy.auto_approve and rewrite is not None and rewrite < len(rewrites) - 1
            enabled = strictest(enabled, policy.enabled)
            waiver = waiver if stale else strictest(waiver, policy.auto_approve)
        if act.get("append_context", "").strip() and name not in noted:
            contexts.append(act["append_context"])
            noted.add(name)
        outcome = (verdict, None if verdict == "continue" else name, value, tuple(contexts), enabled, waiver)
        if verdict != "continue":
            break
    return log, decisions, outcome


async def compiled(hook, plugins, is_heard):
    """Unless somebody hears the decisions, they are made only when the answer is asked for them."""
    log, decisions = [], [] if is_heard else None
    try:
        answer = await fire(hook, *(build(hook, *entry, log) for entry in plugins.items()), decisions=decisions)
    except HookError as error:
        outcome = error.plugin
    else:
        outcome = answer and summary(hook, answer)
        decisions = answer.decisions if answer and not is_heard else decisions
    return log, decisions and [(decision.plugin, decision.verdict) for decision in decisions], outcome


def summary(hook, answer):
    verdict = "stop" if answer.stop else "skip" if getattr(answer, "skip", False) else "continue"
    value = getattr(answer, REWRITTEN.get(hook, ""), None)
    value = subject(hook, ARGUMENTS[hook]) if value is None else value
    policy = getattr(answer, "policy", None) or ToolPolicy()
    return verdict, answer.decided_by, value, answer.contexts, policy.enabled, policy.auto_approve


def compare(hook, chain):
    plugins = {f"p{index}": spec for index, spec in enumerate(chain)}
    log, decisions, outcome = reference(hook, plugins)
    for is_heard in True, False:
        actual = trio.run(compiled, hook, plugins, is_heard, clock=trio.testing.MockClock(autojump_threshold=0))
        assert actual == (log, decisions if is_heard or isinstance(outcome, tuple) else None, outcome)


@settings(max_examples=settings().max_examples * 3)
@given(st.lists(specs("before_tool"), min_size=2, max_size=6))
def test_before_tool_equals_the_reference(chain):
    compare("before_tool", chain)


@pytest.mark.parametrize("hook", HOOKS)
def test_every_hook_equals_the_reference(hook):
    @settings(max_examples=settings().max_examples // 2)
    @given(st.lists(specs(hook), max_size=5))
    def check(chain):
        compare(hook, chain)

    check()
