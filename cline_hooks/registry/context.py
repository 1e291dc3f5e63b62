"""The `ctx` that a plugin's `setup` receives."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, TypeVarTuple, Unpack, cast

import attrs

from ..data.errors import ClineHooksError, ConfigError
from ..data.events import Event
from ..data.frozen import EMPTY
from ..data.messages import Message
from ..providers.model import Model
from ..tools.functions import structure_settings
from .automation import AutomationSink, PluginAutomation
from .contributions import AutomationEventType
from .lifetime import Lifetime
from .telemetry import PluginLogger, PluginTelemetry, TelemetryService

if TYPE_CHECKING:
    from ..host.session import Session

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_LOGGER = logging.getLogger("cline_hooks.plugin")


@attrs.frozen
class SessionInfo:
    """The session that a plugin serves, and its model where that is known.

    A sub-agent's has its parent's agent id, the id of the session at the top of its family, and a `depth` from 1.
    """

    session_id: str
    provider_id: str | None = None
    model_id: str | None = None
    parent_agent_id: str | None = None
    root_session_id: str | None = None
    depth: int = 0


@attrs.frozen
class ClientInfo:
    """The application that hosts the agent."""

    name: str
    version: str | None = None


@attrs.frozen
class WorkspaceInfo:
    """The session's folder, and what git said of it when the session started. Remote URLs carry no credentials."""

    root_path: Path = attrs.field(converter=Path)
    hint: str | None = None
    latest_git_branch_name: str | None = None
    latest_git_commit_hash: str | None = None
    associated_remote_urls: tuple[str, ...] = ()


class SubAgentSettings(TypedDict, total=False):
    """All that a sub-agent may do differently. Plugins, policies and approval are not here: it is no way round them."""

    model: Model | str
    system_prompt: str
    max_iterations: int | None
    initial_messages: Sequence[Message | Mapping[str, Any]]
    enable_tools: bool
    on_event: Callable[[Event], object] | None


@attrs.frozen
class HostServices:
    """What only a host can do for a plugin: queue a user message, emit a `status-notice`, and start a sub-agent."""

    steer: Callable[[str], None]
    announce: Callable[[str], Awaitable[None]]
    start_session: Callable[..., Awaitable[Session]] | str
    """Or, as the end of a sentence, why it cannot."""
    skill_folders: Sequence[Path] | None = None
    """The host adds to these after the plugins' setup, so they cannot be told to another process."""


# A host passes its own service, and a plugin reads the stamped one that `context_for` makes of it.
def _automation(sink: AutomationSink | None) -> PluginAutomation | None:
    return cast("PluginAutomation | None", sink)


def _telemetry(service: TelemetryService | None) -> PluginTelemetry | None:
    return cast("PluginTelemetry | None", service)


@attrs.frozen(kw_only=True)
class PluginContext:
    """The second argument of `setup(api, ctx)`. Without a host, most fields are `None`.

    Give one to `PluginManager` to say what plugins may know. Each plugin gets a copy, with its own `config`,
    `logger` and lifetime. `dry_run` is true while a plugin is being exercised rather than used.
    """

    session: SessionInfo | None = None
    client: ClientInfo | None = None
    user: Any = None
    workspace_info: WorkspaceInfo | None = None
    automation: PluginAutomation | None = attrs.field(default=None, converter=_automation)
    telemetry: PluginTelemetry | None = attrs.field(default=None, converter=_telemetry)
    logger: logging.Logger | logging.LoggerAdapter[Any] = _LOGGER
    config: Mapping[str, Any] = attrs.field(default=EMPTY, repr=False)
    dry_run: bool = False
    _host: HostServices | None = attrs.field(default=None, repr=False)
    _lifetime: Lifetime | None = attrs.field(default=None, repr=False)

    @property
    def cwd(self) -> Path | None:
        """The workspace's folder, if there is one."""
        return self.workspace_info.root_path if self.workspace_info else None

    @property
    def skill_folders(self) -> tuple[Path, ...] | None:
        """The resolved folders of the skills that the model may use, or `None` in a sandbox, which is not told.

        Skills are found after `setup`, so ask for this in a tool or a hook.
        """
        folders = self._host.skill_folders if self._host else ()
        return None if folders is None else tuple(folders)

    def config_as(self, cls: type[T]) -> T:
        """`config` as an instance of your attrs class or dataclass. A wrong or unknown key raises `ConfigError`."""
        return structure_settings(self.config, cls)

    def on_dispose(self, function: Callable[[], object]) -> None:
        """Call `function`, plain or async, when the session ends or this plugin's setup fails."""
        self._own_lifetime().on_dispose(function)

    def start_task(self, function: Callable[[*Ts], Awaitable[object]], *args: *Ts) -> None:
        """Run the async `function(*args)` in the background until the session ends. A failure is logged."""
        self._own_lifetime().start_task(function, *args)

    def steer(self, text: str) -> None:
        """Add a user message before the next model request, of this run or the next. Needs a host."""
        host = self._own_host("steer")
        if not isinstance(text, str) or not text.strip():
            raise ConfigError("ctx.steer takes a string that is not blank.")
        host.steer(text)

    async def start_session(self, **changes: Unpack[SubAgentSettings]) -> Session:
        """Start a sub-agent's `Session`, with this session's plugins and policies. It ends with this session."""
        if isinstance(start := self._own_host("start_session").start_session, str):
            raise ClineHooksError(f"ctx.start_session cannot {start}.")
        return await start(**changes)

    def _own_lifetime(self) -> Lifetime:
        if self._lifetime is None:
            raise ClineHooksError("This context belongs to no plugin. Use the ctx that setup(api, ctx) receives.")
        return self._lifetime

    def _own_host(self, method: str) -> HostServices:
        if self._host is None:
            raise ClineHooksError(f"ctx.{method} needs a host. Run the plugin in a gate or a session.")
        return self._host


def context_for(
    shared: PluginContext,
    plugin: str,
    config: Mapping[str, Any],
    lifetime: Lifetime,
    event_types: Callable[[], Sequence[AutomationEventType]] | None,
) -> PluginContext:
    """One plugin's copy of the shared context. It has no `event_types` without the capability to declare any."""
    session_id = shared.session.session_id if shared.session else None
    base = shared.logger.logger if isinstance(shared.logger, logging.LoggerAdapter) else shared.logger
    sink = shared.automation
    # Two dots in a row, as a script's name may give, make `logging` pass over the parent and its level.
    logger = (base or _LOGGER).getChild(plugin.lstrip("./").replace("..", "."))
    return attrs.evolve(
        shared,
        config=config,
        automation=PluginAutomation(sink, plugin, session_id, event_types)
        if sink is not None and event_types
        else None,
        telemetry=None if shared.telemetry is None else PluginTelemetry(shared.telemetry, plugin, session_id),
        logger=PluginLogger(logger, {"plugin_name": plugin, "session_id": session_id}),
        lifetime=lifetime,
    )
