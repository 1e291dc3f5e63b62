"""`cline-hooks plugin check`."""

from __future__ import annotations

import contextlib
import sys

import anyio
import click

from ..loading.paths import sources_of
from ..testing.checklist import check_plugins
from .options import dry_context, loop_option
from .terminal import Exit, say


@click.command("check")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@loop_option
def plugin_check(paths: tuple[str, ...], strict: bool, loop: str) -> None:
    """Go through the checklist before a release. It imports each plugin, and runs its setup as a dry run."""
    sources = list(sources_of(paths))
    with contextlib.redirect_stdout(sys.stderr):
        findings = anyio.run(check_plugins, sources, dry_context(), backend=loop)
    for where, severity, problem in findings:
        say(f"{where}: {severity}: {problem}", "red" if severity == "error" else "yellow")
    errors = sum(finding.severity == "error" for finding in findings)
    say(f"Plugins: {len(sources)}. Errors: {errors}. Warnings: {len(findings) - errors}.", "bold")
    sys.exit(Exit.FAILED if errors or (strict and findings) else Exit.COMPLETED)
