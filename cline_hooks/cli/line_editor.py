"""The chat's prompt. prompt_toolkit needs asyncio, so it gets a thread, and the session's own loop keeps running."""

from __future__ import annotations

import asyncio
import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TextIO

import anyio
import anyio.from_thread
import anyio.lowlevel
import anyio.to_thread
from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.output import create_output

from .._util.printable import plain
from ..data.errors import describe
from ..loading.paths import data_dir
from ..registry.contributions import Command
from .terminal import one_line, say

_TICK_SECONDS = 0.1


class LineEditor:
    """Reads lines with history and completion. What is printed meanwhile appears above the prompt."""

    def __init__(self, commands: Iterable[Command]) -> None:
        self._held = _HeldOutput(sys.stderr)
        self._cancelled = anyio.get_cancelled_exc_class()
        about = {f"/{command.name}": one_line(command.description) for command in commands}
        shown = {name: plain(name) for name in about}
        completer = WordCompleter(list(about), ignore_case=True, sentence=True, display_dict=shown, meta_dict=about)
        self._prompt: PromptSession[str] = PromptSession(
            ">>> ", history=_open_history(), completer=completer, output=create_output(sys.stderr)
        )

    async def read(self) -> str | None:
        """The next line: empty after Ctrl-C, and `None` at the end. If cancelled, it restores the terminal first."""
        try:
            with self._held.holding():
                line = await anyio.to_thread.run_sync(self._ask)
        except (EOFError, OSError):  # The latter when the terminal has gone.
            line = None
        await anyio.lowlevel.checkpoint()
        return line

    def _ask(self) -> str:
        def start() -> None:
            self._prompt.app.create_background_task(self._attend())

        try:
            return self._prompt.prompt(pre_run=start, handle_sigint=False, set_exception_handler=False)
        except KeyboardInterrupt:
            return ""

    async def _attend(self) -> None:
        """While the prompt is up, pass on what was printed, and leave if `read` was cancelled."""
        app = self._prompt.app
        while not app.is_done:
            try:
                anyio.from_thread.check_cancelled()
            except self._cancelled:
                app.exit(exception=EOFError)
                return
            if self._held.has_lines:
                # Shielded, or the prompt's end could cancel a redraw halfway.
                await asyncio.shield(run_in_terminal(self._held.release_lines))
            await asyncio.sleep(_TICK_SECONDS)


class _HeldOutput(io.TextIOBase):
    """Stands in for the terminal, and keeps text from any thread until the prompt is out of the way."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._text = ""
        self._lock = threading.RLock()

    @property
    def has_lines(self) -> bool:
        return "\n" in self._text

    def write(self, text: str) -> int:
        with self._lock:
            self._text += text
        return len(text)

    def fileno(self) -> int:
        return self._terminal.fileno()

    def release_lines(self) -> None:
        """Only whole lines: the prompt would be drawn over the start of one."""
        with self._lock:
            lines, newline, self._text = self._text.rpartition("\n")
        print(plain(lines + newline), end="", file=self._terminal, flush=True)

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        stdout = self if sys.stdout.isatty() else sys.stdout
        try:
            with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(self):
                yield
        finally:
            if self._text and not self._text.endswith("\n"):
                self.write("\n")
            self.release_lines()


def _open_history() -> History:
    """Prompts may hold secrets, so only their owner may read the file."""
    path = data_dir() / "cline-hooks" / "history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        path.chmod(0o600)
    except OSError as error:
        say(f"This chat's history will not be kept: {describe(error)}", "yellow", err=True)
        return InMemoryHistory()
    return FileHistory(path)
