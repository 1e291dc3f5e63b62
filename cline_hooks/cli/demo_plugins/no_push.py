"""A guard: refuses `git push`, whatever other plugins do to the call."""

from cline_hooks import Manifest, Skip, ToolCall, hookimpl

name = "no-push"
manifest = Manifest(capabilities=["hooks"], guard=True)


@hookimpl
def before_tool(tool_call: ToolCall) -> Skip | None:
    """Skip any command that pushes."""
    if tool_call.tool_name == "run_commands" and any("git push" in c for c in tool_call.input["commands"]):
        return Skip("Pushing is for people.")
    return None
