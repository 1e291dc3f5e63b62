import pickle
import traceback

import pytest

from cline_hooks import HookError, PluginManager, Stop, ToolResult, to_wire
from tests.hooks.firing import ARGUMENTS, OBSERVERS, STEERING, answering, boom, fire
from tests.support import plugin


class UnprintableError(Exception):
    def __str__(self):
        raise RuntimeError


def unprintable():
    raise UnprintableError


@pytest.mark.parametrize("hook", STEERING)
async def test_a_failure_names_the_plugin_the_hook_and_the_line(hook):
    with pytest.raises(HookError) as caught:
        await fire(hook, plugin("p", **{hook: lambda: boom()}))
    line = caught.tb.tb_lineno
    assert str(caught.value) == f'Plugin "p" ({__file__}:{line}): {hook} raised ValueError: boom'
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (str(twin), twin.plugin, twin.hook) == (str(caught.value), "p", hook)


@pytest.mark.parametrize("hook", STEERING)
@pytest.mark.parametrize(
    ("fail", "phrase"), [(lambda: boom(), "boom"), (unprintable, "Unprintable"), (lambda: next(iter(())), "StopIter")]
)
async def test_an_ignored_failure_is_logged_and_the_chain_goes_on(hook, fail, phrase, caplog):
    answer = await fire(hook, plugin("a", **{hook: fail}, on_error="ignore"), answering("b", Stop(), hook))
    assert [decision.verdict for decision in answer.decisions] == ["error-ignored", "stop"]
    assert phrase in caplog.messages[0]


@pytest.mark.parametrize("hook", OBSERVERS)
@pytest.mark.parametrize(("fail", "phrase"), [(lambda: boom(), "boom"), (lambda: Stop(), "only observes")])
async def test_an_observers_failures_are_logged_ever_more_rarely(hook, fail, phrase, caplog):
    ran = []
    async with PluginManager([plugin("a", **{hook: fail}), plugin("b", **{hook: lambda: ran.append(1)})]) as manager:
        for _ in range(150):
            await getattr(manager.hook, hook)(**ARGUMENTS[hook])
    assert len(ran) == 150
    assert [phrase in message for message in caplog.messages] == [True] * 3
    assert "100 failures" in caplog.messages[-1]


@pytest.mark.parametrize("fail", [lambda result: int(result.output), lambda result: result.output])
@pytest.mark.parametrize("on_error", ["fail", "ignore"])
async def test_a_failing_after_tool_does_not_quote_the_output(fail, on_error, caplog):
    decisions, shown = [], ""
    result = ToolResult("hunter2")
    try:
        await fire("after_tool", plugin("p", after_tool=fail, on_error=on_error), result=result, decisions=decisions)
    except HookError as error:
        shown = "".join(traceback.format_exception(error))
    assert "after_tool" in shown + caplog.text
    assert "hunter2" not in shown + caplog.text + str(to_wire(decisions))


async def test_a_keyboard_interrupt_is_not_a_plugins_failure():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        await fire("before_tool", plugin("p", before_tool=interrupted, on_error="ignore"))
