"""One conversation with its own plugins."""

from __future__ import annotations

import contextlib
import contextvars
from typing import Any, Self

import anyio
import attrs
from anyio.abc import TaskGroup

from ..agent.calls import host_policy
from ..agent.loop import Loop
from ..agent.safety import SafetyBuilder
from ..agent.state import Agent, Run, as_listener, new_id
from ..data.errors import ClineHooksError, ConfigError
from ..data.events import Event
from ..data.messages import Message
from ..data.runs import Decision, RunResult, Snapshot
from ..providers.model import Model
from ..registry.context import PluginContext, SessionInfo
from ..registry.contributions import Command
from ..registry.lifetime import GRACE_SECONDS, Lifetime
from ..registry.manager import PluginManager
from ..registry.reports import PluginFailure, PluginInfo, PluginWarning
from ..tools.tool import ToolPolicy
from .commands import CommandResult, run_command
from .config import SessionConfig, misspelt_settings
from .loader import Lineage, Loader, PluginSet
from .models import built_in_providers, create_model, identify
from .offer import gather_offer
from .sub_agents import sub_agent_config
from .workspace import check_folder, describe_workspace

# The runs that the current code is a part of: its own, and those that wait for it as a sub-agent.
_enclosing_runs: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar("enclosing_runs", default=())


@attrs.frozen
class Shared:
    """What the sessions of one host have in common."""

    context: PluginContext
    group: TaskGroup
    git_limiter: anyio.CapacityLimiter


class Sessions:
    """The open sessions of one owner: a host, or a session with sub-agents."""

    def __init__(
        self,
        shared: Shared,
        parent: Agent | None = None,
        depth: int = 0,
        lineage: Lineage | None = None,
        root_session_id: str | None = None,
    ) -> None:
        self.shared = shared
        self.parent = parent
        self.depth = depth
        self.lineage = lineage
        self.root_session_id = root_session_id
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
    _loaded: PluginSet
    _commands: tuple[Command, ...]

    def __init__(self, config: SessionConfig, owner: Sessions) -> None:
        self._config = config
        self._owner = owner
        self._id = new_id("session")
        self._steering: list[str] = []
        self._warnings: list[PluginWarning] = []
        self._cleanup = contextlib.AsyncExitStack()
        self._children: Sessions | None = None
        self._run: Run | None = None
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
        return self._agent.history

    @property
    def plugins(self) -> tuple[PluginInfo, ...]:
        """The active plugins, in order."""
        return self._agent.manager.plugins

    @property
    def commands(self) -> tuple[Command, ...]:
        """The slash commands: the plugins', then one for each skill."""
        return self._commands

    @property
    def failures(self) -> tuple[PluginFailure, ...]:
        """The plugins that were left out, and why."""
        return self._agent.manager.failures

    @property
    def warnings(self) -> tuple[PluginWarning, ...]:
        """What was logged about the plugins while they loaded."""
        return (*self._warnings, *self._agent.manager.warnings)

    async def run(self, prompt: str | Message) -> RunResult:
        """Continue the conversation until the model is done. A stop or a failure is in the result, not raised."""
        if self._closed is not None:
            raise ClineHooksError("This session is closed. Start another, with its messages as initial_messages.")
        if self._run is not None:
            raise ClineHooksError(
                "This session is already running. Await that run, abort it, or start another session."
            )
        if not (isinstance(prompt, str) or (isinstance(prompt, Message) and prompt.role == "user")):
            raise ConfigError('A prompt must be a string, or a Message with the role "user".')
        self._run = Run(self._agent)
        enclosing = _enclosing_runs.get()
        _enclosing_runs.set((*enclosing, self._run.run_id))
        try:
            return await Loop(self._run).drive(prompt)
        finally:
            _enclosing_runs.set(enclosing)
            self._run = None
            if self._idle is not None:
                self._idle.set()
            elif self._closes_after_run:
                await self.close()

    async def run_command(self, name: str, text: str = "") -> CommandResult:
        """Call a plugin's slash command with the `text` after its name. Running a `submit_prompt` is up to you."""
        if self._closed is not None:
            raise ClineHooksError("This session is closed, and so are its plugins. Start another.")
        return await run_command(self._commands, self.plugins, name, text)

    def abort(self, reason: str = "The run was aborted.") -> None:
        """End the current run, if there is one. Its `run` call returns an `aborted` result."""
        if self._run is not None:
            self._run.abort(reason or "The run was aborted.")

    async def close(self) -> None:
        """Abort any run, close sub-agents, and dispose of the plugins. It is safe to call twice.

        Called from within its own run, it returns at once, and the session closes as that run ends.
        """
        if self._run is not None and self._run.run_id in _enclosing_runs.get():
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
            if self._run is not None:
                self.abort("The session was closed.")
                self._idle = anyio.Event()
                with anyio.move_on_after(3 * GRACE_SECONDS, shield=True):
                    await self._idle.wait()
            with anyio.CancelScope(shield=True):
                await self._cleanup.aclose()
        finally:
            self._owner.open.pop(self, None)
            self._closed.set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _open(self) -> None:
        config, shared, parent = self._config, self._owner.shared, self._owner.parent
        parent_agent_id = parent.agent_id if parent else None
        if config.cwd is not None:
            check_folder(config.cwd)
        loader = Loader(config, shared.group, self._cleanup)
        self._loaded = await loader.load(self._owner.lineage)
        candidates, self._warnings, lineage, _ = self._loaded
        root_id = self._owner.root_session_id
        info = SessionInfo(self._id, *identify(config.model), parent_agent_id, root_id, self._owner.depth)
        workspace = shared.context.workspace_info
        if workspace is None and config.cwd is not None:
            workspace = await describe_workspace(config.cwd, shared.git_limiter)
        context = attrs.evolve(
            shared.context,
            session=shared.context.session or info,
            workspace_info=workspace,
            dry_run=config.dry_run,
            host=_Services(self),
        )
        manager = PluginManager(
            candidates,
            context,
            plugin_config=config.plugin_config,
            tools=config.tools,
            providers=built_in_providers(config.base_url),
            on_decision=self._record,
            monitor=config.monitor,
            task_group=shared.group,
        )
        await manager.initialize(config.tolerate_setup_errors)
        self._cleanup.push_async_callback(manager.aclose)

        offer = await gather_offer(config, manager, shared.group, self._cleanup)
        tools, self._commands = offer.tools, offer.commands
        self._warnings += offer.warnings
        self._warnings += misspelt_settings(config, tools, [each.name for each in candidates])
        model = await self._open_model(manager)
        self._agent = Agent(
            manager=manager,
            model=model,
            group=shared.group,
            safety=SafetyBuilder(config.limits),
            session_id=self._id,
            agent_id=new_id("agent"),
            parent_agent_id=parent_agent_id,
            workspace_root=config.cwd,
            system_prompt=config.system_prompt or "",
            tools=tools,
            policies={
                name: host_policy(tool, config.tool_policies) if config.enable_tools else ToolPolicy(enabled=False)
                for name, tool in tools.items()
            },
            request_approval=config.request_tool_approval,
            listener=as_listener(config.on_event),
            max_iterations=config.max_iterations,
            history=config.initial_messages,
            steering=self._steering,
            stand_in=getattr(model, "stand_in", None),
            dry_run=config.dry_run,
        )
        self._children = Sessions(shared, self._agent, self._owner.depth + 1, lineage, root_id or self._id)
        self._cleanup.push_async_callback(self._children.close)

    async def _open_model(self, manager: PluginManager) -> Model:
        config = self._config
        if not isinstance(config.model, str):
            return config.model
        model = await create_model(config.model, manager.contributions.providers, config.base_url)
        if (close := getattr(model, "aclose", None)) is not None:
            # As with a plugin's disposer, a failure is logged and the time is bounded.
            lifetime = Lifetime(config.model, None)
            lifetime.on_dispose(close)
            self._cleanup.push_async_callback(lifetime.end)
        return model

    async def _record(self, snapshot: Snapshot, decision: Decision) -> None:
        if self._run is not None:
            self._run.decisions.append(decision)
        await self._agent.emit(Event("hook-decision", snapshot, decision=decision))


def plugin_set_of(session: Session) -> PluginSet:
    """How a session's plugins were loaded, for the tools that load them again."""
    return session._loaded


def agent_of(session: Session) -> Agent:
    """A session's insides, for the testing kit."""
    return session._agent


@attrs.frozen
class _Services:
    """The part of a session that its plugins can reach."""

    _session: Session

    def steer(self, text: str) -> None:
        self._session._steering.append(text)

    async def announce(self, text: str) -> None:
        if (run := self._session._run) is not None:
            await run.emit(Event("status-notice", run.snapshot, text))

    async def start_session(self, **changes: Any) -> Session:
        config, children = self._session._config, self._session._children
        if children is None:
            raise ClineHooksError("ctx.start_session cannot run during setup. Call it from a tool, hook or command.")
        return await children.start(sub_agent_config(config, changes, children.depth))
