"""The `api` that a plugin's `setup` registers through."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._util.spelling import suggest
from ..data.errors import CapabilityError, ConfigError, PluginError, RegistryFrozenError
from ..tools.tool import Tool
from .contributions import (
    NOTHING,
    AutomationEventType,
    Command,
    Contributions,
    McpServer,
    MessageBuilder,
    Provider,
    Rule,
)
from .manifest import is_duration

Owners = dict[tuple[str, str], str]
"""Who holds each unique name, by kind and name."""


class _Kind(NamedTuple):
    cls: type
    field: str
    capability: str
    noun: str
    key: str = "name"
    function: str | None = None
    pattern: str | None = None
    """Set for the kinds whose names must be unique."""


_TOOL = _Kind(Tool, "tools", "tools", "tool", function="execute", pattern=r"[A-Za-z0-9_-]{1,64}")
_COMMAND = _Kind(Command, "commands", "commands", "command", function="handler", pattern=r"[^\s/]+")
_PROVIDER = _Kind(Provider, "providers", "providers", "provider", function="create_model", pattern=r"[^\s:]+")
_MCP = _Kind(McpServer, "mcp_servers", "mcp", "MCP server", pattern=r".+")
_RULE = _Kind(Rule, "rules", "rules", "rule", key="id")
_BUILDER = _Kind(MessageBuilder, "message_builders", "messageBuilders", "message builder", function="build")
_EVENT = _Kind(AutomationEventType, "automation_event_types", "automationEvents", "automation event", key="event_type")


KINDS = {kind.field: kind for kind in (_TOOL, _COMMAND, _PROVIDER, _MCP, _RULE, _BUILDER, _EVENT)}

CAPABILITY_OF = {f"register_{kind.field.removesuffix('s')}": kind.capability for kind in KINDS.values()}
"""What each method of the API needs."""


def capabilities_used(contributions: Contributions) -> list[str]:
    """The capabilities that it took to register these."""
    return [kind.capability for kind in KINDS.values() if getattr(contributions, kind.field)]


class Staging:
    """Holds one plugin's registrations until its setup has succeeded."""

    def __init__(self, plugin: str, location: str | None, capabilities: Sequence[str], owners: Owners) -> None:
        self._plugin = plugin
        self._location = location
        self._capabilities = capabilities
        self._owners = owners
        self._claimed: Owners = {}
        self._items: dict[str, list[Any]] = {}
        self.is_open = True

    def add(self, kind: _Kind, item: Any) -> None:
        """Check `item` and stage it."""
        if not self.is_open:
            raise self._error(f"cannot register a {kind.noun} after setup has ended. Do it there.", RegistryFrozenError)
        if kind.capability not in self._capabilities:
            problem = f'registering a {kind.noun} requires the "{kind.capability}" capability. Add it to the manifest.'
            raise self._error(problem, CapabilityError)
        if not isinstance(item, kind.cls):
            fix = " Decorate a function with @create_tool to get one." if kind is _TOOL else ""
            raise self._error(f"expected a {kind.cls.__name__}, not a {type(item).__name__}.{fix}")
        name = getattr(item, kind.key)
        if not isinstance(name, str) or not name.strip() or not re.fullmatch(kind.pattern or ".+", name):
            rule = f"match {kind.pattern or '.+'}" if str(name).strip() else "not be blank"
            raise self._error(f"{name!r} cannot be a {kind.noun}'s {kind.key}: it must {rule}")
        is_label = kind is _PROVIDER and item.create_model is None  # type: ignore[attr-defined]
        if kind.function and not is_label and not callable(getattr(item, kind.function)):
            raise self._error(f'the "{kind.function}" of {kind.noun} "{name}" must be a function.')
        try:
            flaw = _own_problem(item)
        except ConfigError as error:
            flaw = str(error)
        if flaw:
            raise self._error(flaw)
        if kind.pattern:
            claim = (kind.noun, name)
            if owner := self._owners.get(claim) or self._claimed.get(claim):
                raise self._error(f'the {kind.noun} "{name}" is already registered by "{owner}". Rename one of them.')
            self._claimed[claim] = self._plugin
        self._items.setdefault(kind.field, []).append(item)

    def event_types(self) -> Sequence[AutomationEventType]:
        """The automation events declared so far, so that `setup` itself can send one."""
        return self._items.get(_EVENT.field, ())

    def commit(self) -> Contributions:
        """Make the staged registrations count."""
        self._owners.update(self._claimed)
        return (
            Contributions(**{field: tuple(items) for field, items in self._items.items()}) if self._items else NOTHING
        )

    def _error(self, problem: str, cls: Callable[..., PluginError] = PluginError) -> PluginError:
        return cls(problem, self._plugin, self._location)


def _own_problem(item: object) -> str | None:
    match item:
        case Tool(name=name, timeout=timeout):
            if timeout is not None and not is_duration(timeout):
                return f'the timeout of tool "{name}" must be a number of seconds above zero, or None.'
            item.check_input({})  # Compiles the schema, and raises if it is invalid.
            known = item.input_schema.get("properties")
            for field in (field for fields in (item.declared_effects or {}).values() for field in fields):
                if known and (key := field.partition(".")[0]) not in known:
                    return f'the effects of tool "{name}" name "{key}", which its input lacks. {suggest(key, known)}'
        case AutomationEventType(event_type=name, source=source):
            if not isinstance(source, str) or not source.strip():
                return f'the source of automation event "{name}" must be a string, such as "my-plugin".'
            item.check_attributes({})
        case Rule(id=id, content=content, when_tool_available=tool):
            if not isinstance(content, str) and not callable(content):
                return f'the content of rule "{id}" must be a string or a function.'
            if not isinstance(tool, str | None):
                return f'the when_tool_available of rule "{id}" must be one tool\'s name.'
        case McpServer(name=name, transport=transport):
            if not isinstance(transport, Mapping):
                return f'the transport of MCP server "{name}" must be a dict, such as {{"type": "stdio", ...}}.'
    return None


class PluginApi:
    """The first argument of `setup(api, ctx)`. Each method needs its capability, and works only during setup."""

    __slots__ = ("_staging",)

    def __init__(self, staging: Staging) -> None:
        self._staging = staging

    def register_tool(self, tool: Tool) -> None:
        """Offer a tool to the model. Needs `tools`."""
        self._staging.add(_TOOL, tool)

    def register_command(self, command: Command) -> None:
        """Add a slash command. Needs `commands`."""
        self._staging.add(_COMMAND, command)

    def register_rule(self, rule: Rule) -> None:
        """Add text to the system prompt. Needs `rules`."""
        self._staging.add(_RULE, rule)

    def register_message_builder(self, builder: MessageBuilder) -> None:
        """Reshape the messages of every request. Needs `messageBuilders`."""
        self._staging.add(_BUILDER, builder)

    def register_provider(self, provider: Provider) -> None:
        """Add a source of models. Needs `providers`."""
        self._staging.add(_PROVIDER, provider)

    def register_automation_event_type(self, event_type: AutomationEventType) -> None:
        """Declare a kind of event that this plugin sends. Needs `automationEvents`."""
        self._staging.add(_EVENT, event_type)

    def register_mcp_server(self, server: McpServer) -> None:
        """Add an MCP server. Needs `mcp`."""
        self._staging.add(_MCP, server)
