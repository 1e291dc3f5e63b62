"""A guard: masks keys in tool output before the model, or any other plugin, sees it."""

import json
import re

from cline_hooks import AfterToolResult, Manifest, ToolResult, hookimpl

name = "redact"
manifest = Manifest(capabilities=["hooks"], guard=True)


@hookimpl
def after_tool(result: ToolResult) -> AfterToolResult | None:
    """Replace anything that looks like a key."""
    masked, count = re.subn(r"sk-[\w-]{8,}", "[redacted]", json.dumps(result.output))
    return AfterToolResult(result=ToolResult(json.loads(masked), result.is_error)) if count else None
