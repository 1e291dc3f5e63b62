from datetime import UTC, datetime

import anyio
import pytest

from cline_hooks import (
    Automation,
    AutomationEventType,
    ClineCore,
    ConfigError,
    PluginError,
    ScriptedModel,
    SessionConfig,
)
from tests.support import both_loops, calls, plugin, tool

SCHEMA = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}
TICK = {"eventType": "tick", "attributes": {"topic": "t"}}


async def start(host, turns=(), schema=SCHEMA):
    """A session with a plugin that declares `tick` and has a tool that sends it. Also gives that plugin's ctx."""
    kept = []

    def setup(api, ctx):
        api.register_automation_event_type(AutomationEventType("tick", "clock", attributes_schema=schema))
        api.register_tool(tool("send", lambda input, context: ctx.automation.ingest_event(input)))
        kept.append(ctx)

    config = SessionConfig(model=ScriptedModel(turns), extensions=[plugin("p", ["automationEvents", "tools"], setup)])
    return await host.start(config), kept[0]


async def test_it_is_off_unless_the_host_turns_it_on():
    async with ClineCore() as host:
        assert (await start(host))[1].automation is None
    with pytest.raises(ConfigError, match="Automation"):
        ClineCore(automation="yes")


@both_loops
async def test_an_event_from_a_tools_thread_reaches_plain_and_async_subscribers():
    plain, awaited, other = [], [], []

    async def slowly(event):
        await anyio.lowlevel.checkpoint()
        awaited.append(event)

    async with ClineCore(automation=True) as host:
        for subscriber in lambda event: 1 / 0, plain.append, slowly:
            host.automation.subscribe(subscriber)
        host.automation.subscribe(other.append, "tock")
        session, _ = await start(host, [calls(*(("send", TICK | {"subject": s}) for s in "ab")), {}])
        assert (await session.run("go")).status == "completed"
    assert plain == awaited
    assert [event.dedupe_key for event in plain] == ["tick:clock:a", "tick:clock:b"]
    assert (plain[0].source, plain[0].plugin_name, plain[0].session_id) == ("clock", "p", session.session_id)
    assert other == []


async def test_a_repeated_id_is_dropped_within_a_bounded_memory():
    automation, seen = Automation(remember=2), []
    unsubscribe = automation.subscribe(lambda event: seen.append(event.event_id))
    async with ClineCore(automation=automation) as host:
        _, ctx = await start(host)
        for event_id in "aabbca":
            ctx.automation.ingest_event(TICK, event_id=event_id, occurred_at=datetime.now(UTC))
        unsubscribe()
        ctx.automation.ingest_event(TICK)
    assert seen == list("abca")


async def test_a_subscriber_can_start_a_run_for_each_event():
    outputs = []
    async with ClineCore(automation=True) as host:

        async def answer(event):
            async with await host.start(SessionConfig(model=ScriptedModel([{"text": event.subject}]))) as session:
                outputs.append((await session.run("go")).output_text)

        host.automation.subscribe(answer)
        _, ctx = await start(host)
        for subject in "xyz":
            ctx.automation.ingest_event(TICK, subject=subject)
    assert outputs == list("xyz")


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"eventType": "tik"}, 'register_automation_event_type in setup. Did you mean "tick"'),
        ({"attributes": {"topic": 1}}, "attributes.topic"),
        ({"source": "other"}, 'declared with the source "clock"'),
        ({"occurredAt": "yesterday"}, "ISO 8601"),
        ({"payload": [1]}, "must be dicts"),
        ({"subjet": "x"}, 'Did you mean "subject"'),
    ],
)
async def test_a_bad_event_is_refused_with_the_fix(event, message):
    async with ClineCore(automation=True) as host:
        host.automation.subscribe(pytest.fail)
        _, ctx = await start(host)
        with pytest.raises(PluginError, match=message):
            ctx.automation.ingest_event(TICK | event)


async def test_a_bad_schema_is_refused_when_it_is_declared():
    async with ClineCore() as host:
        with pytest.raises(PluginError, match="not valid JSON Schema"):
            await start(host, schema={"required": 1})
