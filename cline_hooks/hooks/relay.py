"""The compiled hooks of one set of plugins."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from ..data.messages import ToolCall
from ..data.runs import Snapshot
from ..tools.tool import Tool
from . import specs
from .answers import Answer, BeforeToolResult
from .chains import Wiring
from .codegen import Dispatch, compile_hook
from .impls import Impl, Report
from .kinds import BeforeToolChain

_Spec = TypeVar("_Spec", bound=Callable[..., Any])


class Hooks:
    """One coroutine function for each hookspec, with that spec's parameters.

    A steering hook returns the combined answer, or `None` when nobody answered, and raises `HookError` on a failure.
    `impls` has each hook's implementations in call order.
    """

    def __init__(self, impls: Mapping[str, Sequence[Impl]], report: Report) -> None:
        self.impls = impls
        self._wiring = Wiring(report)
        if guards := [impl for impl in impls["before_tool"] if impl.guard]:
            self._wiring.guards = compile_hook("before_tool", guards, Wiring(report), resumes=True)
        self.before_run = self._compile(specs.before_run)
        self.before_model = self._compile(specs.before_model)
        self.after_model = self._compile(specs.after_model)
        self.before_tool = self._compile(specs.before_tool)
        self.after_tool = self._compile(specs.after_tool)
        self.after_run = self._compile(specs.after_run)
        self.on_event = self._compile(specs.on_event)

    @functools.cached_property
    def recheck_request(self) -> Dispatch:
        """`before_model` of the guards alone, for a request that has changed since they saw it."""
        return self._compile(specs.before_model, only_guards=True)

    @functools.cached_property
    def redact(self) -> Dispatch:
        """`after_tool` of the guards alone, for output that is not the tool's own."""
        return self._compile(specs.after_tool, only_guards=True)

    def changed_behind_guards(self, answer: Answer) -> bool:
        """Whether a wrapper, or a plugin that is ordered after a guard, gave this `before_model` answer a change."""
        impls = self.impls["before_model"]
        behind = (*itertools.dropwhile(lambda impl: not impl.guard, impls), *(i for i in impls if i.shape.is_wrapper))
        late = {impl.plugin for impl in behind if not impl.guard}
        return any(decision.changed and decision.plugin in late for decision in answer.decisions)

    def _compile(self, spec: _Spec, *, only_guards: bool = False) -> _Spec:
        """The dispatch has the signature of its spec, and so its type."""
        impls = [impl for impl in self.impls[spec.__name__] if impl.guard or not only_guards]
        return cast(_Spec, compile_hook(spec.__name__, impls, self._wiring))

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
