import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import ManifestError, PluginManager, hookimpl
from tests.hooks.firing import fire, wrapping
from tests.support import plugin


def signing(name, options=None, **manifest):
    return plugin(name, before_tool=hookimpl(**options or {})(lambda: {"append_context": name}), **manifest)


async def order(*plugins):
    return "".join((await fire("before_tool", *plugins)).contexts)


@pytest.mark.parametrize(
    ("plugins", "expected"),
    [
        ([signing("a"), signing("b"), signing("c")], "abc"),
        ([signing("a", after=["b"]), signing("b"), signing("c")], "bac"),
        ([signing("a"), signing("b"), signing("c", before=["b"])], "acb"),
        ([signing("a", {"trylast": True}), signing("b"), signing("c", {"tryfirst": True})], "cba"),
        ([signing("a", {"tryfirst": True}), signing("b", guard=True)], "ba"),
        ([signing("a", guard=True), signing("b", guard=True, before=["a"])], "ba"),
        ([wrapping("w", lambda: (yield)), signing("a", before=["w"])], "a"),
    ],
)
async def test_order(plugins, expected):
    assert await order(*plugins) == expected


@given(st.permutations("abcde"), st.lists(st.tuples(st.permutations("abcde"), st.booleans()), max_size=6))
def test_constraints_without_a_cycle_all_hold(loaded, picks):
    pairs = [(*sorted(names[:2]), as_before) for names, as_before in picks]
    plugins = [
        signing(
            name,
            before=[late for early, late, as_before in pairs if as_before and early == name],
            after=[early for early, late, as_before in pairs if not as_before and late == name],
        )
        for name in loaded
    ]
    actual = trio.run(order, *plugins)
    assert sorted(actual) == sorted(loaded)
    assert all(actual.index(early) < actual.index(late) for early, late, _ in pairs)
    if all(loaded.index(early) < loaded.index(late) for early, late, _ in pairs):
        assert actual == "".join(loaded)


@pytest.mark.parametrize(
    ("plugins", "phrase"),
    [
        ([signing("a", before=["b"]), signing("b", before=["a"])], "cycle: a -> b -> a"),
        ([signing("b", before=["a"]), signing("a", before=["b"], guard=True)], "cycle"),
        ([signing("a"), signing("b", after=["b"])], "cycle: b -> b"),
        ([signing("a", {"tryfirst": True}), signing("b", before=["a"])], "tryfirst or trylast"),
        ([signing("a", {"trylast": True}), signing("b", after=["a"])], "tryfirst or trylast"),
        ([signing("a", guard=True), signing("b", before=["a"])], '"a" is a guard'),
    ],
)
async def test_a_constraint_that_cannot_hold_costs_only_the_plugin_that_asked(plugins, phrase):
    with pytest.raises(ManifestError, match=phrase) as caught:
        await order(*plugins)
    assert caught.value.plugin == "b"
    async with PluginManager(plugins, tolerate_setup_errors=True) as manager:
        assert [info.name for info in manager.plugins] == ["a"]


async def test_an_absent_name_warns_only_if_it_is_a_near_miss(caplog):
    async with PluginManager([signing("a", after=["no_push", "unrelated"]), signing("no-push")]) as manager:
        [warning] = manager.warnings
    assert 'Did you mean "no-push"?' in warning.message
    assert warning.message in caplog.text
