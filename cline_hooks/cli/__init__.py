"""The `cline-hooks` command."""

from __future__ import annotations

import gc
import importlib
import sys
from types import ModuleType
from typing import Any

import click

from ..data.errors import ClineHooksError
from .terminal import Exit, checked_output, prepare_terminal, show_error

# Each is the function of that name in the module of that name, which is imported only when the command is wanted.
# A summary is the first sentence of the function's docstring, and a test holds the two together.
_COMMANDS = {
    "bench": "Show what your plugins cost, with no model and no tool run.",
    "demo": "Watch three plugins block a push, mask a secret and add context.",
    "fire": "Fire one HOOK, with no model and no tool run.",
    "hook": "Run your plugins inside Claude Code, Codex or Gemini CLI.",
    "order": "Show who runs when for each hook, and why.",
    "plugin": "Look at and manage plugins.",
    "run": "Run an agent on PROMPT, under your plugins.",
    "trust": "Trust the workspace's plugins as they are now.",
}


class _Listing(click.Command):
    """A command's name and summary, which are all that click needs to list it or to suggest it."""

    def load(self) -> click.Command:
        name = str(self.name)
        command: click.Command = getattr(_import_for_good(f"{__name__}.{name}"), name)
        return command


def _import_for_good(module: str) -> ModuleType:
    """Import a module, and spare the garbage collector from searching what that creates, now and at exit.

    Plugins load later, so their objects are collected as usual.
    """
    if module in sys.modules or not gc.isenabled():
        return importlib.import_module(module)
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


class _Main(click.Group):
    """Loads commands on demand, and turns our errors and Ctrl-C into a message and an exit status."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name)
        return command.load() if isinstance(command, _Listing) else command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        click.Group(commands=self.commands).format_commands(ctx, formatter)  # A plain group loads none of them.

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with checked_output():  # Here rather than in `invoke`, which --help and --version never reach.
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        from .logs import show_logs  # Here, because --help and --version have no use for `logging`.

        prepare_terminal(ctx)
        show_logs(ctx)
        try:
            return super().invoke(ctx)
        except ClineHooksError as error:
            show_error(error)
            ctx.exit(Exit.USAGE)
        except (KeyboardInterrupt, click.Abort, BaseExceptionGroup) as error:
            if isinstance(error, BaseExceptionGroup) and error.subgroup(KeyboardInterrupt) is None:
                raise
            click.echo("\nInterrupted.", err=True)
            ctx.exit(Exit.INTERRUPTED)


@click.group(
    cls=_Main,
    commands=[_Listing(name, help=summary) for name, summary in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="cline-hooks")
def main() -> None:
    """Run an agent under plugins that guard, rewrite and annotate its tool calls.

    Exit status: 0 completed, 1 failed, 2 bad usage or configuration, 3 stopped by a hook, 130 interrupted.
    """
