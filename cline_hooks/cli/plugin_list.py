"""`cline-hooks plugin list`."""

from __future__ import annotations

import contextlib
import json
import sys

import attrs
import click

from ..host.inventory import Entry, take_inventory
from .options import Shared, dry_context, shared_options
from .terminal import Exit, say, show_error, show_table


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@shared_options
def plugin_list(shared: Shared, as_json: bool) -> None:
    """Show each plugin's source, capabilities and state, and why it failed if it did."""
    with contextlib.redirect_stdout(sys.stderr):
        rows, remarks, untrusted = shared.run(take_inventory, shared.gate_config(), dry_context())
    if as_json:
        click.echo(json.dumps([attrs.asdict(row) for row in rows], indent=2, default=str))
    else:
        show_table(["Plugin", "State", "Capabilities", "Source"], map(_cells, rows))
        for note in (note for row in rows for note in row.notes):
            say(f"\n{note}")
    for remark in remarks:
        say(remark, "yellow", err=True)
    if untrusted is not None:
        show_error(untrusted)
    must_load = [row for row in rows if shared.strict or row.origin in ("path", "bundled")]
    if untrusted is not None or any(row.state == "failed" for row in must_load):
        sys.exit(Exit.USAGE)


def _cells(row: Entry) -> list[str]:
    source = row.origin if row.origin == "bundled" else f"{row.origin}: {row.path}"
    return [
        row.name + " (guard)" * row.guard + " (sandboxed)" * row.sandboxed,
        row.state,
        ", ".join(row.capabilities),
        source,
    ]
