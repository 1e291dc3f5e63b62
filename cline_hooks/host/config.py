"""The settings of a gate, and of a session."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from .._util.spelling import suggest
from ..agent.safety import SafetyLimits
from ..data.errors import ClineHooksError, ConfigError, WireError
from ..data.events import Event
from ..data.frozen import EMPTY, freeze
from ..data.messages import Message
from ..hooks.answers import read_messages, read_policy
from ..hooks.monitor import Monitor
from ..providers.model import Model
from ..registry.context import SubAgentSettings
from ..registry.manifest import is_duration
from ..tools.tool import ApprovalRequest, Tool, ToolPolicy
from .models import identify

MAX_DEPTH = 4
"""How many levels of sub-agents a session may have."""


def _must(be: str, test: Callable[[Any], object]) -> Callable[[object, attrs.Attribute[Any], Any], None]:
    def validate(config: object, field: attrs.Attribute[Any], value: object) -> None:
        if not test(value):
            raise ConfigError(f"The setting {field.name} must be {be}.")

    return validate


_is_list = _must("a list. Put it in [...]", lambda value: isinstance(value, list | tuple))
_is_count = _must(
    "a whole number from 1 up, or None for no limit", lambda n: n is None or (isinstance(n, int) and n > 0)
)
_is_whole = _must("a whole number from 0 up", lambda n: isinstance(n, int) and n >= 0)
_is_function = _must("a function", lambda value: value is None or callable(value))
_is_seconds = _must("a number of seconds above zero", is_duration)
_is_limits = _must("a SafetyLimits(...)", lambda value: isinstance(value, SafetyLimits))
_is_options = _must('a dict, such as {"temperature": 0}', lambda value: isinstance(value, Mapping))
_is_grants = _must(
    'a list for each plugin: {"name": ["VARIABLE"]}',
    lambda value: isinstance(value, Mapping) and all(isinstance(names, list | tuple) for names in value.values()),
)
_is_model = _must(
    'provider:model-id, such as "openai:gpt-5.6-terra", or an object with a stream(request) method',
    lambda value: all(value.partition(":")) if isinstance(value, str) else callable(getattr(value, "stream", None)),
)


def _read_messages(value: Sequence[Message | Mapping[str, Any]]) -> tuple[Message, ...]:
    try:
        return read_messages(value)
    except WireError as error:
        raise WireError(f"SessionConfig.initial_messages: {error}") from None


def _read_policies(value: Mapping[str, ToolPolicy | Mapping[str, Any]] | None) -> dict[str, ToolPolicy]:
    policies = {}
    for name, policy in (value or {}).items():
        try:
            policies[name] = read_policy(policy)
        except WireError as error:
            raise WireError(f'The setting tool_policies["{name}"]: {error}') from None
    return policies


def _read_folder(value: str | os.PathLike[str] | None) -> Path | None:
    return None if value is None else Path(value).expanduser().resolve()


@attrs.frozen(kw_only=True)
class GateConfig:
    """The settings that need no model. `SessionConfig` describes each."""

    cwd: Path | None = attrs.field(default=None, converter=_read_folder)
    tools: Sequence[Tool] = attrs.field(default=(), validator=_is_list)
    enable_tools: bool = True
    extensions: Sequence[Any] = attrs.field(default=(), validator=_is_list)
    plugin_paths: Sequence[str | os.PathLike[str]] = attrs.field(default=(), validator=_is_list)
    discover: bool = False
    file_hooks: bool = True
    trust_workspace: bool = False
    sandbox: bool = False
    sandbox_grants: Mapping[str, Sequence[str]] = attrs.field(factory=dict, validator=_is_grants)
    sandbox_import_timeout: float = attrs.field(default=30, validator=_is_seconds)
    strict: bool = False
    tolerate_setup_errors: bool = False
    plugin_config: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict, repr=False)
    dry_run: bool = False
    on_event: Callable[[Event], Any] | None = attrs.field(default=None, validator=_is_function)
    monitor: Monitor | None = attrs.field(default=None, validator=_is_function)
    tool_policies: Mapping[str, ToolPolicy] = attrs.field(default=None, converter=_read_policies)
    request_tool_approval: Callable[[ApprovalRequest], Any] | None = attrs.field(default=None, validator=_is_function)
    mcp_timeout: float = attrs.field(default=30, validator=_is_seconds)
    observe: Sequence[str] = attrs.field(default=(), validator=_is_list)
    max_continues: int = attrs.field(default=3, validator=_is_whole)


@attrs.frozen(kw_only=True)
class SessionConfig(GateConfig):
    """Everything that one session needs. The library adds no plugin or tool that it was not given.

    Attributes:
        model: A `Model`, or `"provider:model-id"`.
        base_url: Another server for the built-in `anthropic` or `openai` provider.
        system_prompt: The plugins' rules follow it.
        cwd: The workspace. Without one there is none: the process's directory is never assumed.
        tools: The host's own tools.
        enable_tools: False hides every tool from the model, and refuses every call.
        extensions: Plugins as modules, instances or classes.
        plugin_paths: Plugin files, folders and bundled names. Relative paths start from `cwd`.
        discover: Also load the user's plugins, settings, file hooks and skills and, once trusted, the workspace's.
        file_hooks: False leaves the scripts in Cline's hook folders out of what is discovered.
        trust_workspace: Skip the trust check.
        sandbox: Run each plugin file in a worker process of its own. Objects and bundled plugins stay in this one.
        sandbox_grants: The environment variables that a worker may read, by plugin name, or `"*"` for all plugins.
        sandbox_import_timeout: The seconds that a worker has to start and import its plugin.
        strict: Refuse to start if a discovered plugin fails.
        tolerate_setup_errors: Leave out any plugin that fails, unless it is a guard.
        plugin_config: Each plugin's `ctx.config`, by name.
        dry_run: Execute no tool, and set `ctx.dry_run`.
        on_event: The host's own listener, plain or async.
        monitor: `monitor(plugin, hook, seconds)` is told the time of each hookimpl call, import and setup.
        tool_policies: By tool name, or `"*"` for the rest.
        request_tool_approval: Gets an `ApprovalRequest`, and returns `True` to let the call run. It may also return
            `{"approved": False, "reason": ...}`, and the model gets the reason.
        observe: The names of plugins to try without obeying them.
        max_continues: How often in one run plugins may ask for another turn.
        max_iterations: The run fails rather than make more model requests than this.
        initial_messages: A conversation to continue.
        mcp_timeout: The seconds that an MCP server has to connect and list its tools. A longer `timeout` in Cline's
            MCP settings, which `discover` reads, extends it.
        limits: When the safety builder cuts a text.
        model_options: Options for every request, over the model's own. `before_model` hooks can change them.
    """

    model: Model | str = attrs.field(validator=_is_model)
    base_url: str | None = None
    system_prompt: str = ""
    max_iterations: int | None = attrs.field(default=None, validator=_is_count)
    initial_messages: tuple[Message, ...] = attrs.field(default=(), converter=_read_messages, repr=False)
    limits: SafetyLimits = attrs.field(default=SafetyLimits(), validator=_is_limits)
    model_options: Mapping[str, Any] = attrs.field(default=EMPTY, converter=freeze, validator=_is_options)


@attrs.frozen(kw_only=True)
class CommandLineConfig(SessionConfig):
    """A session's settings, and one that the library does not offer. Sub-agents inherit it with the rest."""

    mcp_needs_approval: Callable[[], bool] = lambda: False
    """Called for each MCP tool that `plugins.toml` says nothing of."""


def sub_agent_config(parent: SessionConfig, changes: Mapping[str, Any], depth: int) -> SessionConfig:
    """The parent's settings with `changes`, for a sub-agent `depth` levels down."""
    if depth > MAX_DEPTH:
        raise ClineHooksError(f"Sub-agents nest at most {MAX_DEPTH} deep. Do this work in the current session.")
    for name in changes:
        if name not in SubAgentSettings.__annotations__:
            raise ConfigError(f'A sub-agent cannot set "{name}". {suggest(name, SubAgentSettings.__annotations__)}')
    settings = {"initial_messages": (), **changes}
    settings["enable_tools"] = parent.enable_tools and changes.get("enable_tools", True)
    if identify(changes.get("model", parent.model))[0] != identify(parent.model)[0]:
        settings |= {"base_url": None, "model_options": EMPTY}  # They were meant for the other provider.
    return attrs.evolve(parent, **settings)
