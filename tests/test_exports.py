import inspect
import subprocess
import sys

import cline_hooks

EXPORTS = {name: getattr(cline_hooks, name) for name in cline_hooks.__all__}


def test_the_list_is_exactly_the_public_attributes():
    public = [name for name, value in vars(cline_hooks).items() if name[0] != "_" and not inspect.ismodule(value)]
    assert sorted(public) == cline_hooks.__all__


def test_the_names_that_plugins_and_hosts_rely_on_are_there():
    promised = """
        hookimpl Manifest PluginManager Stop Skip BeforeRunResult BeforeModelResult AfterModelResult BeforeToolResult
        AfterToolResult Tool create_tool ToolCall ToolResult ToolPolicy Snapshot Command Rule MessageBuilder Provider
        AutomationEventType McpServer ClineCore SessionConfig ScriptedModel to_wire from_wire render_contexts
        ClineHooksError ManifestError CapabilityError RegistryFrozenError HookError
    """
    assert set(promised.split()) <= set(EXPORTS)


def test_every_export_is_documented():
    assert [name for name, value in EXPORTS.items() if not value.__doc__] == []


def test_every_error_has_the_one_base():
    errors = [value for name, value in EXPORTS.items() if name.endswith("Error")]
    assert errors
    assert all(issubclass(error, cline_hooks.ClineHooksError) for error in errors)


def test_importing_the_package_leaves_the_heavy_libraries_for_later():
    code = "import sys, cline_hooks; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"anthropic", "cattrs", "click", "jsonschema_rs", "openai", "rich"} & set(loaded)
