import anyio
import pytest

from cline_hooks import HookError, Message, MessageBuilder, PluginManager, Rule, Snapshot
from tests.hooks.firing import boom
from tests.support import plugin, virtual_clock

GO = Message("user", "go")


def offering(name, *items, **manifest):
    def setup(api, ctx):
        for item in items:
            (api.register_rule if isinstance(item, Rule) else api.register_message_builder)(item)

    return plugin(name, ["rules", "messageBuilders"], setup, **manifest)


@pytest.mark.parametrize(("tools", "expected"), [([], "one\n\ntwo"), (["editor"], "one\n\ntwo\n\nthree")])
async def test_rules_are_joined_in_order(tools, expected):
    async def two():
        return " two\n"

    later = offering("b", Rule("2", two), Rule("none", lambda: None), Rule("3", "three", when_tool_available="editor"))
    async with PluginManager([later, offering("a", Rule("1", "one"), Rule("blank", " "), before=["b"])]) as manager:
        assert await manager.render_rules(Snapshot(), tools) == expected


async def test_each_builder_gets_the_messages_of_the_one_before():
    async def as_wire(messages):
        return [*messages, {"role": "user", "content": f"b saw {len(messages)}"}]

    first = MessageBuilder("a", lambda messages: [*messages, Message("user", "a")])
    async with PluginManager(
        [offering("b", MessageBuilder("b", as_wire), after=["a"]), offering("a", first)]
    ) as manager:
        assert [message.text for message in await manager.build_messages(Snapshot(), [GO])] == ["go", "a", "b saw 2"]


@virtual_clock
@pytest.mark.parametrize(
    ("item", "phrase"),
    [
        (Rule("x", boom), 'rule "x" raised ValueError: boom'),
        (Rule("x", lambda: 5), "Return a string"),
        (Rule("x", anyio.sleep_forever), "timed out"),
        (MessageBuilder("x", lambda messages: boom()), 'message builder "x" raised ValueError: boom'),
        (MessageBuilder("x", lambda messages: None), "must return the list of messages"),
        (MessageBuilder("x", lambda messages: ["hello"]), "must return the list of messages"),
        (MessageBuilder("x", lambda messages: [Message("system", "hello")]), "register a Rule"),
        (MessageBuilder("x", lambda messages: anyio.sleep_forever()), "timed out"),
    ],
)
async def test_a_failure_closes_unless_it_is_ignored(item, phrase, caplog):
    verdicts = []
    auditor = plugin("auditor", on_event=lambda event: verdicts.append(event.decision.verdict))

    async def shape(on_error):
        async with PluginManager([offering("p", item, on_error=on_error), auditor]) as manager:
            return await manager.render_rules(Snapshot()), await manager.build_messages(Snapshot(), [GO])

    with pytest.raises(HookError, match=phrase):
        await shape("fail")
    assert await shape("ignore") == ("", (GO,))
    assert verdicts == ["error", "error-ignored"]
    assert phrase in caplog.text
