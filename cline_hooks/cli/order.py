"""`cline-hooks order`."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click

from ..data.errors import HookError
from ..data.messages import ToolResultPart
from ..hooks.impls import Impl
from ..host.gates import open_dry_gate
from ..providers.scripted import read_script
from ..registry.order import stands_outside
from ..registry.reports import PluginInfo
from ..registry.source import Source
from ..testing import OrderError, Trial, check_order
from .options import Shared, dry_context, file_hooks_option, shared_options
from .terminal import Exit, one_line, say, show_error, show_table
from .views import output_text


@click.command()
@click.option("--check", is_flag=True, help="Search for an order that changes the outcome of --script.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="The script to play. No tool runs.")
@click.option("--samples", type=click.IntRange(2), default=300, help="Orders to try when there are over 720.")
@file_hooks_option
@shared_options
def order(shared: Shared, check: bool, script: Path | None, samples: int, file_hooks: bool) -> None:
    """Show who runs when for each hook, and why. With --check, exit with 1 if the order matters."""
    if check != (script is not None):
        raise click.UsageError("--check and --script FILE go together.")
    turns = read_script(script) if script else None
    with contextlib.redirect_stdout(sys.stderr):
        plugins, impls, sources = shared.run(_survey, shared, file_hooks or not check)
    if turns is None:
        if rows := list(_rows(plugins, impls)):
            show_table(["Hook", "#", "Plugin", "Why"], rows)
        else:
            say("No plugin has a hook or a message builder.")
        return

    # Whatever the plugins print or log, they would repeat in every trial.
    logging.getLogger("cline_hooks").setLevel(logging.CRITICAL)
    try:
        with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
            report = check_order(
                sources,
                turns,
                samples=samples,
                cwd=shared.cwd,
                loop=shared.loop,
                context=dry_context(),
                plugin_config=shared.plugin_config,
            )
    except OrderError as error:
        say(error)
        sys.exit(Exit.FAILED)
    say(f"The outcome is the same in every order tried. {report}", "green")
    assert report.first is not None
    _show_outcome(report.first)
    # A plugin that fails in every order has kept the others from being tried.
    sys.exit(Exit.FAILED if isinstance(report.first.result.error, HookError) else Exit.COMPLETED)


def _show_outcome(trial: Trial) -> None:
    """Say what the orders agree on: a script whose calls never reach a hook passes too."""
    say(f"In each, the run {trial.status}, and {len(trial.executed)} of its calls got through.")
    through = {call.tool_call_id for call in trial.executed}
    for part in (part for message in trial.result.messages for part in message.content):
        if isinstance(part, ToolResultPart) and part.tool_call_id not in through:
            say(f"  {one_line(part.tool_name)} did not: {one_line(output_text(part.output))}", "yellow")
    if trial.result.error is not None:
        show_error(trial.result.error)


async def _survey(
    shared: Shared, file_hooks: bool
) -> tuple[Sequence[PluginInfo], Mapping[str, Sequence[Impl]], list[Source]]:
    """The plugins that load, their hooks in call order, and how to load each again on the same terms."""
    async with open_dry_gate(shared.gate_config(file_hooks=file_hooks), dry_context()) as (gate, loaded):
        return gate.plugins, gate.manager.hook.impls, [plugin.source for plugin in loaded]


def _rows(plugins: Sequence[PluginInfo], impls: Mapping[str, Sequence[Impl]]) -> Iterator[tuple[object, ...]]:
    for hook, chain in impls.items():
        present = [plugin for plugin in plugins if any(impl.plugin == plugin.name for impl in chain)]
        for number, impl in enumerate(chain, 1):
            yield hook, number, impl.plugin, "; ".join([*_marks(impl), *_ties(impl.plugin, present)]) or "load order"
    builders = sorted((each for each in plugins if each.contributions.message_builders), key=lambda p: p.manifest.guard)
    for number, plugin in enumerate(builders, 1):
        why = ["guard: works last"] * plugin.manifest.guard + list(_ties(plugin.name, builders))
        yield "message builders", number, plugin.name, "; ".join(why) or "load order"


def _marks(impl: Impl) -> Iterator[str]:
    if stands_outside(impl):
        yield "guard: runs first" + (", and again after any rewrite" if impl.hook == "before_tool" else "")
    elif impl.guard and impl.hook == "before_model":
        yield "guard: sees the final request"
    if impl.shape.is_wrapper:
        yield "wrapper: around those below"
    yield from (option for option in ("tryfirst", "trylast") if impl.options.get(option))


def _ties(name: str, plugins: Sequence[PluginInfo]) -> Iterator[str]:
    """The constraints between this plugin and the others, whichever manifest has them."""
    own = next(plugin.manifest for plugin in plugins if plugin.name == name)
    for other in plugins:
        if other.name in own.before or name in other.manifest.after:
            yield f"before {other.name}"
        if other.name in own.after or name in other.manifest.before:
            yield f"after {other.name}"
