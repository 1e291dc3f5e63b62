import anyio
import pytest

from cline_hooks import ClineCore, ClineHooksError, ScriptedModel, SessionConfig
from tests.support import plugin, virtual_clock


async def start(host, config=None, **settings):
    ticks, plugins = [], {"plugin_paths": ["heartbeat"], "plugin_config": {"heartbeat": config or {}}}
    host.automation.subscribe(ticks.append, "heartbeat.tick")
    return await host.start(SessionConfig(model=ScriptedModel([]), **plugins, **settings)), ticks


@virtual_clock
async def test_distinct_ticks_come_until_the_session_ends():
    async with ClineCore(automation=True) as host:
        session, ticks = await start(host, {"interval": 10, "topic": "build"})
        await anyio.sleep(35)
        await session.close()
        await anyio.sleep(100)
    assert [tick.attributes for tick in ticks] == [{"topic": "build", "count": count} for count in (1, 2, 3)]
    assert len({tick.dedupe_key for tick in ticks}) == 3


@virtual_clock
@pytest.mark.parametrize(("dry_run", "count"), [(False, 2), (True, 0)])
async def test_sub_agents_and_dry_runs_add_no_ticks(dry_run, count):
    contexts = []
    async with ClineCore(automation=True) as host:
        keeper = plugin("keeper", ["tools"], lambda api, ctx: contexts.append(ctx))
        _, ticks = await start(host, extensions=[keeper], dry_run=dry_run)
        await contexts[0].start_session()
        await anyio.sleep(150)
    assert len(ticks) == count


def test_it_says_what_is_wrong(plugin_harness, caplog):
    [declared] = plugin_harness("heartbeat").contributions.automation_event_types
    assert declared.event_type == "heartbeat.tick"
    assert "automation=True" in caplog.text
    with pytest.raises(ClineHooksError, match="interval"):
        plugin_harness("heartbeat", config={"interval": 0})
