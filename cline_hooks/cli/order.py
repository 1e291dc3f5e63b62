"""`cline-hooks order`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ..hooks.impls import Impl
from ..host.gates import open_dry_gate
from ..registry.order import stands_outside
from ..registry.reports import PluginInfo
from ..registry.source import Source
from ..testing.harness import PROMPT
from .options import Shared, dry_context, file_hooks_option, shared_options
from .terminal import say, show_table


@click.command()
@click.option("--check", is_flag=True, help="Search for an order that changes the outcome, or breaks the invariant.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="The script to play. No tool runs.")
@click.option("--invariant", metavar="FILE[:FUNCTION]", help="What must hold. Without --script, calls are generated.")
@click.option("--prompt", default=PROMPT, metavar="TEXT", help="The user's message in each trial.")
@click.option("--seed", type=int, default=0, help="For the random orders and the generated calls.")
@click.option("--samples", type=click.IntRange(2), default=300, help="Orders to try if a proof takes too long.")
@click.option("--json", "as_json", is_flag=True, help="Print the result of --check as one JSON object.")
@file_hooks_option
@shared_options
def order(shared: Shared, check: bool, file_hooks: bool, **options: Any) -> None:
    """Show who runs when for each hook, and why. With --check, exit with 1 if the order matters."""
    has_work = options["script"] or options["invariant"]
    if check and not has_work:
        raise click.UsageError("--check needs something to check. Add --script FILE, --invariant FILE or both.")
    if not check and (has_work or options["as_json"]):
        raise click.UsageError("--script, --invariant and --json apply only to a check. Add --check.")
    with contextlib.redirect_stdout(sys.stderr):
        plugins, impls, sources = shared.run(_survey, shared, file_hooks or not check)
    if check:
        from .order_check import run_check

        sys.exit(run_check(shared, sources, **options))
    elif rows := list(_rows(plugins, impls)):
        show_table(["Hook", "#", "Plugin", "Why"], rows)
    else:
        say("No plugin has a hook or a message builder.")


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
