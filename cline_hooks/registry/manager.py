"""The registry: takes plugins through resolve, validate, setup and activate, and is frozen from then on."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import attrs
from anyio.abc import TaskGroup

from .._util.callables import is_async
from .._util.deadlines import OverranError, call_within
from .._util.log import harmless, log
from .._util.spelling import closest
from .._util.tasks import open_task_group
from ..data.errors import FAILURES, ClineHooksError, ManifestError, PluginError, describe, locate
from ..data.events import Event
from ..data.frozen import as_tuple, freeze
from ..data.messages import Message
from ..data.runs import Decision, Snapshot
from ..hooks.impls import Impl, Report, Shape
from ..hooks.monitor import Instrument, Monitor, monitored
from ..hooks.relay import Hooks, events_wanted
from ..tools.tool import Tool
from .api import Owners, PluginApi, Staging
from .context import PluginContext, SessionInfo, context_for
from .contributions import NOTHING, Contributions, Provider, merge
from .guards import why_needed
from .lifetime import Lifetime
from .manifest import ANY_PROVIDER, Manifest, limits_of
from .order import call_order, leading_guards, sort_plugins
from .plugin import Plugin, read_plugin
from .reports import PluginFailure, PluginInfo, PluginWarning, warn
from .shaper import Shaper
from .source import Source

Phase: TypeAlias = Literal["new", "resolve", "validate", "setup", "activate", "active", "failed", "closed"]

SETUP_SECONDS = 30


class PluginManager:
    """A fixed set of plugins and their compiled hooks. They answer, but enforce nothing: that takes `open_gate`.

    `plugins` are modules, instances or classes, in load order. `context` is what their `setup` may know, and
    `plugin_config` has each one's `ctx.config` by name. `tools` and `providers` are the host's own, which no plugin
    may shadow. Decisions go to `on_decision(snapshot, decision)` if that is given, else to the plugins' `on_event`.
    `monitor(plugin, hook, seconds)` is told the time of each `setup`, and of each call of a hookimpl, rule or builder.

    `async with manager` initializes it, owns the plugins' background tasks, and disposes of them at the end. To
    keep a manager beyond one block, give it a `task_group` and call `initialize` and `aclose` yourself.
    """

    def __init__(
        self,
        plugins: Iterable[Any],
        context: PluginContext | None = None,
        *,
        plugin_config: Mapping[str, Mapping[str, Any]] | None = None,
        tolerate_setup_errors: bool = False,
        tools: Sequence[Tool] = (),
        providers: Sequence[Provider] = (),
        on_decision: Report | None = None,
        monitor: Monitor | None = None,
        task_group: TaskGroup | None = None,
    ) -> None:
        self._given = list(plugins)
        self._context = context or PluginContext()
        self._config = plugin_config or {}
        self._tolerant = tolerate_setup_errors
        self._host_tools, self._host_providers = tools, providers
        self._report = on_decision or self._tell_observers
        self._has_listener = on_decision is not None
        self._monitor = monitor and harmless(monitor, "The monitor")
        self._wrap = monitor.wrap if isinstance(monitor, Instrument) else self._timed
        self._group = task_group
        self._exit = contextlib.AsyncExitStack()

        self._phase: Phase = "new"
        self._failures: list[PluginFailure] = []
        self._warnings: list[PluginWarning] = []
        self._lifetimes: list[Lifetime] = []
        self._plugins: tuple[PluginInfo, ...] = ()
        self._contributions = NOTHING
        self._shaper = Shaper(self._report, self._wrap)
        self._hooks: Hooks | None = None
        self.holds_stream = False
        """Whether a plugin must pass each reply before any of it is shown."""

    @property
    def phase(self) -> Phase:
        """`new`, then each of the four phases, then `active` or `failed`; `closed` once it is disposed of."""
        return self._phase

    @functools.cached_property
    def hook(self) -> Hooks:
        """The seven hooks, such as `await manager.hook.before_tool(snapshot=..., ...)`."""
        if self._hooks is None:
            raise ClineHooksError(f'The manager has no hooks in phase "{self._phase}". Initialize it first.')
        return self._hooks

    @property
    def plugins(self) -> tuple[PluginInfo, ...]:
        """The active plugins, in order."""
        return self._plugins

    @property
    def contributions(self) -> Contributions:
        """Everything registered. Empty until the manager is active."""
        return self._contributions

    @property
    def failures(self) -> tuple[PluginFailure, ...]:
        """The plugins that were left out, and why."""
        return tuple(self._failures)

    @property
    def warnings(self) -> tuple[PluginWarning, ...]:
        """What was logged about the plugins while they loaded."""
        return tuple(self._warnings)

    async def initialize(self, tolerate_setup_errors: bool = False) -> None:
        """Run the four phases. On an active manager this does nothing.

        One failure raises `PluginError` and leaves nothing registered. With `tolerate_setup_errors`, only the plugin
        at fault is left out, unless it is a guard.
        """
        if self._phase == "active":
            return
        if self._phase != "new":
            raise ClineHooksError(f'A manager in phase "{self._phase}" cannot be initialized. Make a new one.')
        self._tolerant |= tolerate_setup_errors
        try:
            self._phase = "resolve"
            loaded = [each if isinstance(each, Plugin) else read_plugin(Source(), each) for each in self._given]
            self._phase = "validate"
            plugins, order = self._validate(loaded)
            self._phase = "setup"
            owners: Owners = {}
            hosts = self._register_for_host(owners)
            ready = {plugin: made for plugin in plugins if (made := await self._set_up(plugin, owners)) is not None}
            self._phase = "activate"
            self._activate(hosts, ready, order)
        except BaseException:
            self._phase = "failed"
            await self._dispose()
            raise
        self._phase = "active"

    async def render_rules(self, snapshot: Snapshot, tool_names: Collection[str] = ()) -> str:
        """The text to put after the system prompt, given the tools on offer. Call it once for each run."""
        return (await self._shaper.render_rules(snapshot, tool_names)).text

    async def build_messages(
        self, snapshot: Snapshot, messages: Iterable[Message], *, guards: bool | None = None
    ) -> tuple[Message, ...]:
        """Pass a request's messages through the builders, the guards' last. `guards` picks one of those two rounds."""
        return await self._shaper.build_messages(snapshot, as_tuple(messages), guards)

    async def aclose(self) -> None:
        """End the plugins' background tasks and call their disposers, last plugin first."""
        if self._phase != "failed":
            self._phase = "closed"
        await self._dispose()

    async def __aenter__(self) -> Self:
        if self._group is None and self._phase == "new":
            self._group = await open_task_group(self._exit)
        try:
            await self.initialize()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._exit.push_async_callback(self.aclose)
        await self._exit.aclose()

    def _validate(self, loaded: list[Plugin]) -> tuple[list[Plugin], dict[str, list[Impl]]]:
        valid: dict[str, Plugin] = {}
        for plugin in loaded:
            if plugin.error is not None:
                self._leave_out(plugin, plugin.phase, plugin.error)
            elif twin := valid.get(plugin.name):
                problem = f"a plugin from {twin.location or 'the same list'} has this name. Rename one."
                self._leave_out(plugin, "validate", ManifestError(problem, plugin.name, plugin.location))
            elif not plugin.source.follows and (mismatch := _mismatch(plugin.manifest, self._context.session)):
                self._warn("model_mismatch", plugin, f"left out: {mismatch}.")
            else:
                valid[plugin.name] = plugin
        names = {plugin.name for plugin in loaded}
        for plugin in valid.values():
            self._warn_of_idle_fields(plugin, names)

        while True:
            try:
                plugins = sort_plugins(list(valid.values()))
                return plugins, call_order(plugins)
            except ManifestError as error:
                self._leave_out(valid.pop(error.plugin), "validate", error)

    def _warn_of_idle_fields(self, plugin: Plugin, names: set[str]) -> None:
        if plugin.manifest.paths:
            problem = "paths in a manifest has no effect, here as in Cline. List the files in [[tool.cline.plugins]]."
            self._warn("ignored_manifest_field", plugin, problem)
        for target in (*plugin.manifest.before, *plugin.manifest.after):
            if target not in names and (match := closest(target, sorted(names - {plugin.name}), cutoff=0.8)):
                problem = f'it is ordered against "{target}", which is not loaded. Did you mean "{match}"?'
                self._warn("unknown_order_target", plugin, problem)

    def _warn(self, type: str, plugin: Plugin, problem: str) -> None:
        self._warnings.append(warn(type, plugin.name, problem, plugin.source.file))

    def _register_for_host(self, owners: Owners) -> Contributions:
        staging = Staging("the host", None, ("tools", "providers"), owners)
        api = PluginApi(staging)
        for tool in self._host_tools:
            api.register_tool(tool)
        for provider in self._host_providers:
            api.register_provider(provider)
        return staging.commit()

    async def _set_up(self, plugin: Plugin, owners: Owners) -> Contributions | None:
        if (setup := getattr(plugin.instance, "setup", None)) is None:
            return NOTHING
        source, capabilities = plugin.source, plugin.manifest.capabilities
        staging = Staging(plugin.name, plugin.location, capabilities, owners)
        self._lifetimes.append(lifetime := Lifetime(plugin.name, self._group))
        try:
            config = freeze({**source.config, **(self._config.get(plugin.name, self._context.config) or {})})
            event_types = staging.event_types if "automationEvents" in capabilities else None
            ctx = context_for(self._context, plugin.name, config, lifetime, event_types)
            if source.observed and ctx._host is not None:
                unsent = functools.partial(ctx.logger.info, "In observe mode, this was not sent to the model: %s")
                ctx = attrs.evolve(ctx, host=attrs.evolve(ctx._host, steer=unsent))
            seconds = max(SETUP_SECONDS, plugin.manifest.hook_timeout) if source.grants is None else None
            if self._monitor is not None:
                timed = attrs.evolve(plugin.impl("setup", setup), shape=Shape(is_async=is_async(setup)))
                setup = monitored(timed, self._monitor)
            await call_within(seconds, setup, PluginApi(staging), ctx)
            return staging.commit()
        except FAILURES as error:
            failure = _setup_failure(plugin, error)
        finally:
            staging.is_open = False
        await self._lifetimes.pop().end()
        self._leave_out(plugin, "setup", failure)
        return None

    def _activate(self, hosts: Contributions, ready: dict[Plugin, Contributions], order: dict[str, list[Impl]]) -> None:
        names = {plugin.name for plugin in ready}
        order = {hook: [self._wrap(impl) for impl in impls if impl.plugin in names] for hook, impls in order.items()}
        is_heard = self._has_listener or "hook-decision" in events_wanted(order["on_event"])
        self._hooks = Hooks(order, self._report if is_heard else None)
        self._contributions = merge([hosts, *ready.values()])
        self._plugins = tuple(
            PluginInfo(p.name, _manifest_now(p), made, p.source.file, p.source.origin, p.instance, p.source.observed)
            for p, made in ready.items()
        )
        self.holds_stream = any(plugin.manifest.hold_stream and not plugin.observed for plugin in self._plugins)
        leading = leading_guards(list(ready), {plugin for plugin, made in ready.items() if made.message_builders})
        for plugin, made in ready.items():
            self._shaper.add(plugin, made, leads=plugin in leading)

    def _timed(self, impl: Impl) -> Impl:
        return impl if self._monitor is None else attrs.evolve(impl, function=monitored(impl, self._monitor))

    def _leave_out(self, plugin: Plugin, phase: str, error: PluginError) -> None:
        """Record a failure, and raise it unless the rest may go on without this plugin."""
        source, guard = plugin.source, plugin.guard
        self._failures.append(PluginFailure(plugin.name, phase, error, source.file, source.origin, guard))
        if guard:
            error.add_note(why_needed(source))
        if guard or not (self._tolerant or source.optional):
            raise error
        log.warning("%s\nGoing on without it.", error)

    async def _dispose(self) -> None:
        lifetimes, self._lifetimes = self._lifetimes, []
        async with contextlib.AsyncExitStack() as stack:
            for lifetime in lifetimes:
                stack.push_async_callback(lifetime.end)

    async def _tell_observers(self, snapshot: Snapshot, decision: Decision) -> None:
        await self.hook.on_event(Event("hook-decision", snapshot, decision=decision))


def _manifest_now(plugin: Plugin) -> Manifest:
    """A `setup` may have given its plugin a manifest that holds the stream, as its settings asked."""
    holds = getattr(getattr(plugin.instance, "manifest", None), "hold_stream", False)
    return attrs.evolve(plugin.manifest, hold_stream=True) if holds else plugin.manifest


def _mismatch(manifest: Manifest, session: SessionInfo | None) -> str | None:
    """Why the manifest's `provider_ids` or `model_ids` rule out `session`, if they do."""
    if session is not None and session.provider_id != ANY_PROVIDER:
        for noun, wanted in limits_of(manifest).items():
            if (actual := getattr(session, f"{noun}_id")) not in wanted:
                return f"it is for the {noun} {' or '.join(wanted)}, and this session's is {actual or 'unknown'}"
    return None


def _setup_failure(plugin: Plugin, error: BaseException) -> PluginError:
    location = locate(error, plugin.location) or plugin.location
    if isinstance(error, PluginError) and error.plugin == plugin.name:
        if plugin.source.grants is not None:
            return error  # It was located in the worker.
        return type(error)(error.problem, error.plugin, location).with_traceback(error.__traceback__)
    if isinstance(error, OverranError):
        problem = f"setup timed out: {error}. Move slow work to ctx.start_task, or raise hook_timeout."
        return PluginError(problem, plugin.name, plugin.location)
    failure = PluginError(f"setup(api, ctx) raised {describe(error)}", plugin.name, location)
    failure.__cause__ = error
    return failure
