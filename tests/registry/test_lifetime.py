import anyio
import pytest

from cline_hooks import ClineHooksError, Manifest, PluginContext, PluginError, PluginManager
from tests.hooks.firing import boom
from tests.support import both_loops, plugin, virtual_clock


def using(setup, name="p"):
    return plugin(name, ["tools"], lambda api, ctx: setup(ctx))


def worker(name, log, then=lambda: None):
    async def work(started):
        try:
            started.set()
            await anyio.sleep_forever()
        finally:
            log.append(f"{name} task")

    async def flush():
        await anyio.sleep(0)
        log.append(f"{name} flush")

    async def setup(ctx):
        ctx.on_dispose(lambda: log.append(f"{name} close"))
        ctx.on_dispose(flush)
        ctx.start_task(work, started := anyio.Event())
        await started.wait()
        then()

    return using(setup, name)


def ends(*names):
    return [f"{name} {step}" for name in names for step in ("task", "flush", "close")]


@both_loops
@pytest.mark.parametrize("cancelled", [False, True])
async def test_tasks_end_and_then_disposers_run_last_first(cancelled):
    log = []
    with anyio.CancelScope() as scope:
        async with PluginManager([worker("a", log), worker("b", log)]) as manager:
            assert log == []
            if cancelled:
                scope.cancel()
                await anyio.sleep_forever()
    await manager.aclose()
    assert (manager.phase, scope.cancelled_caught) == ("closed", cancelled)
    if cancelled:  # The tasks feel the cancellation at once, in no set order.
        assert sorted(log) == sorted(ends("b", "a"))
    else:
        assert log == ends("b", "a")


@both_loops
async def test_the_callers_exception_leaves_as_itself():
    log = []
    with pytest.raises(ValueError, match="boom"):
        async with PluginManager([worker("a", log)]):
            boom()
    assert log == ends("a")


@both_loops
async def test_a_failed_setup_is_cleaned_up_at_once():
    log = []
    plugins = [worker("a", log), worker("b", log, boom)]
    async with PluginManager(plugins, tolerate_setup_errors=True):
        assert log == ends("b")
    log.clear()
    with pytest.raises(PluginError, match="boom"):
        await PluginManager(plugins).__aenter__()
    assert log == ends("b", "a")


@virtual_clock
async def test_failing_and_hanging_clean_up_is_logged_and_the_rest_runs(caplog):
    log = []

    def setup(ctx):
        ctx.start_task(boom)
        for disposer in (lambda: log.append("closed"), boom, anyio.sleep_forever):
            ctx.on_dispose(disposer)

    async with PluginManager([using(setup)]):
        await anyio.sleep(1)
    assert log == ["closed"]
    assert caplog.messages == [
        'Plugin "p": a background task raised ValueError: boom',
        'Plugin "p": an on_dispose function took over 5 s.',
        'Plugin "p": an on_dispose function raised ValueError: boom',
    ]


@virtual_clock
@pytest.mark.parametrize(
    ("setup", "phrase"),
    [
        (lambda ctx: anyio.sleep_forever(), "setup timed out"),
        (lambda ctx: ctx.start_task(anyio.sleep(1)), "takes a function"),
        (lambda ctx: ctx.start_task(anyio.sleep_forever), "use `async with manager`"),
        (lambda ctx: ctx.steer("hello"), "needs a host"),
        (lambda ctx: ctx.start_session(), "needs a host"),
    ],
)
async def test_mistakes_in_setup(setup, phrase):
    with pytest.raises(PluginError, match=phrase):
        await PluginManager([using(setup)]).initialize()


async def test_a_context_serves_only_its_plugin_while_that_lives():
    kept = []
    async with PluginManager([using(kept.append)]):
        pass
    with pytest.raises(PluginError, match="after the session had ended"):
        kept[0].start_task(print)
    with pytest.raises(ClineHooksError, match="belongs to no plugin"):
        PluginContext().on_dispose(print)


@pytest.mark.parametrize("context", [PluginContext(dry_run=True), PluginContext(dry_run=True, logger=None)])
async def test_each_plugin_gets_its_own_config_and_logger(context, caplog):
    kept = []
    plugins = [using(kept.append, name) for name in "ab"]
    await PluginManager(plugins, context, plugin_config={"a": {"limit": 3}}).initialize()
    kept[1].logger.warning("hello")
    assert [(ctx.config, ctx.dry_run, ctx.session) for ctx in kept] == [({"limit": 3}, True, None), ({}, True, None)]
    assert caplog.records[0].name == "cline_hooks.plugin.b"


async def test_a_class_is_instantiated_for_each_manager_and_an_instance_is_shared():
    selves = []

    class Plugin:
        name = "p"
        manifest = Manifest(["tools"])

        def setup(self, api, ctx):
            selves.append(self)

    shared = Plugin()
    for given in (Plugin, Plugin, shared, shared):
        await PluginManager([given]).initialize()
    assert [selves.index(each) for each in selves] == [0, 1, 2, 2]
