import inspect
import linecache
import textwrap
import traceback

import pytest

from cline_hooks import HookError, PluginManager, Skip
from tests.hooks.firing import ARGUMENTS, answering, boom, fire
from tests.support import plugin


async def test_the_source_of_a_silent_hook_is_one_call():
    async with PluginManager([plugin("p", before_model=lambda *, request: None)]) as manager:
        source = inspect.getsource(manager.hook.before_model)
    assert textwrap.dedent(source) == textwrap.dedent("""\
        async def before_model(snapshot, request):
            chain = None
            try:
                try:
                    answer = call0(request=request)
                except BaseException as error:
                    answer = Raised(error)
                if answer is not None:
                    chain = chain or Chain(wiring, snapshot, request)
                    if (ends := chain.take(impls[0], answer)) and (ends is True or await ends):
                        return await chain.finish()
                    request = chain.request
                if chain is not None:
                    return await chain.finish()
            except BaseException as error:
                if chain is None or (wrapper := chain.abandon(error)) is None:
                    raise
                return await chain.cut_by(wrapper)
        """)


async def test_a_traceback_shows_the_generated_line():
    with pytest.raises(HookError) as caught:
        await fire("before_tool", plugin("p", before_tool=lambda tool, input: boom()))
    linecache.checkcache()
    text = "".join(traceback.format_exception(caught.value))
    assert 'File "<cline_hooks before_tool ' in text
    assert "answer = call0(tool, input)" in text


async def test_managers_of_one_shape_share_code_but_not_plugins():
    async with PluginManager([answering("a", Skip())]) as a, PluginManager([answering("b", Skip())]) as b:
        assert a.hook.before_tool.__code__ is b.hook.before_tool.__code__
        assert [(await m.hook.before_tool(**ARGUMENTS["before_tool"])).decided_by for m in (a, b)] == ["a", "b"]
