"""What the model is told where a host cannot be given a result as it is."""

from __future__ import annotations

from ..data.frozen import as_text
from ..tools.tool import ToolResult, failure


def text_of(result: ToolResult) -> str:
    """A result for a host that takes only text. A failure is just its message."""
    match result.output:
        case {"error": str(message), **rest} if result.is_error and not rest:
            return message
    return as_text(result.output)


def answer_as_refusal(result: ToolResult) -> str:
    """A plugin's answer to a call, for a host in which only a refusal keeps a tool from running."""
    return f"The tool was not run, as a plugin had the answer: {text_of(result)}"


def withheld(cause: object) -> ToolResult:
    """What stands in for an output that the plugins have not passed."""
    return failure(f"The tool's output was withheld. {cause}")
