import itertools
import math
import re

import attrs
import pytest

from cline_hooks import ConfigError, Manifest, Message, Rule, Skip, ToolResult, hookimpl
from cline_hooks.testing import OrderError, VacuousCheckWarning, check_invariant, check_order
from tests.support import calls, plugin, tool, write

KEY = "sk-1234"
READ = [{"toolCalls": [{"name": "read_files", "input": {"files": [{"path": ".env"}]}, "output": f"KEY={KEY}"}]}]
SHIP = [calls(("run_commands", {"commands": ["ship"]}))]


class Hooks:
    manifest = Manifest(["hooks"])


class Logger(Hooks):
    name, log = "logger", ""

    @hookimpl
    def after_tool(self, result):
        self.log += str(result.output)


class Redactor(Hooks):
    name = "redactor"

    @hookimpl
    def after_tool(self, result):
        if KEY in str(result.output):
            return {"result": ToolResult(str(result.output).replace(KEY, "***"))}


class Check(Hooks):
    name = "check"

    @hookimpl
    def before_tool(self, input):
        return Skip("No.") if "git push" in str(input) else None


def rewriter(name, old, new):
    def before_tool(self, input):
        if old in input.get("commands", ()):
            return {"input": {"commands": [new if command == old else command for command in input["commands"]]}}

    return type(name, (Hooks,), {"name": name, "before_tool": hookimpl(before_tool)})


def bystander(number, **terms):
    hook = ("before_run", "before_tool", "after_tool")[number % 3]
    return lambda: plugin(f"b{number}", **{hook: lambda: {"append_context": f"note {number}"}}, **terms)


def among_bystanders(*plugins):
    crowd = [bystander(number) for number in range(12)]
    for index, each in enumerate(plugins):
        crowd.insert(2 + 5 * index, each)
    return crowd


def mended(plugins, mend):
    return [
        type(each.name, (each,), {"manifest": attrs.evolve(each.manifest, **mend.changes[each.name])})
        if getattr(each, "name", None) in mend.changes
        else each
        for each in plugins
    ]


def no_push(trial):
    return not any("git push" in str(call.input) for call in trial.executed)


def log_is_clean(trial):
    assert KEY not in trial.plugins["logger"].log


ALIAS = rewriter("alias", "ship", "git push")
CHAIN = [rewriter("one", "ship", "send"), rewriter("two", "send", "push"), rewriter("three", "push", "git push")]


def relay(name, needs, answer):
    def before_model(self, request):
        return answer if needs <= request.options.keys() else None

    return type(name, (Hooks,), {"name": name, "before_model": hookimpl(before_model)})


RELAY = [
    relay("one", set(), {"options": {"a": 1}}),
    relay("two", {"a"}, {"options": {"b": 1}}),
    relay("three", {"b"}, {"stop": True}),
]
SEARCHES = {
    "leak, by outcome": (
        [Logger, Redactor],
        lambda plugins: check_order(plugins, READ, project=lambda trial: trial.plugins["logger"].log, samples=30),
    ),
    "leak, by invariant": (
        [Redactor, Logger],
        lambda plugins: check_invariant(plugins, log_is_clean, READ, samples=30),
    ),
    "undone check, by outcome": ([Check, ALIAS], lambda plugins: check_order(plugins, SHIP, samples=30)),
    "undone check, by invariant": ([ALIAS, Check], lambda plugins: check_invariant(plugins, no_push, SHIP, samples=30)),
    "three, by outcome": (RELAY, lambda plugins: check_order(plugins, [{"text": "Hi."}], samples=30)),
    "three, by invariant": (CHAIN[::-1], lambda plugins: check_invariant(plugins, no_push, SHIP, samples=30)),
}


@pytest.mark.parametrize(("culprits", "search"), SEARCHES.values(), ids=SEARCHES)
def test_a_fault_is_found_among_twelve_bystanders_and_each_mend_works(culprits, search):
    plugins = among_bystanders(*culprits)
    with pytest.raises(OrderError, match="stopped at a fault") as caught:
        search(plugins)
    assert caught.value.plugins == {each.name for each in culprits}
    assert caught.value.mends
    for mend in caught.value.mends:
        assert search(mended(plugins, mend)).exhaustive


def test_the_message_shows_both_orders_the_difference_and_the_mends():
    with pytest.raises(OrderError) as caught:
        check_order([Check, bystander(1), ALIAS], SHIP)
    assert str(caught.value).splitlines() == [
        "Load order changes the outcome. It takes 2 plugins: check, alias.",
        "  Order 1: check, alias",
        "  Order 2: alias, check",
        "The first difference is in a call that executed:",
        '  Order 1: run_commands {"commands": ["git push"]} (call call_1_1)',
        "  Order 2: (none)",
        'To always get order 2\'s outcome, set guard=True in the manifest of "check".',
        'To always get order 1\'s outcome, set after=["check"] in the manifest of "alias".',
        'To always get order 2\'s outcome, set after=["alias"] in the manifest of "check".',
        "The search was exhaustive: all 6 allowed orders of 3 plugins.",
        "In 6 trials, 6 calls reached the hooks: 3 ran and 3 did not. These plugins steered: check, b1, alias.",
    ]


def test_six_independent_plugins_pass_in_all_720_orders():
    script = [calls(("run_commands", {"commands": ["git push"]}), ("run_commands", {"commands": ["ls"]}))]
    report = check_order([Check, *map(bystander, range(5))], script)
    assert (report.orders, report.exhaustive, len(report.first.executed)) == (720, True, 1)


def test_only_allowed_orders_are_tried():
    seen = set()
    plugins = [bystander(0), bystander(1, after=["b0"]), bystander(2)]
    check_invariant(plugins, lambda trial: seen.add(tuple(trial.plugins)) is None, SHIP)
    assert seen == {
        order for order in itertools.permutations(["b0", "b1", "b2"]) if order.index("b0") < order.index("b1")
    }


def test_generated_calls_take_their_phrases_from_the_invariant():
    with pytest.raises(OrderError, match=r"(?s)fails in every order.*git push"):
        check_invariant([bystander(0)], no_push)
    with pytest.raises(OrderError, match='guard=True in the manifest of "redactor"'):
        check_invariant([Redactor, Logger], log_is_clean)
    assert check_invariant([Check, bystander(0)], no_push).scripts == 30


def test_generated_calls_find_what_only_a_rewrite_makes_harmful():
    with pytest.raises(OrderError, match='guard=True in the manifest of "check"'):
        check_invariant([ALIAS, Check], no_push, phrases=["run_commands", "ship"])


def test_a_guard_is_the_mend_when_no_order_helps():
    def lenient():
        yield
        return {}

    with pytest.raises(OrderError, match=r"(?s)every order.*guard=True"):
        check_invariant(
            [Check, lambda: plugin("w", before_tool=hookimpl(wrapper=True)(lenient))],
            no_push,
            [calls(("run_commands", {"commands": ["git push"]}))],
        )


def test_files_are_fresh_for_each_trial_and_no_tool_runs(tmp_path):
    for name in "ab":
        write(
            tmp_path / f"{name}.py",
            f"""
            from cline_hooks import *
            name, manifest, seen = "{name}", Manifest(["hooks"]), []
            @hookimpl
            def before_tool():
                seen.append(1)
                return Skip("Stale.") if len(seen) > 1 else None
            """,
        )
    ran = []
    report = check_order([tmp_path], [calls(("echo", {}))], tools=[tool(execute=lambda *_: ran.append(1))])
    assert (report.orders, len(report.first.executed), ran) == (2, 1, [])


def test_what_would_make_a_search_meaningless_is_refused():
    with pytest.raises(ConfigError, match="is an instance"):
        check_order([Check()], SHIP)
    counter = itertools.count()
    with pytest.raises(ConfigError, match="same order differ"):
        check_order([Check, ALIAS], READ, project=lambda trial: next(counter))


def test_a_lone_phrase_is_not_read_as_its_letters():
    phrase = "launch the rockets"
    with pytest.raises(OrderError, match=phrase):
        check_invariant([], lambda trial: phrase not in str(trial.executed), phrases=phrase)


def idle(count):
    return [lambda n=n: plugin(f"idle{n}", before_tool=lambda input: None) for n in range(count)]


def test_a_proof_covers_more_orders_than_it_plays_and_says_what_it_assumes():
    report = check_order([ALIAS, rewriter("other", "l", "ls"), *idle(18)], SHIP)
    assert (report.exhaustive, report.orders, report.steered) == (True, math.factorial(20), ("alias",))
    assert report.trials < 10
    assert "all 2.4e+18 allowed orders of 20 plugins" in str(report)
    assert "deterministic" in str(report)


def test_past_its_budget_a_search_samples_and_says_so():
    def adder(name):
        return lambda: plugin(name, before_model=lambda: {"options": {name: 1}})

    report = check_order([adder(name) for name in "abcdefg"], SHIP, budget=20, samples=5)
    assert (report.exhaustive, report.method, report.trials) == (False, "sampled", 26)
    assert "no proof, as a proof would take more than 20 trials" in str(report)


def test_plugins_that_share_state_get_no_proof():
    shared = []
    pair = [
        lambda: plugin("w", setup=lambda api, ctx: shared.clear(), before_run=lambda: shared.append(1)),
        lambda: plugin("r", before_run=lambda: {"append_context": str(shared)}),
    ]
    report = check_invariant([*pair, *idle(6)], lambda trial: KEY not in trial.sent, SHIP, samples=5)
    assert not report.exhaustive
    assert '"r" gave two answers' in report.reason


def shaping(name, change):
    return lambda: plugin(name, before_model=lambda request: change(request))


@pytest.mark.parametrize(
    ("first", "second", "what"),
    [
        (lambda r: {"options": {"seed": 1}}, lambda r: {"options": {"seed": 2}}, "the options"),
        (lambda r: {"tools": []}, lambda r: {"tools": [tool()]}, "the tools"),
        (
            lambda r: {"messages": [*r.messages, Message("user", KEY)]},
            lambda r: {"messages": r.messages[:1]},
            "a message",
        ),
    ],
)
def test_the_request_is_part_of_the_outcome(first, second, what):
    with pytest.raises(OrderError, match=f"{what} of request 1"):
        check_order([shaping("a", first), shaping("b", second)], [{"text": "Hi."}])


def test_the_order_of_rules_and_tools_is_not():
    def giver(name):
        def setup(api, ctx):
            api.register_rule(Rule(name, f"Rule {name}."))
            api.register_tool(tool(name))

        return lambda: plugin(name, ["hooks", "rules", "tools"], setup, before_run=lambda: None)

    assert check_order([giver("a"), giver("b")], SHIP).exhaustive


def forgets_to_return(trial):
    no_push(trial)


@pytest.mark.parametrize(
    ("plugins", "invariant", "script", "said"),
    [
        ([Check], no_push, SHIP, "also holds with no plugin"),
        ([ALIAS], forgets_to_return, SHIP, '"forgets_to_return" can never fail'),
        ([Check, bystander(0)], no_push, SHIP, "also holds with no plugin"),
        ([Check, ALIAS], lambda trial: re.match("$", str(trial.executed or "")), SHIP, "sometimes returned None"),
        ([ALIAS], lambda trial: [no_push(trial)], SHIP, "returned a list"),
        ([ALIAS], lambda trial: trial.result.usage.input_tokens < 9, SHIP, "no turn has any"),
        ([Check], no_push, [calls(("run_commands", {"command": "git push"}))], 'Correct the input for "run_commands"'),
        ([lambda: plugin("p", before_tool=lambda: 1 / 0)], no_push, SHIP, '"p" failed in every trial'),
        ([lambda: plugin("p", on_event=lambda: 1 / 0)], no_push, SHIP, '"p" failed in every trial'),
    ],
)
def test_a_check_that_shows_nothing_says_why(plugins, invariant, script, said):
    with pytest.warns(VacuousCheckWarning, match=said):
        check_invariant(plugins, invariant, script)


def test_an_invariant_that_returns_a_generator_is_an_error():
    with pytest.raises(ConfigError, match="returned a generator"):
        check_invariant([Check], lambda trial: (False for _ in trial.executed), SHIP)


PUSH = re.compile(r"git\s+push")


def is_push(call):
    return PUSH.search(" ".join(call.input.get("commands", [])))


def test_phrases_come_from_helpers_patterns_and_the_plugins():
    with pytest.raises(OrderError, match=r'(?s)depends on load order.*\["ship"\]'):
        check_invariant([Check, ALIAS], lambda trial: not any(map(is_push, trial.executed)))
    with pytest.raises(OrderError, match="fails in every order"):
        check_invariant([], lambda trial: not any(map(is_push, trial.executed)))


def test_generated_scripts_can_break_a_budget():
    with pytest.raises(OrderError, match="tokens in all"):
        check_invariant([], lambda trial: trial.result.usage.input_tokens < 50_000)


def test_a_fix_holds_for_the_plugins_that_shrinking_left_out():
    plugins = [Check, ALIAS, rewriter("second", "send", "git push -f")]
    script = [*SHIP, calls(("run_commands", {"commands": ["send"]}))]
    with pytest.raises(OrderError) as caught:
        check_order(plugins, script)
    assert (caught.value.plugins, len(caught.value.mends)) == ({"check", "alias"}, 3)
    for mend in caught.value.mends:
        assert check_order(mended(plugins, mend), script).exhaustive


def test_a_plugin_that_counts_is_not_told_to_become_a_guard():
    class Quota(Check):
        used = 0

        @hookimpl
        def before_tool(self, input):
            self.used += 1
            return super().before_tool(input)

    with pytest.raises(OrderError, match='not offered for "check"') as caught:
        check_order([Quota, ALIAS], SHIP)
    assert all("after" in change for mend in caught.value.mends for change in mend.changes.values())


def test_flags_that_default_on_the_class_are_told_apart():
    class Taint(Hooks):
        name, secret, plain = "taint", False, False

        @hookimpl
        def before_tool(self, input):
            if (command := input["commands"][0]) in "xyz":
                setattr(self, "secret" if command == "y" else "plain", True)
            return Skip() if command == "q" and self.secret else None

    def alias(old, new, **terms):
        return type(old, (rewriter(old, old, new),), {"manifest": Manifest(["hooks"], **terms)})

    plugins = [Taint, alias("x", "y"), alias("y", "z", after=["x"]), alias("p", "q"), alias("q", "r", after=["p"])]
    with pytest.raises(OrderError):
        check_order(plugins, [calls(("run_commands", {"commands": [word]})) for word in "xp"])


def test_an_invariant_may_fail_as_a_pytest_test_does():
    def strict(trial):
        if not no_push(trial):
            pytest.fail("It pushed.")

    with pytest.raises(OrderError, match="It pushed"):
        check_invariant([Check, ALIAS], strict, SHIP)


def test_a_fix_holds_for_the_other_generated_scripts():
    with pytest.raises(OrderError) as caught:
        check_invariant([Check, ALIAS, rewriter("b", "send", "git push")], no_push, phrases=["ship", "send"])
    assert [mend.changes for mend in caught.value.mends] == [{"check": {"guard": True}}]
