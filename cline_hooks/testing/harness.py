"""Tests plugins in a real session, with no model and no network."""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Self, TypeVar, cast

import attrs

from .._util.side_loop import SideLoop
from .._util.spelling import suggest
from ..data.errors import ClineHooksError, ConfigError
from ..data.events import Event
from ..data.frozen import freeze
from ..data.messages import Message
from ..gate.commands import CommandResult
from ..host.config import SessionConfig
from ..host.session import Session, Sessions
from ..host.site import open_site
from ..loading.paths import sources_of
from ..providers.scripted import Script
from ..registry.context import PluginContext
from ..registry.contributions import Contributions, merge
from ..tools.execution import run_tool
from ..tools.tool import ToolContext, ToolResult
from .arguments import hook_arguments
from .stand_ins import stand_in_tool
from .trials import Stage, Trial, closed_script

T = TypeVar("T")
PROMPT = "Follow the script."


def harness_settings(
    plugins: Iterable[Any],
    context: PluginContext | None = None,
    config: Mapping[str, Any] | None = None,
    **settings: Any,
) -> tuple[SessionConfig, PluginContext]:
    """What a harness's arguments come to. Its model is a `Stage`."""
    context = context or PluginContext()
    defaults: dict[str, Any] = {"request_tool_approval": lambda request: True, "dry_run": context.dry_run}
    session = SessionConfig(model=Stage([]), extensions=list(sources_of(plugins)), **defaults | settings)
    return session, context if config is None else attrs.evolve(context, config=config)


class _View:
    """What both harnesses show without having to wait."""

    session: Session
    events: list[Event]
    """Every event so far."""
    updates: list[Any]
    """The progress updates of the latest `call_tool`."""

    @property
    def plugins(self) -> dict[str, Any]:
        """The live plugin objects by name, in order."""
        return {info.name: info.plugin for info in self.session.plugins}

    @property
    def contributions(self) -> Contributions:
        """What the plugins registered: `tools`, `commands`, `rules` and so on."""
        return merge(info.contributions for info in self.session.plugins)

    @property
    def steered(self) -> tuple[str, ...]:
        """The texts from `ctx.steer` that wait for the next model request."""
        return self.session.gate.steered

    def arguments(self, hook: str, /, **given: Any) -> dict[str, Any]:
        """The arguments that `fire` would dispatch `hook` with."""
        gate = self.session.gate
        return hook_arguments(hook, given, gate.tools, lambda name: gate.tool(name) or stand_in_tool(name))


class AsyncHarness(_View):
    """`async with AsyncHarness(plugin) as harness:` sets plugins up in a session on the test's own event loop.

    A plugin is a class, factory, instance, module, path or bundled name. `context` chooses what `setup` sees, and
    `config` becomes every plugin's `ctx.config`. Other settings are `SessionConfig`'s, such as `cwd` and `tools`.
    Calls that need approval get it, unless you pass `request_tool_approval`.
    """

    def __init__(
        self,
        *plugins: Any,
        context: PluginContext | None = None,
        config: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if any(isinstance(plugin, list | tuple) for plugin in plugins):
            raise ConfigError("A harness takes each plugin as an argument of its own. Write Harness(*plugins).")
        self.events, self.updates = [], []
        self._config, self._context = harness_settings(
            plugins, context, config, on_event=self.events.append, **settings
        )
        self._stage = cast(Stage, self._config.model)

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            site = await stack.enter_async_context(open_site(self._context))
            site.cleanup.push_async_callback((sessions := Sessions(site)).close)
            self.session = await sessions.start(self._config)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    async def fire(self, hook: str, /, **given: Any) -> Any:
        """Dispatch one hook, and return the combined answer or `None`. A failure raises `HookError`.

        Give any of the hook's own arguments; the rest get defaults. `tool` may be a name, and `event` a type. The
        shorthands are `prompt` or `messages`; `tools` for `before_model`; `text` for `after_model`; and `output` and
        `is_error` for `after_tool`.
        """
        arguments = self.arguments(hook, **given)
        return await getattr(self.session.gate.manager.hook, hook)(**arguments)

    async def call_tool(self, name: str, input: Mapping[str, Any] | None = None, /, **fields: Any) -> ToolResult:
        """Check the input, given as a dict or as keywords, and really run the tool. No hook fires."""
        gate, given = self.session.gate, freeze({**(input or {}), **fields})
        if (tool := gate.tool(name)) is None:
            raise ConfigError(f'There is no tool "{name}". {suggest(name, (each.name for each in gate.tools))}')
        if problem := tool.check_input(given):
            raise ConfigError(f'The input does not fit the schema of "{name}": {problem}')
        self.updates.clear()
        context = ToolContext(
            self.session.session_id, "run", "call_1", self._config.cwd, emit_update=self.updates.append
        )
        return await run_tool(tool, given, context)

    async def run_command(self, name: str, text: str = "") -> CommandResult:
        """Call a slash command."""
        return await self.session.run_command(name, text)

    async def run(self, script: Script, prompt: str | Message = PROMPT) -> Trial:
        """Play a script, as `ScriptedModel` takes it, through the real loop. A last reply is added if it has none.

        A call runs its tool unless it has an `"output"`. A tool that nobody provides gets a stand-in that does nothing.
        """
        turns, gate = closed_script(script), self.session.gate
        for name in dict.fromkeys(call.name for turn in turns for call in turn.tool_calls):
            if gate.tool(name) is None and self._config.enable_tools:
                gate.add_tool(stand_in_tool(name))
        self._stage.play(turns)
        first_event = len(self.events)
        result = await self.session.run(prompt)
        requests, events = tuple(self._stage.requests), tuple(self.events[first_event:])
        started = (event for event in events if event.type == "tool-started" and not event.refused)
        return Trial(
            result, tuple(filter(None, (event.tool_call for event in started))), requests, events, self.plugins
        )


class Harness(_View):
    """An `AsyncHarness` whose methods need no `await`. It works in plain and async tests alike.

    The plugins are set up at once, on an event `loop` (`"trio"` or `"asyncio"`) in a thread of its own. `close`, or
    leaving a `with` block, disposes of them.
    """

    def __init__(self, *plugins: Any, loop: str = "trio", **settings: Any) -> None:
        self._inner = AsyncHarness(*plugins, **settings)
        self._loop = SideLoop(loop)
        try:
            self._loop.hold(self._inner)
        except BaseException:
            self._loop.close()
            raise
        self._open = weakref.finalize(self, _close_abandoned, self._loop)
        self.session, self.events, self.updates = self._inner.session, self._inner.events, self._inner.updates

    def fire(self, hook: str, /, **given: Any) -> Any:
        """See `AsyncHarness.fire`."""
        return self._call(functools.partial(self._inner.fire, hook, **given))

    def call_tool(self, name: str, input: Mapping[str, Any] | None = None, /, **fields: Any) -> ToolResult:
        """See `AsyncHarness.call_tool`."""
        return self._call(functools.partial(self._inner.call_tool, name, input, **fields))

    def run_command(self, name: str, text: str = "") -> CommandResult:
        """See `AsyncHarness.run_command`."""
        return self._call(functools.partial(self._inner.run_command, name, text))

    def run(self, script: Script, prompt: str | Message = PROMPT) -> Trial:
        """See `AsyncHarness.run`."""
        return self._call(functools.partial(self._inner.run, script, prompt))

    def close(self) -> None:
        """End the session. It is safe to call twice."""
        if self._open.detach():
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, step: Callable[[], Awaitable[T]]) -> T:
        if not self._open.alive:
            raise ClineHooksError("This harness is closed. Make another.")
        return self._loop.run(step)


def _close_abandoned(loop: SideLoop) -> None:
    if threading.main_thread().is_alive():
        # The garbage collector may call this on any thread, the loop's own included.
        threading.Thread(target=loop.close, daemon=True).start()
    else:
        loop.close()  # Python is exiting.
