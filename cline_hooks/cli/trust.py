"""`cline-hooks trust`, and the question that other commands ask in a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import click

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
    if revoke:
        say(f"No longer trusted: {cwd}" if revoke_trust(cwd) else f"{cwd} was not trusted.")
    elif not (files := fingerprint(cwd)):
        say(f"There is nothing to trust: {cwd} has no plugins of its own.")
    elif changes := untrusted_changes(cwd, files):
        grant_trust(cwd, files)
        say(f"Trusted in {cwd}:\n{_listing(changes)}")
    else:
        say(f"Already trusted, and unchanged: {cwd}")


def ask_for_trust(workspace: Path) -> None:
    """In a terminal, list what is new and offer to trust it. Without a yes, loading will refuse."""
    if is_interactive() and (changes := untrusted_changes(workspace, files := fingerprint(workspace))):
        say(f"{workspace} has plugin code that would run with your rights:\n{_listing(changes)}", err=True)
        if click.confirm("Trust it?", err=True):
            grant_trust(workspace, files)


def _listing(changes: Mapping[str, str]) -> str:
    return "\n".join(f"  {change}: {one_line(name)}" for name, change in changes.items())
