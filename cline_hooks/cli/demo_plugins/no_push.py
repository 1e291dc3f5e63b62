"""A guard: refuses `git push`, whatever other plugins do to the call."""

from cline_hooks import Manifest, Skip, Tool, hookimpl

name = "no-push"
manifest = Manifest(capabilities=["hooks"], guard=True)


@hookimpl
def before_tool(tool: Tool, input: object) -> Skip | None:
    """Skip any command that pushes."""
    if any("git push" in command for command in tool.effects(input).commands):
        return Skip("Pushing is for people.")
    return None
