"""The plugins that are dispatched to, and what their answers should add up to.

agent-hooks has a protocol of its own, so a plugin that it is given has an `intercept` too. That answers a dict, which
it takes more quickly than a `Verdict`.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import anyio.lowlevel

from cline_hooks import BeforeToolResult, Manifest, Skip, ToolCall, hookimpl

from ..agents import NOTE, TEXT


class Plugin:
    """A named plugin with one hookimpl."""

    manifest = Manifest(capabilities=["hooks"])  # With its default deadline.
    before_tool: Callable[..., Any]

    def __init__(self, name: str) -> None:
        self.name = name
        self.note = f"{name}: {NOTE}"  # agent-hooks would merge notes that are alike.


class Plain(Plugin):
    """Has no opinion."""

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> None:
        pass

    def intercept(self, context: object) -> dict[str, object]:
        return {"decision": "allow"}


class Async(Plugin):
    """Has no opinion, in a coroutine."""

    @hookimpl
    async def before_tool(self, tool_call: ToolCall, input: object) -> None:
        pass


class Suspending(Plugin):
    """Gives way to the event loop once."""

    @hookimpl
    async def before_tool(self, tool_call: ToolCall, input: object) -> None:
        await anyio.lowlevel.checkpoint()


class Skipping(Plugin):
    """Refuses the call."""

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> Skip:
        return Skip("Refused.")


class Appending(Plugin):
    """Adds a note. The nearest thing in agent-hooks is a warning."""

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> object:
        return BeforeToolResult(append_context=self.note)

    def intercept(self, context: object) -> dict[str, object]:
        return {"decision": "allow", "warnings": [{"message": self.note}]}


class AppendingDict(Appending):
    """Adds a note, with a dict."""

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: object) -> object:
        return {"append_context": self.note}


class Rewriting(Plugin):
    """Lengthens the text that it is given, so the final text shows that each saw the rewrite before."""

    @hookimpl
    def before_tool(self, tool_call: ToolCall, input: dict[str, str]) -> BeforeToolResult:
        return BeforeToolResult(input={"text": input["text"] + "!"})

    def intercept(self, context: dict[str, Any]) -> dict[str, object]:
        value = {"text": context["target"]["text"] + "!"}
        return {"decision": "transform", "transform": {"path": "$target", "value": value}}


class Wrapper(Plugin):
    """Passes on the answer of the hooks inside it."""

    @hookimpl(wrapper=True)
    def before_tool(self, tool_call: ToolCall, input: object) -> Generator[None, object, object]:
        return (yield)


class Outcome(NamedTuple):
    """What came of one dispatch, in any library."""

    text: str = TEXT
    notes: int = 0
    skipped: bool = False


def due(plugins: Sequence[Plugin]) -> Outcome:
    """The outcome that these plugins should bring about."""
    rewrites, notes, skips = (
        sum(isinstance(plugin, kind) for plugin in plugins) for kind in (Rewriting, Appending, Skipping)
    )
    return Outcome(TEXT + "!" * rewrites, notes, skips > 0)
