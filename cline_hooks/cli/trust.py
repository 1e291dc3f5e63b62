"""`cline-hooks trust`, and the question that other commands ask in a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import click

from ..loading.paths import workspaces
from ..loading.trust import fingerprint, grant_trust, revoke_trust, untrusted_changes
from .terminal import is_interactive, one_line, say

cwd_option = click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The workspace. By default, the current directory.",
)


@click.command()
@cwd_option
@click.option("--revoke", is_flag=True, help="Withdraw the trust instead.")
def trust(cwd: Path, revoke: bool) -> None:
    """Trust the workspace's plugins as they are now. Any change withdraws the trust."""
    found = {folder: files for folder in workspaces(cwd) if (files := fingerprint(folder))}
    if revoke:
        revoked = [f"No longer trusted: {folder}" for folder in workspaces(cwd) if revoke_trust(folder)]
        say("\n".join(revoked) or f"{cwd} was not trusted.")
        return
    if not found:
        say(f"There is nothing to trust: {cwd} has no plugins of its own.")
    for folder, files in found.items():
        if changes := untrusted_changes(folder, files):
            grant_trust(folder, files)
            say(f"Trusted in {folder}:\n{_listing(changes)}")
        else:
            say(f"Already trusted, and unchanged: {folder}")


def ask_for_trust(cwd: Path) -> None:
    """In a terminal, list what is new and offer to trust it. Without a yes, loading will refuse."""
    for folder in workspaces(cwd) if is_interactive() else ():
        if changes := untrusted_changes(folder, files := fingerprint(folder)):
            say(f"{folder} has plugin code that would run with your rights:\n{_listing(changes)}", err=True)
            if not click.confirm("Trust it?", err=True):
                return
            grant_trust(folder, files)


def _listing(changes: Mapping[str, str]) -> str:
    return "\n".join(f"  {change}: {one_line(name)}" for name, change in changes.items())
