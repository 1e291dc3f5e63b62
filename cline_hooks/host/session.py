"""One conversation with its own plugins."""

from __future__ import annotations

import contextlib
import contextvars
from typing import Any, NamedTuple, Self

import anyio
import attrs

from .._util.tasks import GRACE_SECONDS
from ..agent.loop import Agent
from ..agent.safety import SafetyBuilder
from ..data.errors import ClineHooksError
from ..data.messages import Message
from ..data.runs import RunResult, new_id
from ..gate.commands import CommandResult
from ..gate.gate import Gate
from ..gate.state import Spent
from ..providers.model import Model
from ..registry.context import SessionInfo
from ..registry.contributions import Command
from ..registry.lifetime import Lifetime
from ..registry.manager import PluginManager
from ..registry.plugin import Plugin
from ..registry.reports import PluginFailure, PluginInfo, PluginWarning
from .config import SessionConfig, sub_agent_config
from .gates import build_gate
from .loader import Loader
from .models import create_model, identify
from .site import Site

# The runs that the current code is a part of: its own, and those that wait for it as a sub-agent.
_enclosing_runs: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar("enclosing_runs", default=())


class _Parent(NamedTuple):
    """What a session's sub-agents inherit."""

    info: SessionInfo
    agent_id: str
    plugins: list[Plugin]
    spent: Spent


class Sessions:
    """The open sessions of one owner: a host, or a session with sub-agents."""

    def __init__(self, site: Site, parent: _Parent | None = None) -> None:
        self.site = site
        self.parent = parent
        self.open: dict[Session, None] = {}
        self._closed = False

    async def start(self, config: SessionConfig) -> Session:
        """Start a session that ends with the others at the latest."""
        session = Session(config, self)
        try:
            if not self._closed:
                await session._open()
            if self._closed:
                raise ClineHooksError("The host or parent session has closed, so no session can start in it.")
        except BaseException:
            await session.close()
            raise
        self.open[session] = None
        return session

    async def close(self) -> None:
        """Close them all, the latest first."""
        self._closed = True
        async with contextlib.AsyncExitStack() as stack:
            for session in self.open:
                session.abort("The session was closed.")
                stack.push_async_callback(session.close)


class Session:
    """A conversation. Get one from `ClineCore.start`; it closes with its host at the latest."""

    _agent: Agent

    def __init__(self, config: SessionConfig, owner: Sessions) -> None:
        self._config = config
        self._owner = owner
        self._id = new_id("session")
        self._loader = Loader(config, owner.site)
        self._children: Sessions | None = None
        self._run_id: str | None = None
        self._idle: anyio.Event | None = None
        self._closed: anyio.Event | None = None
        self._closes_after_run = False

    @property
    def session_id(self) -> str:
        """The id that plugins, tools and snapshots see."""
        return self._id

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation so far."""
        return self._agent.history if self._agent.run is None else self._agent.run.messages

    @property
    def gate(self) -> Gate:
        """The gate that every step of this session's runs goes through."""
        return self._agent.gate

    @property
    def plugins(self) -> tuple[PluginInfo, ...]:
        """The active plugins, in order."""
        return self.gate.plugins

    @property
    def commands(self) -> tuple[Command, ...]:
        """The slash commands: the plugins', then one for each skill."""
        return self.gate.commands

    @property
    def failures(self) -> tuple[PluginFailure, ...]:
        """The plugins that were left out, and why."""
        return self.gate.failures

    @property
    def warnings(self) -> tuple[PluginWarning, ...]:
        """What was logged about the plugins while they loaded."""
        return self.gate.warnings

    async def run(self, prompt: str | Message) -> RunResult:
        """Continue the conversation until the model is done. A stop or a failure is in the result, not raised."""
        if self._closed is not None:
            raise ClineHooksError("This session is closed. Start another, with its messages as initial_messages.")
        if self._run_id is not None:
            raise ClineHooksError(
                "This session is already running. Await that run, abort it, or start another session."
            )
        run = self.gate.run(prompt, self._agent.history)
        self._run_id = run.snapshot.run_id
        enclosing = _enclosing_runs.get()
        _enclosing_runs.set((*enclosing, self._run_id))
        try:
            return await self._agent.drive(run)
        finally:
            _enclosing_runs.set(enclosing)
            self._run_id = None
            if self._idle is not None:
                self._idle.set()
            elif self._closes_after_run:
                await self.close()

    async def run_command(self, name: str, text: str = "") -> CommandResult:
        """Call a plugin's slash command with the `text` after its name. Running a `submit_prompt` is up to you."""
        return await self.gate.run_command(name, text)

    def abort(self, reason: str = "The run was aborted.") -> None:
        """End the current run, if there is one. Its `run` call returns an `aborted` result."""
        if self._run_id is not None:
            self._agent.abort(reason or "The run was aborted.")

    async def close(self) -> None:
        """Abort any run, close sub-agents, and dispose of the plugins. It is safe to call twice.

        Called from within its own run, it returns at once, and the session closes as that run ends.
        """
        if self._run_id in _enclosing_runs.get():
            self._closes_after_run = True
            self.abort("The session was closed.")
            return
        if self._closed is not None:
            # Bounded, because the caller may be one of the tasks that the first call is waiting for.
            with anyio.move_on_after(3 * GRACE_SECONDS, shield=True):
                await self._closed.wait()
            return
        self._closed = anyio.Event()
        try:
            if self._run_id is not None:
                self.abort("The session was closed.")
                self._idle = anyio.Event()
                with anyio.move_on_after(3 * GRACE_SECONDS, shield=True):
                    await self._idle.wait()
            await self._loader.aclose()
        finally:
            self._owner.open.pop(self, None)
            self._closed.set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _open(self) -> None:
        config, loader, parent = self._config, self._loader, self._owner.parent
        info = SessionInfo(self._id, *identify(config.model))
        if parent is not None:
            root_id, depth = parent.info.root_session_id or parent.info.session_id, parent.info.depth + 1
            info = attrs.evolve(info, parent_agent_id=parent.agent_id, root_session_id=root_id, depth=depth)
        plugins = await (loader.load() if parent is None else loader.load_again(parent.plugins))
        spent = parent.spent if parent else Spent()
        gate = await build_gate(loader, plugins, info, config.base_url, self._start_sub_agent, spent)
        model, safety = await self._open_model(gate.manager), SafetyBuilder(config.limits)
        prompt, history = config.system_prompt or "", config.initial_messages
        self._agent = Agent(gate, model, safety, prompt, config.max_iterations, history, config.model_options)
        active = {each.name for each in gate.plugins}
        plugins = [each.on_terms(follows=True) if each.claim and each.name in active else each for each in plugins]
        self._children = Sessions(loader.site, _Parent(info, gate.agent_id, plugins, spent))
        loader.cleanup.push_async_callback(self._children.close)

    async def _open_model(self, manager: PluginManager) -> Model:
        config = self._config
        if not isinstance(config.model, str):
            return config.model
        model = await create_model(config.model, manager.contributions.providers, config.base_url)
        if (close := getattr(model, "aclose", None)) is not None:
            # As with a plugin's disposer, a failure is logged and the time is bounded.
            lifetime = Lifetime(config.model, None)
            lifetime.on_dispose(close)
            self._loader.cleanup.push_async_callback(lifetime.end)
        return model

    async def _start_sub_agent(self, **changes: Any) -> Session:
        if (children := self._children) is None or children.parent is None:
            raise ClineHooksError("ctx.start_session cannot run during setup. Call it from a tool, hook or command.")
        return await children.start(sub_agent_config(self._config, changes, children.parent.info.depth + 1))
