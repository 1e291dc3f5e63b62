"""`cline-hooks plugin`, and those of its commands that only look at plugins."""

from __future__ import annotations

import contextlib
import json
import sys
from pathlib import Path

import anyio
import attrs
import click

from ..host.inventory import Entry, take_inventory
from ..loading.discovery import sources_to_check
from ..loading.paths import named_folders, sources_of
from ..registry.reports import quietly
from ..testing.checklist import check_plugins
from .options import Shared, dry_context, loop_option, shared_options
from .plugin_install import plugin_install, plugin_uninstall, plugin_update
from .plugin_new import plugin_new
from .terminal import Exit, say, show_error, show_table


@click.group(commands=[plugin_install, plugin_new, plugin_uninstall, plugin_update])
def plugin() -> None:
    """Look at and manage plugins."""


@plugin.command("list")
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


@plugin.command("check")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@loop_option
def plugin_check(paths: tuple[str, ...], strict: bool, loop: str) -> None:
    """Go through the checklist before a release. It imports each plugin, and runs its setup as a dry run."""
    sources = sources_to_check(paths)
    with contextlib.redirect_stdout(sys.stderr), quietly():
        findings = anyio.run(check_plugins, sources, dry_context(), named_folders(paths, None), backend=loop)
    for where, severity, problem in findings:
        say(f"{where}: {severity}: {problem}", "red" if severity == "error" else "yellow")
    errors = sum(finding.severity == "error" for finding in findings)
    say(f"Plugins: {len(sources)}. Errors: {errors}. Warnings: {len(findings) - errors}.", "bold")
    sys.exit(Exit.FAILED if errors or (strict and findings) else Exit.COMPLETED)


@plugin.command("export")
@click.argument("plugins", metavar="PLUGIN...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    required=True,
    help="The package's folder: new, empty, or an earlier export.",
)
def plugin_export(plugins: tuple[str, ...], out: Path) -> None:
    """Write plugins as a package that runs inside Cline itself.

    Each PLUGIN is a .py file, a package, a folder of plugins or a bundled plugin.
    """
    from ..adapters.cline.package import export

    names = anyio.run(export, list(dict.fromkeys(sources_of(plugins))), out)
    say(f"Exported {', '.join(names)} to {out}. Cline loads it from a workspace's .cline/plugins folder.")
