"""Adds a note for the model after each edit."""

from cline_hooks import AfterToolResult, Manifest, ToolCall, hookimpl

name = "remind"
manifest = Manifest(capabilities=["hooks"])


@hookimpl
def after_tool(tool_call: ToolCall) -> AfterToolResult | None:
    """Ask for a commit."""
    if tool_call.tool_name == "editor":
        return AfterToolResult(append_context="In this repository, every edit gets its own commit.")
    return None
