"""Order, wrappers and the first verdict, against a stock pluggy `firstresult` call."""

from types import SimpleNamespace

import pluggy
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from cline_hooks import HookError, Manifest, Stop, hookimpl
from tests.hooks.firing import STEERING, fire

IMPL = st.fixed_dictionaries(
    {"wrapper": st.booleans(), "tryfirst": st.booleans(), "trylast": st.booleans()},
).flatmap(lambda options: st.tuples(st.just(options), st.sampled_from(["pass"] * 4 + ["stop", "stop", "raise"])))


def implement(label, hook, options, act, log):
    def respond(inner=None):
        if act == "raise":
            raise ValueError(label)
        return Stop(label) if act == "stop" else inner

    def plain():
        log.append(label)
        return respond()

    def wrapper():
        log.append(f"{label} enters")
        try:
            inner = yield
        except Exception:
            log.append(f"{label} sees a failure")
            raise
        log.append(f"{label} sees {inner and inner.reason}")
        return respond(inner)

    return hookimpl(specname=hook, **options)(wrapper if options["wrapper"] else plain)


def make_plugins(hook, plugins, log):
    return [
        SimpleNamespace(
            name=f"p{index}",
            manifest=Manifest(["hooks"]),
            **{f"impl{n}": implement(f"p{index}.{n}", hook, *impl, log) for n, impl in enumerate(impls)},
        )
        for index, impls in enumerate(plugins)
    ]


def stock(hook, plugins):
    manager = pluggy.PluginManager("cline_hooks")
    spec = pluggy.HookspecMarker("cline_hooks")(firstresult=True)(lambda: None)
    manager.add_hookspecs(type("Specs", (), {hook: staticmethod(spec)}))
    for plugin in reversed(plugins):
        manager.register(plugin, plugin.name)
    try:
        answer = getattr(manager.hook, hook)()
    except ValueError as error:
        return f"{error} failed"
    return answer and answer.reason


async def ours(hook, plugins):
    try:
        answer = await fire(hook, *plugins)
    except HookError as error:
        return f"{error.problem.rpartition(' ')[2]} failed" if hook != "after_tool" else f"{error.plugin} failed"
    return answer and answer.reason


@settings(max_examples=settings().max_examples * 2)
@given(st.sampled_from(STEERING), st.lists(st.lists(IMPL, min_size=1, max_size=2), max_size=5))
def test_a_call_goes_as_in_pluggy(hook, plugins):
    our_log, their_log = [], []
    actual = trio.run(ours, hook, make_plugins(hook, plugins, our_log))
    expected = stock(hook, make_plugins(hook, plugins, their_log))
    if hook == "after_tool" and expected and expected.endswith("failed"):
        expected = f"{expected.partition('.')[0]} failed"  # The error's text is withheld.
    assert (our_log, actual) == (their_log, expected)
