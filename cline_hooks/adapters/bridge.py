"""What the adapters for Python frameworks share: one gate, on a loop of its own, that any thread or task can call."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import contextvars
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, Unpack

import anyio
import anyio.to_thread

from .._util.side_loop import SideLoop
from ..data.errors import ClineHooksError, HookError, RunStopped
from ..data.frozen import Json
from ..data.messages import ToolCall
from ..gate.judge import Ticket
from ..gate.limits import HostLimits
from ..gate.run import GateRun
from ..gate.state import Approver
from ..host.gates import GateSettings, open_gate
from ..registry.context import PluginContext
from ..tools.effects import read_declaration
from ..tools.tool import ApprovalRequest, Tool, ToolResult, defined_elsewhere, failure
from .wording import withheld

T = TypeVar("T")

NOT_IN_A_FRAMEWORK = {
    "commands": "A framework has no slash commands. Call `plugins.gate.run_command` yourself.",
    "providers": "The framework makes its own models.",
}

_callers_loop = contextvars.ContextVar[asyncio.AbstractEventLoop | None]("callers_loop", default=None)


@contextlib.contextmanager
def needs_extra(extra: str, framework: str) -> Iterator[None]:
    """Word a failure to import a framework."""
    try:
        yield
    except ImportError as error:
        fix = f'Run: pip install "cline-hooks[{extra}]"'
        raise ImportError(f"This adapter needs a current {framework} ({error}). {fix}", name=error.name) from error


class Bridge:
    """The base of each `Plugins`. Frameworks call hooks from many threads and loops, and a gate needs one."""

    limits: ClassVar[HostLimits]

    def __init__(
        self,
        *plugins: object,
        approve: Approver | None = None,
        accept: Sequence[str] = (),
        effects: Mapping[str, Mapping[str, str | Sequence[str]]] | None = None,
        context: PluginContext | None = None,
        **settings: Unpack[GateSettings],
    ) -> None:
        """Load the plugins, with the settings of `open_gate`.

        `effects` says for each of the framework's tools which fields hold commands or paths, as in
        `{"deploy": {"commands": "script"}}`, where their names do not show it.
        """
        self._effects = {name: read_declaration(given) for name, given in (effects or {}).items()}
        self._described: dict[str, Tool] = {}
        self._loops = [SideLoop("asyncio")]  # A list, so that a framework's copies of this object close together.
        asking = approve and functools.partial(_ask_from_here, approve)
        opening = open_gate(
            *plugins, approve=asking, context=context, host_limits=self.limits, accept=accept, **settings
        )
        try:
            self.gate = self._loop.hold(opening)
            """The gate behind this adapter, with its `plugins`, `failures` and `warnings`."""
        except BaseException:
            self.close()
            raise
        atexit.register(self.close)

    def close(self) -> None:
        """End any open run, and dispose of the plugins. This also happens when Python exits."""
        atexit.unregister(self.close)
        while self._loops:
            self._loops.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _loop(self) -> SideLoop:
        if not self._loops:
            raise ClineHooksError("These plugins are closed, so the agent cannot run. Make new ones.")
        return self._loops[0]

    def _wait(self, step: Callable[..., Awaitable[T]], *args: object) -> T:
        """Take a step on the gate's loop, from plain code."""
        return self._loop.run(functools.partial(step, *args))

    async def _ask(self, step: Callable[..., Awaitable[T]], *args: object) -> T:
        """Take a step on the gate's loop, from a task."""
        token = _callers_loop.set(asyncio.get_running_loop())
        try:
            return await self._loop.arun(functools.partial(step, *args))
        finally:
            _callers_loop.reset(token)

    async def _finish(self, run: GateRun, ending: BaseException | None) -> None:
        """Finish a run from a task, even one that is being cancelled."""
        if self._loops:
            with anyio.CancelScope(shield=True):
                await asyncio.shield(self._ask(run.finish, ending))

    def _describe(self, name: str, description: str | None, schema: Json) -> Tool:
        """A plugin's tool of this name, or else the framework's as the gate sees it."""
        if (tool := self.gate.tool(name)) is not None:
            return tool
        tool = defined_elsewhere(name, description or "", schema, declared_effects=self._effects.get(name))
        if self._described.get(name) != tool:  # The one that is kept has its schema compiled.
            self._described[name] = tool
        return self._described[name]

    async def _admit(self, run: GateRun, tool: Tool | None, call: ToolCall) -> Ticket | ToolResult:
        """A step. It gives a ticket if the framework is to execute the call, and otherwise the call's final result.

        A stop or a failure gives a result too, so that the history stays whole. The run's next request raises it.
        """
        try:
            if tool is not None and tool is self.gate.tool(tool.name):
                return await run.call(tool, call)
            ticket = await run.admit(tool, call)
            return ticket if ticket.result is None else await run.review(ticket)
        except (RunStopped, HookError) as error:
            return failure(f"The call has no result, as the run has ended. {error}")

    async def _review(self, run: GateRun, ticket: Ticket, result: ToolResult) -> ToolResult:
        """A step. It gives `result` itself unless a plugin has changed it."""
        try:
            return await run.review(ticket, result)
        except (RunStopped, HookError) as error:
            return withheld(error)


async def _ask_from_here(approve: Approver, request: ApprovalRequest) -> Any:
    """Keep a plain approver from blocking the gate's loop, and run an async one on the loop that it was written for."""
    answer: Any = await anyio.to_thread.run_sync(approve, request, abandon_on_cancel=True)
    if not inspect.iscoroutine(answer) or (loop := _callers_loop.get()) is None:
        return await answer if inspect.isawaitable(answer) else answer
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(answer, loop))
