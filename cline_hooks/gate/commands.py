"""Slash commands."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from .._util.callables import call, source_of
from .._util.spelling import suggest
from ..data.errors import FAILURES, ConfigError, PluginError, RelayedError, WireError, describe, locate
from ..data.wire import from_wire
from ..registry.contributions import Command, command_name
from ..registry.reports import PluginInfo


def _trimmed(text: str | None) -> str | None:
    if not isinstance(text, str | None):
        raise WireError(f"expected a string, not {type(text).__name__}")
    return (text or "").strip() or None


@attrs.frozen
class CommandResult:
    """What a command gives back: a `reply` for the user, and a prompt to submit to the agent after it.

    A handler may return this, a dict of its fields, a string (the reply) or `None`. Blank text counts as none.
    """

    reply: str | None = attrs.field(default=None, converter=_trimmed)
    submit_prompt: str | None = attrs.field(default=None, converter=_trimmed)


async def run_command(offered: Sequence[Command], plugins: Sequence[PluginInfo], name: str, text: str) -> CommandResult:
    """Call the command `name`. Raises `ConfigError` if there is none, and `PluginError` if it fails."""
    commands = {command.name: command for command in offered}
    name = command_name(name)
    if name not in commands:
        raise ConfigError(f"There is no command /{name}. {suggest(f'/{name}', [f'/{known}' for known in commands])}")
    command = commands[name]
    owners = (plugin.name for plugin in plugins if any(own is command for own in plugin.contributions.commands))
    owner = next(owners, "skills")
    try:
        answer = await call(command.handler, text.strip())
    except FAILURES as error:
        where = source_of(command.handler) if isinstance(error, RelayedError) else locate(error)
        raise PluginError(f"/{name} raised {describe(error)}", owner, where) from error
    try:
        return CommandResult(answer) if isinstance(answer, str | None) else from_wire(answer, CommandResult)
    except WireError as error:
        problem = f"/{name} must return a string, None or CommandResult(reply, submit_prompt): {error}"
        raise PluginError(problem, owner, source_of(command.handler)) from None
