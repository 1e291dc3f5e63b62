"""The compiled hooks of one set of plugins."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from ..data.events import EVENT_TYPES, Event
from ..data.messages import ToolCall
from ..data.runs import Snapshot
from ..providers.model import ModelRequest
from ..tools.tool import Tool
from . import specs
from .answers import Answer, BeforeModelResult, BeforeToolResult
from .chains import SteeringChain, Wiring
from .codegen import Dispatch, compile_hook
from .impls import Impl, Report
from .kinds import BeforeModelChain, BeforeToolChain

_Spec = TypeVar("_Spec", bound=Callable[..., Any])


class Hooks:
    """One coroutine function for each hookspec, with that spec's parameters.

    A steering hook returns the combined answer, or `None` when nobody answered, and raises `HookError` on a failure.
    `impls` has each hook's implementations in call order, and `heard` the types of event that any of them wants.
    """

    def __init__(self, impls: Mapping[str, Sequence[Impl]], report: Report | None) -> None:
        self.impls = impls
        self.heard = events_wanted(impls["on_event"])
        self._report = report
        self._wirings: dict[str, Wiring] = {}
        self.before_run = self._compile(specs.before_run)
        self.before_model = self._compile(specs.before_model)
        self.after_model = self._compile(specs.after_model)
        self.before_tool = self._compile(specs.before_tool)
        self.after_tool = self._compile(specs.after_tool)
        self.after_run = self._compile(specs.after_run)
        self.on_event = self._compile(specs.on_event)
        if any(impl.events is not None for impl in impls["on_event"]):
            self.on_event = self._by_type(specs.on_event)

    @functools.cached_property
    def redact(self) -> Dispatch:
        """`after_tool` of the guards alone, for output that is not the tool's own."""
        return compile_hook(
            "after_tool", [impl for impl in self.impls["after_tool"] if impl.guard], Wiring(self._report)
        )

    async def recheck_tool(
        self, snapshot: Snapshot, tool: Tool, tool_call: ToolCall, earlier: BeforeToolResult | None = None
    ) -> BeforeToolResult | None:
        """Ask the guards alone about a call once more, because another tool has run since `before_tool`.

        `tool_call` has the final input. `earlier` is `before_tool`'s answer, so that no context is repeated.
        """
        chain = BeforeToolChain(self._wirings["before_tool"], snapshot, tool, tool_call, tool_call.input)
        return cast(BeforeToolResult | None, await _check_again(chain, earlier))

    async def recheck_request(
        self, snapshot: Snapshot, request: ModelRequest, earlier: BeforeModelResult | None = None
    ) -> BeforeModelResult | None:
        """The same for a request that has gained context, or been through the builders, since `before_model`."""
        chain = BeforeModelChain(self._wirings["before_model"], snapshot, request)
        return cast(BeforeModelResult | None, await _check_again(chain, earlier))

    def _compile(self, spec: _Spec) -> _Spec:
        """The dispatch has the signature of its spec, and so its type."""
        impls = self.impls[hook := spec.__name__]
        wiring = self._wirings[hook] = Wiring(self._report)
        if hook in _RECHECKED and (guards := [impl for impl in impls if impl.guard]):
            wiring.guards = compile_hook(hook, guards, Wiring(self._report), resumes=True)
            later = itertools.dropwhile(lambda impl: not impl.guard, impls)
            behind = (*later, *(impl for impl in impls if impl.shape.is_wrapper))
            wiring.behind = {impl for impl in behind if not impl.guard and hook != "before_tool"}
        return cast(_Spec, compile_hook(hook, impls, wiring))

    def _by_type(self, spec: _Spec) -> _Spec:
        """A dispatch for each type of event, to the observers that want it."""
        observers, wiring = self.impls["on_event"], self._wirings["on_event"]
        table = {
            type: compile_hook("on_event", [impl for impl in observers if type in events_wanted([impl])], wiring)
            for type in EVENT_TYPES
        }

        def on_event(event: Event) -> Awaitable[None]:
            return table[event.type](event)

        return cast(_Spec, on_event)


_RECHECKED = ("before_run", "before_model", "after_model", "before_tool")


def events_wanted(observers: Sequence[Impl]) -> frozenset[str]:
    """The types of event that any of them wants."""
    return frozenset().union(*(EVENT_TYPES if impl.events is None else impl.events for impl in observers))


async def _check_again(chain: SteeringChain, earlier: Answer | None) -> Answer | None:
    await chain.check_again(earlier.decisions if earlier and earlier.contexts else ())
    return await chain.finish()
