"""The package's log, as lines on standard error."""

from __future__ import annotations

import logging

import click

from .._util.printable import plain
from ..data.errors import describe
from .terminal import paint


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = record.getMessage()
        except (TypeError, ValueError):
            message = f"{record.msg} {record.args}"
        if name := getattr(record, "plugin_name", None):
            message = f"[{name}] {message}"
            if record.exc_info and record.exc_info[1]:
                message += f": {describe(record.exc_info[1])}"
        label = paint(f"{record.levelname.title()}: ", "yellow") if record.levelno >= logging.WARNING else ""
        click.echo(f"{label}{plain(message)}", err=True)


def show_logs(ctx: click.Context) -> None:
    """Send our log to stderr for the length of a command."""
    log, handler = logging.getLogger("cline_hooks"), _LogLines()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    ctx.call_on_close(lambda: log.removeHandler(handler))
