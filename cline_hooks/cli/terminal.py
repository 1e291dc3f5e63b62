"""Writing to a terminal safely, and reading from it."""

from __future__ import annotations

import contextlib
import enum
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from .._util.printable import plain
from ..data.errors import ConfigError, describe

MAX_PROMPT_BYTES = 64 * 1024 * 1024


class Exit(enum.IntEnum):
    """The exit statuses."""

    COMPLETED = 0
    FAILED = 1
    USAGE = 2
    STOPPED = 3
    INTERRUPTED = 130


def one_line(text: object, limit: int = 200) -> str:
    """`text`, safe and on one line, with its end cut past `limit` characters."""
    line = plain(" ".join(str(text)[: limit * 4].split()))
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def say(text: object = "", color: str | None = None, *, err: bool = False) -> None:
    """Print a line. `color` is one of click's, or `dim` or `bold`."""
    click.echo(paint(text, color), err=err)


def paint(text: object, color: str | None) -> str:
    """Safe text in a color."""
    if color in ("dim", "bold"):
        return click.style(plain(text), dim=color == "dim" or None, bold=color == "bold" or None)
    return click.style(plain(text), fg=color) if color else plain(text)


def show_error(error: BaseException) -> None:
    """Print an error and its notes, without a traceback."""
    text = "\n".join([describe(error), *getattr(error, "__notes__", ())])
    click.echo(f"{paint('Error:', 'red')} {plain(text)}", err=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Cells wrap in a terminal; in a pipe, each row stays on one line."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        click.echo(line.rstrip())


def is_interactive() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin is not None and sys.stdin.isatty()


def decode_prompt(data: bytes | bytearray) -> str:
    """A prompt from standard input. Its reader stops once it has more than `MAX_PROMPT_BYTES`, which is refused."""
    if len(data) > MAX_PROMPT_BYTES:
        raise ConfigError("The prompt is larger than 64 MiB. Put the text in a file, and name that in the prompt.")
    return data.decode("utf-8-sig", "replace")


class _WatchedOutput(io.FileIO):
    """Keeps its first failure, since whoever wrote may swallow it, as the gate does with a listener's."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # A reader may leave when it has seen enough.
                self.failure = self.failure or error
            raise


def discard_output(descriptor: int = 1) -> None:
    """Send all further output nowhere, so that it fails no more, not even as Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """Exit as failed, however the block ends, if any of its standard output could not be written."""
    if (old := sys.stdout) is not sys.__stdout__:
        yield  # The caller has captured it.
        return
    # Python drops what is printed to a closed standard output. A read-only descriptor refuses it.
    output = _WatchedOutput(old.fileno() if old else os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
    by_line = output.isatty() or getattr(old, "write_through", False)
    encoding = old.encoding if old else None
    sys.stdout = stream = io.TextIOWrapper(io.BufferedWriter(output), encoding, line_buffering=by_line)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            stream.flush()
        if output.failure:
            discard_output(output.fileno())
            show_error(ConfigError(f"Cannot write to standard output: {output.failure.strerror}."))
            sys.exit(Exit.FAILED)


def prepare_terminal(ctx: click.Context) -> None:
    """For the length of a command: honour NO_COLOR, and survive any character."""
    if os.environ.get("NO_COLOR"):
        ctx.color = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
