"""Agent plugins as pluggy hookimpls. The names listed here are the public interface; all else is private."""

from .agent.safety import SafetyLimits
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
from .host.commands import CommandResult
from .host.config import SessionConfig
from .host.core import ClineCore
from .host.session import Session
from .loading.trust import UntrustedWorkspaceError
from .providers.anthropic import AnthropicModel
from .providers.openai import OpenAIModel
from .providers.scripted import ScriptedModel
from .registry.api import PluginApi
from .registry.context import ClientInfo, PluginContext, SessionInfo, WorkspaceInfo
from .registry.contributions import AutomationEventType, Command, McpServer, MessageBuilder, Provider, Rule
from .registry.manager import PluginManager
from .registry.manifest import Manifest

__all__ = [
    "AfterModelResult",
    "AfterToolResult",
    "AnthropicModel",
    "ApprovalRequest",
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
    "from_wire",
    "hookimpl",
    "render_contexts",
    "to_wire",
]
