"""Agent plugins as pluggy hookimpls. The names listed here are the public interface; all else is private."""

import importlib as _importlib
import typing as _typing

from .data.errors import (
    CapabilityError,
    ClineHooksError,
    ConfigError,
    HookError,
    ManifestError,
    ModelError,
    PluginError,
    RegistryFrozenError,
    WireError,
)
from .data.events import Event
from .data.messages import ImagePart, Message, ReasoningPart, TextPart, ToolCall, ToolResultPart
from .data.models import Finish, Model, ModelRequest, ReasoningDelta, TextDelta
from .data.runs import Decision, RunResult, Snapshot, Usage
from .data.tools import ApprovalRequest, Tool, ToolContext, ToolPolicy, ToolResult
from .data.typed_tools import create_tool
from .data.wire import from_wire, to_wire
from .hooks.answers import (
    AfterModelResult,
    AfterToolResult,
    BeforeModelResult,
    BeforeRunResult,
    BeforeToolResult,
    Skip,
    Stop,
)
from .hooks.contexts import render_contexts
from .hooks.specs import hookimpl
from .registry.api import PluginApi
from .registry.automation import AutomationEvent
from .registry.context import ClientInfo, PluginContext, SessionInfo, WorkspaceInfo
from .registry.contributions import AutomationEventType, Command, McpServer, MessageBuilder, Provider, Rule
from .registry.manifest import Manifest
from .registry.telemetry import TelemetryService

if _typing.TYPE_CHECKING:
    from .agent.safety import SafetyLimits
    from .host.automation import Automation
    from .host.commands import CommandResult
    from .host.config import SessionConfig
    from .host.core import ClineCore
    from .host.otel import OpenTelemetryService
    from .host.session import Session
    from .loading.assets import Asset, find_assets
    from .loading.trust import UntrustedWorkspaceError
    from .providers.anthropic import AnthropicModel
    from .providers.openai import OpenAIModel
    from .providers.scripted import ScriptedModel
    from .registry.manager import PluginManager

# What only a host needs is imported on first use. A plugin's own tests and its worker process never pay for it.
_HOST_NAMES = {
    "SafetyLimits": ".agent.safety",
    "Automation": ".host.automation",
    "OpenTelemetryService": ".host.otel",
    "Asset": ".loading.assets",
    "find_assets": ".loading.assets",
    "CommandResult": ".host.commands",
    "SessionConfig": ".host.config",
    "ClineCore": ".host.core",
    "Session": ".host.session",
    "UntrustedWorkspaceError": ".loading.trust",
    "AnthropicModel": ".providers.anthropic",
    "OpenAIModel": ".providers.openai",
    "ScriptedModel": ".providers.scripted",
    "PluginManager": ".registry.manager",
}

__all__ = [
    "AfterModelResult",
    "AfterToolResult",
    "AnthropicModel",
    "ApprovalRequest",
    "Asset",
    "Automation",
    "AutomationEvent",
    "AutomationEventType",
    "BeforeModelResult",
    "BeforeRunResult",
    "BeforeToolResult",
    "CapabilityError",
    "ClientInfo",
    "ClineCore",
    "ClineHooksError",
    "Command",
    "CommandResult",
    "ConfigError",
    "Decision",
    "Event",
    "Finish",
    "HookError",
    "ImagePart",
    "Manifest",
    "ManifestError",
    "McpServer",
    "Message",
    "MessageBuilder",
    "Model",
    "ModelError",
    "ModelRequest",
    "OpenAIModel",
    "OpenTelemetryService",
    "PluginApi",
    "PluginContext",
    "PluginError",
    "PluginManager",
    "Provider",
    "ReasoningDelta",
    "ReasoningPart",
    "RegistryFrozenError",
    "Rule",
    "RunResult",
    "SafetyLimits",
    "ScriptedModel",
    "Session",
    "SessionConfig",
    "SessionInfo",
    "Skip",
    "Snapshot",
    "Stop",
    "TelemetryService",
    "TextDelta",
    "TextPart",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolPolicy",
    "ToolResult",
    "ToolResultPart",
    "UntrustedWorkspaceError",
    "Usage",
    "WireError",
    "WorkspaceInfo",
    "create_tool",
    "find_assets",
    "from_wire",
    "hookimpl",
    "render_contexts",
    "to_wire",
]


if not _typing.TYPE_CHECKING:  # Type checkers would take any misspelt name for an attribute.

    def __getattr__(name: str) -> object:
        if name not in _HOST_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(_importlib.import_module(_HOST_NAMES[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
