"""What plugins can register, besides tools."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from ..data.frozen import EMPTY, Json, freeze
from ..data.messages import Message
from ..tools.tool import Tool
from ..tools.validator import ObjectSchema


def command_name(name: str) -> str:
    """A command's name as it is matched: in lower case, without the slash."""
    return name.strip().removeprefix("/").lower() if isinstance(name, str) else name


@attrs.frozen
class Command:
    """A slash command. `handler(text)` gets what the user typed after the name."""

    name: str = attrs.field(converter=command_name)
    description: str = ""
    handler: Callable[[str], Any] = attrs.field(default=None)


@attrs.frozen
class Rule:
    """Text that follows the system prompt. `content` may be a function, which is called once for each run.

    With `when_tool_available`, the rule applies only while the tool of that name is offered to the model.
    """

    id: str
    content: str | Callable[[], Any]
    source: str | None = None
    when_tool_available: str | None = None


@attrs.frozen
class MessageBuilder:
    """`build(messages)` returns the messages for one request. The stored history stays as it is."""

    name: str
    build: Callable[[tuple[Message, ...]], Any]


@attrs.frozen
class Provider:
    """Makes `"name:model-id"` usable as a model: `create_model(model_id)` returns a `Model`.

    Without `create_model` it is only a label, as all of Cline's are. `metadata` is for the host to read.
    """

    name: str
    description: str = ""
    create_model: Callable[[str], Any] | None = None
    metadata: Json = attrs.field(default=None, converter=freeze, hash=False)


@attrs.frozen
class AutomationEventType:
    """A kind of event that a plugin may send to the host. `attributes_schema` is JSON Schema."""

    event_type: str
    source: str
    description: str = ""
    attributes_schema: Json = attrs.field(default=None, converter=freeze)

    @functools.cached_property
    def _schema(self) -> ObjectSchema:
        owner = f'the attributes_schema of "{self.event_type}"'
        return ObjectSchema(EMPTY if self.attributes_schema is None else self.attributes_schema, owner, "attributes")

    def check_attributes(self, attributes: Json) -> str | None:
        """Say what is wrong with `attributes`, or return `None` if they fit the schema."""
        return self._schema.check(attributes)


@attrs.frozen
class McpServer:
    """An MCP server whose tools join the session. `transport` and `env` take Cline's JSON forms."""

    name: str
    transport: Mapping[str, Any] = attrs.field(converter=freeze, repr=False)
    env: Mapping[str, Any] = attrs.field(default=EMPTY, converter=freeze, repr=False)
    metadata: Json = attrs.field(default=None, converter=freeze)


@attrs.frozen
class Contributions:
    """Everything that one plugin, or all of them, registered, in order."""

    tools: tuple[Tool, ...] = ()
    commands: tuple[Command, ...] = ()
    rules: tuple[Rule, ...] = ()
    message_builders: tuple[MessageBuilder, ...] = ()
    providers: tuple[Provider, ...] = ()
    automation_event_types: tuple[AutomationEventType, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()


NOTHING = Contributions()


def merge(parts: Iterable[Contributions]) -> Contributions:
    """All of `parts` as one."""
    columns = zip(*(attrs.astuple(part, recurse=False) for part in parts if part is not NOTHING), strict=True)
    return Contributions(*(sum(column, ()) for column in columns))
