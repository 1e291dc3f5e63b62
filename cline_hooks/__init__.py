"""Agent plugins as pluggy hookimpls. The names listed here are the public interface; all else is private."""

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
from .data.wire import from_wire, to_wire
