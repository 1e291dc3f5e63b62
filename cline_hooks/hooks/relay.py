"""The compiled hooks of one set of plugins."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import cast

import attrs

from ..data.messages import ToolCall
from ..data.runs import Snapshot
from ..tools.tool import Tool
from .answers import AfterModelResult, AfterToolResult, BeforeModelResult, BeforeRunResult, BeforeToolResult
from .chains import Wiring
from .codegen import compile_hook
from .impls import Impl, Report
from .kinds import BeforeToolChain


@attrs.frozen
class Hooks:
    """One coroutine function for each hookspec, with that spec's parameters.

    A steering hook returns the combined answer, or `None` when nobody answered, and raises `HookError` on a failure.
    """

    before_run: Callable[..., Awaitable[BeforeRunResult | None]]
    before_model: Callable[..., Awaitable[BeforeModelResult | None]]
    after_model: Callable[..., Awaitable[AfterModelResult | None]]
    before_tool: Callable[..., Awaitable[BeforeToolResult | None]]
    after_tool: Callable[..., Awaitable[AfterToolResult | None]]
    after_run: Callable[..., Awaitable[None]]
    on_event: Callable[..., Awaitable[None]]
    _wiring: Wiring = attrs.field(repr=False)
    _impls: Mapping[str, Sequence[Impl]] = attrs.field(repr=False)

    async def recheck_tool(
        self, snapshot: Snapshot, tool: Tool, tool_call: ToolCall, earlier: BeforeToolResult | None = None
    ) -> BeforeToolResult | None:
        """Ask the guards alone about a call once more, because another tool has run since `before_tool`.

        `tool_call` has the final input. `earlier` is `before_tool`'s answer, so that no context is repeated.
        """
        if self._wiring.guards is None:
            return None
        chain = BeforeToolChain(self._wiring, snapshot, tool, tool_call)
        await chain.check_again(earlier.decisions if earlier else ())
        return cast(BeforeToolResult | None, await chain.finish())


def compile_hooks(impls: Mapping[str, Sequence[Impl]], report: Report) -> Hooks:
    """Compile every hook. `impls` has each hook's implementations in call order."""
    wiring = Wiring(report)
    if guards := [impl for impl in impls["before_tool"] if impl.guard]:
        wiring.guards = compile_hook("before_tool", guards, Wiring(report), resumes=True)
    return Hooks(
        **{hook: compile_hook(hook, chain, wiring) for hook, chain in impls.items()}, wiring=wiring, impls=impls
    )


def impls_of(hooks: Hooks) -> Mapping[str, Sequence[Impl]]:
    """Each hook's implementations in call order, for the tools that show or time them."""
    return hooks._impls
