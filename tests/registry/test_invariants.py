"""The five invariants, over random plugins and random orders of use."""

import contextlib
from typing import NamedTuple

import attrs
import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from cline_hooks import (
    AutomationEventType,
    CapabilityError,
    ClineHooksError,
    Command,
    McpServer,
    MessageBuilder,
    PluginContext,
    PluginError,
    PluginManager,
    Provider,
    RegistryFrozenError,
    Rule,
    hookimpl,
)
from tests.hooks.firing import ARGUMENTS, boom, fire
from tests.support import HOOKS, plugin, tool

# By capability: what is registered, and how to make one from a name.
KINDS = {
    "tools": ("tool", tool),
    "commands": ("command", lambda name: Command(name, "", str)),
    "providers": ("provider", lambda name: Provider(name, "", str)),
    "mcp": ("mcp_server", lambda name: McpServer(name, {"type": "stdio"})),
    "rules": ("rule", lambda name: Rule(name, name)),
    "messageBuilders": ("message_builder", lambda name: MessageBuilder(name, list)),
    "automationEvents": ("automation_event_type", lambda name: AutomationEventType(name, "test")),
}
UNIQUE = ("tools", "commands", "providers", "mcp")
CAPABILITIES = [*KINDS, "hooks", "skills"]


def register(api, kind, name):
    noun, make = KINDS[kind]
    getattr(api, f"register_{noun}")(make(name))


def registered(manager):
    """What the manager holds, as `(capability, name)` in order within each capability."""
    return [
        (kind, attrs.astuple(item, recurse=False)[0])
        for kind, (noun, _) in KINDS.items()
        for item in getattr(manager.contributions, f"{noun}s")
    ]


class Spec(NamedTuple):
    name: str
    items: list
    flaw: str | None
    guard: bool


ITEMS = st.tuples(st.sampled_from(list(KINDS)), st.sampled_from("xy"))
SPECS = st.builds(
    Spec,
    st.sampled_from("abcdefgh"),
    st.lists(ITEMS, max_size=3),
    st.sampled_from([None] * 8 + ["unknown capability", "misspelt hook", "undeclared", "raises"]),
    st.sampled_from([False] * 5 + [True]),
)


def build(spec, set_up, apis):
    def setup(api, ctx):
        set_up.append(spec.name)
        apis.append(api)
        for item in spec.items:
            register(api, *item)
        if spec.flaw == "undeclared":
            register(api, "rules", "z")
        if spec.flaw == "raises":
            boom()

    capabilities = {"hooks", *(kind for kind, _ in spec.items)}
    capabilities -= {"rules"} if spec.flaw == "undeclared" else set()
    capabilities |= {"magic"} if spec.flaw == "unknown capability" else set()
    made = plugin(spec.name, capabilities, setup, before_run=lambda: {"append_context": spec.name}, guard=spec.guard)
    if spec.flaw == "misspelt hook":
        made.afterRun = hookimpl(lambda: None)
    return made


def predict(specs, tolerant):
    """Whose setup runs, who fails, and who is active at the end; `None` for the last if loading fails."""
    valid, set_up, failed, active = {}, [], [], []
    for spec in specs:
        if spec.flaw in ("unknown capability", "misspelt hook") or spec.name in valid:
            failed.append((spec.name, "validate"))
            if spec.guard or not tolerant:
                return set_up, failed, None
        else:
            valid[spec.name] = spec
    for spec in valid.values():
        set_up.append(spec.name)
        claims = [item for owner in (*active, spec) for item in owner.items if item[0] in UNIQUE]
        if spec.flaw or len(set(claims)) < len(claims):
            failed.append((spec.name, "setup"))
            if spec.guard or not tolerant:
                return set_up, failed, None
        else:
            active.append(spec)
    return set_up, failed, active


class Phases(RuleBasedStateMachine):
    @initialize(specs=st.lists(SPECS, min_size=1, max_size=5))
    def create(self, specs):
        self.specs, self.set_up, self.apis = specs, [], []
        self.given = [build(spec, self.set_up, self.apis) for spec in specs]
        self.manager = PluginManager(self.given)
        self.phase, self.expected = "new", ([], [], None)

    @rule(tolerant=st.booleans())
    def start(self, tolerant):
        outcome = contextlib.nullcontext()
        if self.phase == "new":
            self.expected = predict(self.specs, tolerant)
            self.phase = "failed" if self.expected[2] is None else "active"
        if self.phase != "active":
            outcome = pytest.raises(ClineHooksError)
        with outcome:
            trio.run(self.manager.initialize, tolerant)

    @precondition(lambda self: self.phase != "new")
    @rule()
    def close(self):
        trio.run(self.manager.aclose)
        self.phase = "failed" if self.phase == "failed" else "closed"

    @precondition(lambda self: self.apis)
    @rule(item=ITEMS)
    def register_late(self, item):
        for api in self.apis:
            with pytest.raises(RegistryFrozenError):
                register(api, *item)

    @precondition(lambda self: self.phase != "new")
    @rule()
    def tamper_with_the_plugins(self):
        for made in self.given:
            made.before_run = hookimpl(lambda: {"stop": True})
        self.given.clear()

    @invariant()
    def the_manager_holds_just_what_was_predicted(self):
        set_up, failed, active = self.expected
        assert self.manager.phase == self.phase
        assert self.set_up == set_up
        assert [(failure.name, failure.phase) for failure in self.manager.failures] == failed
        items = [item for spec in active or () for item in spec.items]
        assert registered(self.manager) == sorted(items, key=lambda item: list(KINDS).index(item[0]))
        if active is None:
            with pytest.raises(ClineHooksError, match="no hooks in phase"):
                _ = self.manager.hook
        else:
            answer = trio.run(self.manager.hook.before_run, ARGUMENTS["before_run"]["snapshot"])
            assert list(answer.contexts if answer else ()) == [spec.name for spec in active]


TestPhases = Phases.TestCase
TestPhases.settings = settings(stateful_step_count=6)


@given(st.lists(SPECS, min_size=2, max_size=6), st.booleans())
def test_setup_runs_once_in_order_and_counts_only_if_it_succeeds(specs, tolerant):
    machine = Phases()
    machine.create(specs=specs)
    for _ in range(2):
        machine.start(tolerant=tolerant)
        machine.the_manager_holds_just_what_was_predicted()


@given(st.sets(st.sampled_from(CAPABILITIES), min_size=1), st.sampled_from(list(KINDS)))
def test_each_registration_needs_its_own_capability(capabilities, kind):
    automation = []

    def setup(api, ctx):
        automation.append(ctx.automation is not None)
        register(api, kind, "x")

    hooks = {"on_event": lambda: None} if "hooks" in capabilities else {}
    manager = PluginManager([plugin("p", capabilities, setup, **hooks)], PluginContext(automation="bus"))
    if kind in capabilities:
        trio.run(manager.initialize)
    else:
        with pytest.raises(CapabilityError, match=f'requires the "{kind}" capability'):
            trio.run(manager.initialize)
    assert registered(manager) == [(kind, "x")] * (kind in capabilities)
    assert automation == ["automationEvents" in capabilities]


@given(st.sampled_from(UNIQUE), st.permutations(["first", "second", "bystander"]))
def test_a_clash_names_both_owners(kind, names):
    def claiming(name):
        return plugin(name, [kind], lambda api, ctx: register(api, kind, "y" if name == "bystander" else "x"))

    with pytest.raises(PluginError) as caught:
        trio.run(PluginManager(map(claiming, names)).initialize)
    assert [name in str(caught.value) for name in ("first", "second", "bystander")] == [True, True, False]


@given(st.sampled_from(HOOKS), st.data())
def test_a_misspelt_hook_is_refused_with_the_right_spelling(hook, data):
    first, second = hook.split("_")
    at = data.draw(st.integers(0, len(hook) - 1))
    typos = [first + second.title(), hook.upper(), hook[:at] + hook[at + 1 :], hook[: at + 1] + hook[at:]]
    made = plugin("p")
    setattr(made, data.draw(st.sampled_from(typos)), hookimpl(lambda: None))
    with pytest.raises(PluginError, match=f'Did you mean "{hook}"'):
        trio.run(PluginManager([made]).initialize)


@given(st.sampled_from(HOOKS), st.data())
def test_every_kind_of_parameter_gets_its_value(hook, data):
    names = data.draw(st.lists(st.sampled_from(list(ARGUMENTS[hook])), unique=True))
    defaults, keywords = (data.draw(st.integers(0, len(names))) for _ in range(2))
    parameters = [name if index < defaults else f"{name}=None" for index, name in enumerate(names)]
    if keywords < len(names):
        parameters.insert(keywords, "*")
    seen = []
    function = eval(f"lambda {', '.join(parameters)}: seen.append(locals())", {"seen": seen})
    trio.run(fire, hook, plugin("p", **{hook: function}))
    assert seen == [{name: ARGUMENTS[hook][name] for name in names}]
