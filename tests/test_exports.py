import importlib.metadata
import inspect
import subprocess
import sys

import pytest

import cline_hooks

EXPORTS = {name: getattr(cline_hooks, name) for name in cline_hooks.__all__}


def test_the_list_is_exactly_the_public_attributes():
    public = [name for name, value in vars(cline_hooks).items() if name[0] != "_" and not inspect.ismodule(value)]
    assert sorted(public) == cline_hooks.__all__


SURFACE = {
    "cline_hooks": """
        AfterModelResult AfterToolResult AnthropicModel ApprovalRequest Asset Automation AutomationEvent
        AutomationEventType BeforeModelResult BeforeRunResult BeforeToolResult CapabilityError ClientInfo ClineCore
        ClineHooksError Command CommandResult ConfigError Continue Contributions Decision
        Effects Event Finish Gate GateRun HookError HostLimits
        ImagePart Manifest ManifestError McpServer Message MessageBuilder Model ModelError ModelRequest OpenAIModel
        OpenTelemetryService PluginApi PluginContext PluginError PluginFailure PluginInfo PluginManager
        PluginWarning Provider ReasoningDelta ReasoningPart RegistryFrozenError Rule RunResult RunStopped
        SafetyLimits ScriptedModel Session SessionConfig SessionInfo Skip Snapshot Stop TelemetryService TextDelta
        TextPart Ticket Tool ToolCall ToolContext ToolPolicy ToolResult ToolResultPart UntrustedWorkspaceError Usage
        WireError WorkspaceInfo create_tool find_assets from_wire hookimpl open_gate render_contexts to_wire
    """,
    "cline_hooks.hookspecs": "after_model after_run after_tool before_model before_run before_tool on_event",
    "cline_hooks.testing": (
        "AsyncHarness Harness Mend OrderError OrderReport Trial VacuousCheckWarning check_invariant check_order"
    ),
    "cline_hooks.testing.strategies": """
        answers bystanders load_orders manifests messages scripts tool_calls transcripts
    """,
}


@pytest.mark.parametrize("module", SURFACE)
def test_every_public_name_is_pinned(module):
    """A name that leaves breaks a promise, and one that joins makes one."""
    assert importlib.import_module(module).__all__ == SURFACE[module].split()


def test_the_version_is_the_distributions():
    assert cline_hooks.__version__ == importlib.metadata.version("cline-hooks")


def test_every_export_is_documented():
    assert [name for name, value in EXPORTS.items() if not value.__doc__] == []


def test_every_error_has_the_one_base():
    errors = [value for name, value in EXPORTS.items() if name.endswith("Error")]
    assert errors
    assert all(issubclass(error, cline_hooks.ClineHooksError) for error in errors)


def test_importing_the_package_leaves_the_heavy_libraries_for_later():
    code = (
        "import sys; from cline_hooks import Manifest, PluginContext, Skip, create_tool, hookimpl; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"anthropic", "cattrs", "click", "jsonschema_rs", "openai", "rich"} & set(loaded)
