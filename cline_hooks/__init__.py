"""Agent plugins as pluggy hookimpls. The names listed here are the public interface; all else is private."""

import importlib as _importlib

__version__ = "0.1.0"

# Each is imported on first use, so that a plugin's tests and its worker never pay for a host.
# Type checkers read __init__.pyi instead.
_MODULES = {
    ".agent.safety": "SafetyLimits",
    ".data.errors": (
        "CapabilityError ClineHooksError ConfigError HookError ManifestError "
        "ModelError PluginError RegistryFrozenError RunStopped WireError"
    ),
    ".data.events": "Event",
    ".data.messages": "ImagePart Message ReasoningPart TextPart ToolCall ToolResultPart",
    ".data.runs": "Decision RunResult Snapshot Usage",
    ".data.wire": "from_wire to_wire",
    ".gate.commands": "CommandResult",
    ".gate.gate": "Gate",
    ".gate.judge": "Ticket",
    ".gate.run": "GateRun",
    ".hooks.answers": "AfterModelResult AfterToolResult BeforeModelResult BeforeRunResult BeforeToolResult Skip Stop",
    ".hooks.contexts": "render_contexts",
    ".hooks.specs": "hookimpl",
    ".host.automation": "Automation",
    ".host.config": "SessionConfig",
    ".host.core": "ClineCore",
    ".host.gates": "open_gate",
    ".host.otel": "OpenTelemetryService",
    ".host.session": "Session",
    ".loading.assets": "Asset find_assets",
    ".loading.trust": "UntrustedWorkspaceError",
    ".providers.anthropic": "AnthropicModel",
    ".providers.model": "Finish Model ModelRequest ReasoningDelta TextDelta",
    ".providers.openai": "OpenAIModel",
    ".providers.scripted": "ScriptedModel",
    ".registry.api": "PluginApi",
    ".registry.automation": "AutomationEvent",
    ".registry.context": "ClientInfo PluginContext SessionInfo WorkspaceInfo",
    ".registry.contributions": "AutomationEventType Command Contributions McpServer MessageBuilder Provider Rule",
    ".registry.manager": "PluginManager",
    ".registry.manifest": "Manifest",
    ".registry.reports": "PluginFailure PluginInfo PluginWarning",
    ".registry.telemetry": "TelemetryService",
    ".tools.functions": "create_tool",
    ".tools.tool": "ApprovalRequest Tool ToolContext ToolPolicy ToolResult",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_importlib.import_module(_HOMES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
