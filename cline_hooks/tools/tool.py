"""Tools, their results and the policies that govern them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import attrs

from .._util.callables import is_async
from ..data.errors import ClineHooksError
from ..data.frozen import Json, freeze
from ..data.runs import Snapshot
from .effects import Effects, effects_of, read_declaration
from .validator import ObjectSchema


@attrs.define
class ToolContext:
    """What a tool knows about the call that it serves.

    `emit_update(value)` reports progress, from any thread. `cancelled` turns true once nobody waits for the
    result any more; a plain `def` tool, which cannot be interrupted, should look at it now and then.
    """

    session_id: str = ""
    run_id: str = ""
    tool_call_id: str = ""
    workspace_root: Path | None = None
    snapshot: Snapshot = attrs.field(factory=Snapshot, repr=False)
    emit_update: Callable[[Any], None] = attrs.field(default=lambda value: None, repr=False)
    cancelled: bool = False


def _only_a_definition(input: object, context: object) -> NoReturn:
    raise ClineHooksError("this tool was read from wire data, which holds its definition but not its code.")


@attrs.frozen
class Tool:
    """Something that a model can call: `execute(input, context)` or `execute(input)`, plain or async,
    returns a JSON value.

    A successful call of a tool with `completes_run` ends the run. `timeout` is in seconds, or `None` for no limit.
    A tool with `needs_approval` runs only once the host approves, unless the host's policy says otherwise.
    `declared_effects` names the fields of its input that `effects` reads, as in `{"commands": "script"}`. `cwd` is
    the folder that its calls start in, where a host lets that differ from the workspace.
    """

    name: str
    description: str
    input_schema: Json = attrs.field(converter=freeze)
    execute: Callable[[Any, ToolContext], Any] = attrs.field(
        eq=False, repr=False, metadata={"stub": _only_a_definition}
    )
    completes_run: bool = False
    timeout: float | None = 30
    needs_approval: bool = attrs.field(default=False, kw_only=True)
    declared_effects: Json = attrs.field(default=None, kw_only=True, converter=read_declaration, hash=False)
    cwd: str | None = attrs.field(default=None, kw_only=True)

    @functools.cached_property
    def _schema(self) -> ObjectSchema:
        return ObjectSchema(self.input_schema, f'the input_schema of tool "{self.name}"', "input")

    @functools.cached_property
    def _is_async(self) -> bool:
        return is_async(self.execute)

    @functools.cached_property
    def _takes_context(self) -> bool:
        try:
            inspect.signature(self.execute, follow_wrapped=False).bind(None, None)
        except TypeError:
            return False
        except ValueError:  # It is built in, and has no signature.
            pass
        return True

    def effects(self, input: Json) -> Effects:
        """What a call with `input` would do. A guard that asks this works on any host. It never raises."""
        effects = effects_of(self.name, self.declared_effects, input)
        return attrs.evolve(effects, cwd=str(Path(self.cwd, effects.cwd or ""))) if self.cwd else effects

    def check_input(self, input: Json) -> str | None:
        """Say what is wrong with `input`, or return `None` if it fits the schema."""
        return self._schema.check(input)


def defined_elsewhere(name: str, description: str = "", input_schema: Json = None, **options: Any) -> Tool:
    """A tool that another host executes."""
    return Tool(name, description, input_schema or {"type": "object"}, _only_a_definition, **options)


@attrs.frozen
class ToolResult:
    """What a call produced. A tool may return one itself, to report a failure without raising."""

    output: Json = attrs.field(converter=freeze)
    is_error: bool = False


def failure(text: str) -> ToolResult:
    """The result of a call that failed or was refused."""
    return ToolResult({"error": text}, is_error=True)


@attrs.frozen
class ToolPolicy:
    """Whether a tool may run, and whether it may without approval. `None` leaves the question to others."""

    enabled: bool | None = None
    auto_approve: bool | None = None


@attrs.frozen
class ApprovalRequest:
    """A call that waits for the host's approval. `input` is exactly what the tool would get.

    `reason` is what the plugin that asked for the approval gave as one.
    """

    tool_name: str
    input: Json = attrs.field(converter=freeze)
    tool_call_id: str = ""
    session_id: str = ""
    reason: str | None = None
