import inspect

import anyio
import pytest

from cline_hooks import HookError, PluginManager, Snapshot, Stop, hookimpl
from tests.support import plugin, run_script, write


def wrapper():
    answer = yield
    return Stop(f"wrapped {answer.reason}")


async def suspends():
    await anyio.lowlevel.checkpoint()


def plugins(last):
    return [
        plugin("wrapper", before_run=hookimpl(wrapper=True)(wrapper)),
        plugin("async", before_run=suspends, setup=lambda api, ctx: None),
        plugin("plain", before_run=last),
    ]


async def test_every_call_is_reported_once_and_answers_stand():
    seen = []
    async with PluginManager(plugins(lambda: Stop("no")), monitor=lambda *call: seen.append(call)) as manager:
        assert (await manager.hook.before_run(Snapshot())).reason == "wrapped no"
    assert [call[:2] for call in seen] == [
        ("async", "setup"),
        *((p, "before_run") for p in ("async", "plain", "wrapper")),
    ]
    assert all(isinstance(seconds, float) for _, _, seconds in seen)


async def test_a_failing_hook_is_reported_and_still_blamed_by_its_own_line():
    seen = []
    async with PluginManager(plugins(lambda: 1 / 0), monitor=lambda name, *_: seen.append(name)) as manager:
        with pytest.raises(HookError, match=r'"plain" \(.*test_monitor.py'):
            await manager.hook.before_run(Snapshot())
    assert seen[-2:] == ["plain", "wrapper"]


async def test_a_failing_monitor_harms_nobody(caplog):
    async with PluginManager(plugins(lambda: Stop("no")), monitor=lambda *_: 1 / 0) as manager:
        assert (await manager.hook.before_run(Snapshot())).stop
    assert len(caplog.records) == 1


async def test_without_a_monitor_the_compiled_code_calls_the_hook_itself():
    given = plugin("p", before_run=lambda: None)
    async with PluginManager([given]) as manager:
        assert inspect.getclosurevars(manager.hook.before_run).nonlocals["call0"] is given.before_run
        assert "monitor" not in inspect.getsource(manager.hook.before_run)


async def test_a_session_reports_imports_too(tmp_path):
    path = write(tmp_path / "p.py", 'name, manifest = "named", {"capabilities": ["tools"]}')
    seen = []
    await run_script([{}], plugin_paths=[path], monitor=lambda *call: seen.append(call[:2]))
    assert seen == [("named", "import")]
