"""The settings of a gate, and of a session."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from .._util.spelling import closest
from ..agent.safety import SafetyLimits
from ..data.errors import ConfigError, WireError
from ..data.events import Event
from ..data.messages import Message
from ..data.wire import from_wire
from ..hooks.answers import read_messages
from ..hooks.monitor import Monitor
from ..loading.settings import FILE_HOOKS
from ..providers.model import Model
from ..registry.manifest import is_duration
from ..registry.reports import PluginWarning, warn
from ..tools.tool import ApprovalRequest, Tool, ToolPolicy


def _is_list(config: object, field: attrs.Attribute[Any], value: object) -> None:
    if not isinstance(value, list | tuple):
        raise ConfigError(f"The setting {field.name} must be a list, not a {type(value).__name__}. Put it in [...].")


def _is_model(config: object, field: object, value: Any) -> None:
    if isinstance(value, str):
        if not all(value.partition(":")):
            raise ConfigError(f'The model "{value}" must be written as provider:model-id, such as "openai:gpt-5".')
    elif not callable(getattr(value, "stream", None)):
        raise ConfigError(
            'SessionConfig.model must be "provider:model-id", or an object with a stream(request) method.'
        )


def _is_count(config: object, field: object, value: Any) -> None:
    if value is not None and not (isinstance(value, int) and value >= 1):
        raise ConfigError("SessionConfig.max_iterations must be a whole number from 1 up, or None for no limit.")


def _is_function(config: object, field: attrs.Attribute[Any], value: object) -> None:
    if value is not None and not callable(value):
        raise ConfigError(f"The setting {field.name} must be a function, not a {type(value).__name__}.")


def _is_seconds(config: object, field: attrs.Attribute[Any], value: Any) -> None:
    if not is_duration(value):
        raise ConfigError(f"The setting {field.name} must be a number of seconds above zero.")


def _is_grants(config: object, field: object, value: Any) -> None:
    if not isinstance(value, Mapping) or not all(isinstance(names, list | tuple) for names in value.values()):
        raise ConfigError('The setting sandbox_grants must give a list for each plugin: {"name": ["VARIABLE"]}.')


def _is_limits(config: object, field: object, value: object) -> None:
    if not isinstance(value, SafetyLimits):
        raise ConfigError(f"SessionConfig.limits must be a SafetyLimits(...), not a {type(value).__name__}.")


def _read_messages(value: Sequence[Message | Mapping[str, Any]]) -> tuple[Message, ...]:
    try:
        return read_messages(value)
    except WireError as error:
        raise WireError(f"SessionConfig.initial_messages: {error}") from None


def _read_policies(value: Mapping[str, ToolPolicy | Mapping[str, Any]] | None) -> dict[str, ToolPolicy]:
    policies = {}
    for name, policy in (value or {}).items():
        try:
            # Objects are checked too, or `auto_approve="no"` would count as a yes.
            policies[name] = _check_policy(policy) if isinstance(policy, ToolPolicy) else from_wire(policy, ToolPolicy)
        except WireError as error:
            raise WireError(f'The setting tool_policies["{name}"]: {error}') from None
    return policies


def _check_policy(policy: ToolPolicy) -> ToolPolicy:
    if not all(isinstance(flag, bool | None) for flag in (policy.enabled, policy.auto_approve)):
        raise WireError("enabled and auto_approve must be True, False or None.")
    return policy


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
        request_tool_approval: Gets an `ApprovalRequest`, and returns `True` to let the call run.
        max_iterations: The run fails rather than make more model requests than this.
        initial_messages: A conversation to continue.
        mcp_timeout: The seconds that an MCP server has to connect and list its tools.
        limits: When the safety builder cuts a text.
    """

    model: Model | str = attrs.field(validator=_is_model)
    base_url: str | None = None
    system_prompt: str = ""
    max_iterations: int | None = attrs.field(default=None, validator=_is_count)
    initial_messages: tuple[Message, ...] = attrs.field(default=(), converter=_read_messages, repr=False)
    limits: SafetyLimits = attrs.field(default=SafetyLimits(), validator=_is_limits)


def misspelt_settings(config: GateConfig, tools: Iterable[str], plugins: Iterable[str]) -> list[PluginWarning]:
    """Warn of each entry whose name is a slip away from a tool's or a plugin's, and so has no effect."""
    warnings = []
    for setting, known in ("tool_policies", {"*", *tools}), ("plugin_config", {FILE_HOOKS, *plugins}):
        given = set(getattr(config, setting))
        for name in sorted(given - known):
            if match := closest(name, sorted(known - given), cutoff=0.8):
                problem = f'{setting} has an entry for "{name}", which does not exist. Did you mean "{match}"?'
                warnings.append(warn("unknown_setting_target", "the host", problem))
    return warnings
