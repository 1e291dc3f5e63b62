"""The `cline-hooks` command."""

from __future__ import annotations

from typing import Any

import click

from ..data.errors import ClineHooksError
from .bench import bench
from .demo import demo
from .fire import fire
from .order import order
from .plugin import plugin
from .run import run
from .terminal import Exit, checked_output, prepare_terminal, show_error
from .trust import trust


class _Main(click.Group):
    """Turns our errors and Ctrl-C into a message and an exit status, wherever they arise."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with checked_output():  # Here rather than in `invoke`, which --help and --version never reach.
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        prepare_terminal(ctx)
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


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cline-hooks")
def main() -> None:
    """Run an agent under plugins that guard, rewrite and annotate its tool calls.

    Exit status: 0 completed, 1 failed, 2 bad usage or configuration, 3 stopped by a hook, 130 interrupted.
    """


for _command in (bench, demo, fire, order, plugin, run, trust):
    main.add_command(_command)
