"""Takes what a user typed to a session: a slash command to its handler, and anything else to the model."""

from __future__ import annotations

import contextlib
import re
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Self, TypeVar

import anyio
import attrs

from .._util.spelling import suggest
from ..data.errors import PluginError
from ..data.events import Event
from ..data.runs import Decision, RunResult
from ..gate.commands import CommandResult
from ..host.automation import Automation
from ..host.config import SessionConfig
from ..host.core import ClineCore
from ..host.session import Session
from ..registry.contributions import Command, command_name
from .decisions import sum_up_observed
from .options import CLIENT
from .terminal import Exit, discard_output, one_line, say, show_error
from .views import View

T = TypeVar("T")

# A second slash makes the first word a path, as in "/usr/bin is full".
_COMMAND = re.compile(r"(/\w[^\s/]*)(?:\s+(.*))?", re.DOTALL)


def split_command(line: str) -> tuple[str, str] | None:
    """The command's name and the text after it, or `None` if `line` is a prompt."""
    match = _COMMAND.fullmatch(line)
    return (command_name(match[1]), match[2] or "") if match else None


class Conversation:
    """A session as the command line shows it. Get one from `open`."""

    _session: Session

    def __init__(self, view: View) -> None:
        self.is_over = False
        """Whether the user has asked to leave, or our output can no longer be written."""
        self._view = view
        self._is_running = False
        self._unenforced: list[Decision] = []
        self._command_scope = anyio.CancelScope()
        self._built_in = {
            "help": Command("help", "List the commands", lambda text: self._help()),
            "plugins": Command("plugins", "List the plugins", lambda text: self._plugins()),
            "exit": Command("exit", "End the chat, as Ctrl-D does", lambda text: setattr(self, "is_over", True)),
        }

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, config: SessionConfig, view: View) -> AsyncIterator[Self]:
        """Start the session, with its events and its plugins' automation events going to `view`."""
        self = cls(view)
        config = attrs.evolve(config, on_event=self._hear)
        (automation := Automation()).subscribe(lambda event: self._show(view.show_automation, event))
        async with ClineCore(client=CLIENT, automation=automation) as host:
            self._session = await host.start(config)
            yield self

    @property
    def commands(self) -> dict[str, Command]:
        """Every command that can be typed, by name."""
        return self._built_in | {each.name: each for each in self._session.commands if each.name not in self._built_in}

    def warn_of_shadowed(self) -> None:
        """Name the commands that cannot be typed, because a built-in one has their name."""
        owners = {each.name: plugin.name for plugin in self._session.plugins for each in plugin.contributions.commands}
        for name in (command.name for command in self._session.commands if command.name in self._built_in):
            owner = f'the plugin "{owners[name]}"' if name in owners else "a skill"
            say(f"The built-in /{name} hides the /{name} of {owner}. Rename that to use it here.", "yellow", err=True)

    async def submit(self, line: str) -> Exit:
        """Act on a command or a prompt, and say how it ended unless it completed."""
        command = split_command(line)
        return await (self._run(line) if command is None else self._call(*command))

    def interrupt(self, reason: str = "Interrupted.") -> None:
        """Abort the current run or command, if there is one."""
        self._command_scope.cancel()
        if self._is_running:
            self._session.abort(reason)

    async def _run(self, prompt: str) -> Exit:
        if self.is_over:
            return Exit.INTERRUPTED
        self._is_running = True
        try:
            return _report(await self._session.run(prompt))
        finally:
            self._is_running = False
            observed = [plugin.name for plugin in self._session.plugins if plugin.observed]
            for line in sum_up_observed(self._unenforced, observed):
                say(line, "magenta", err=True)
            self._unenforced.clear()

    def _hear(self, event: Event) -> None:
        if event.decision is not None and not event.decision.enforced:
            self._unenforced.append(event.decision)
        self._show(self._view.show_event, event)

    async def _call(self, name: str, text: str) -> Exit:
        if name not in self.commands:
            hint = suggest(f"/{name}", [f"/{known}" for known in self.commands])
            say(f"There is no command /{name}. {hint} To send it as a prompt, put a space first.", "red", err=True)
            return Exit.USAGE
        with anyio.CancelScope() as self._command_scope:
            try:
                if name in self._built_in:
                    result = CommandResult(self._built_in[name].handler(text))
                else:
                    result = await self._session.run_command(name, text)
            except PluginError as error:
                show_error(error)
                return Exit.FAILED
        if self._command_scope.cancel_called:
            say("Interrupted.", "yellow", err=True)
            return Exit.INTERRUPTED
        self._show(lambda result: self._view.show_command(name, result), result)
        return await self._run(result.submit_prompt) if result.submit_prompt else Exit.COMPLETED

    def _show(self, show: Callable[[T], None], item: T) -> None:
        """If the reader of our output goes away, as `head` does, or the disk is full, the conversation ends."""
        try:
            show(item)
        except OSError as error:
            discard_output()
            self.is_over = True
            if self._is_running:
                is_closed = isinstance(error, BrokenPipeError)
                self.interrupt("Standard output was closed." if is_closed else "The run cannot be shown.")

    def _help(self) -> str:
        return _columns({f"/{name}": command.description for name, command in self.commands.items()})

    def _plugins(self) -> str:
        active = {plugin.name: ", ".join(plugin.manifest.capabilities) for plugin in self._session.plugins}
        failed = {failure.name: f"failed: {failure.error.problem}" for failure in self._session.failures}
        return _columns(failed | active) or "There are no plugins."


def _columns(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows), default=0)
    return "\n".join(f"{name:{width}}  {one_line(text)}".rstrip() for name, text in rows.items())


def _report(result: RunResult) -> Exit:
    if result.error is not None:
        show_error(result.error)
        return Exit.FAILED
    if result.stopped_by is not None:
        say(f'The run was stopped by "{result.stopped_by}": {result.reason}', "red", err=True)
        return Exit.STOPPED
    if result.status == "aborted":
        say(result.reason, "yellow", err=True)
        return Exit.INTERRUPTED
    return Exit.COMPLETED
