"""`cline-hooks plugin install`, `update` and `uninstall`. Each imports the installer late, to keep `--help` quick."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .._util.spelling import fold, suggest
from ..data.errors import ConfigError
from ..loading.paths import workspaces
from ..loading.store import Store
from .terminal import Exit, say, show_error
from .trust import cwd_option

if TYPE_CHECKING:
    from ..install.operations import Installed

_scope_option = click.option(
    "--project/--user", default=None, help="Only the workspace's installs, or only yours. By default, both."
)


@click.command("install")
@click.argument("source")
@click.option("--project", is_flag=True, help="Install for this workspace only, and trust what is installed.")
@click.option("--force", is_flag=True, help="Replace an installed plugin of the same name.")
@click.option("--git", is_flag=True, help="SOURCE is a git repository, such as host/owner/repo@ref.")
@cwd_option
def plugin_install(source: str, project: bool, force: bool, git: bool, cwd: Path) -> None:
    """Install from SOURCE: a .py file, a ./folder, a wheel, git+URL[@REF], git@host:path, or a requirement."""
    from ..install.operations import install

    _report("Installed", install(Store(cwd if project else None), source, _progress, force=force, git=git))


@click.command("update")
@click.argument("name", required=False)
@_scope_option
@cwd_option
def plugin_update(name: str | None, project: bool | None, cwd: Path) -> None:
    """Fetch NAME, or every installed plugin, again from its source. Exits with 1 if any fails."""
    from ..install.operations import update

    if not (installs := _find(name, project, cwd)):
        say("No plugins are installed.")
    status = Exit.COMPLETED
    for store, each in installs:
        try:
            _report("Updated", update(store, each, _progress))
        except ConfigError as error:
            error.add_note(f"{each} is as it was.")
            show_error(error)
            status = Exit.FAILED
    sys.exit(status)


@click.command("uninstall")
@click.argument("name")
@_scope_option
@cwd_option
def plugin_uninstall(name: str, project: bool | None, cwd: Path) -> None:
    """Remove the installed plugin NAME, even if it is broken."""
    from ..install.operations import uninstall

    (store, name), *others = _find(name, project, cwd)
    if others:
        raise ConfigError(f"{name} is installed both for you and for this workspace. Add --user or --project.")
    uninstall(store, name)
    say(f"Uninstalled {name}.")


def _find(name: str | None, project: bool | None, cwd: Path) -> list[tuple[Store, str]]:
    projects = list(map(Store, workspaces(cwd)))
    stores = {None: [Store(None), *projects], False: [Store(None)], True: projects}[project]
    installs = [(store, each) for store in stores for each in store.names()]
    if name is None:
        return installs
    exact = [(store, each) for store, each in installs if each == name]
    if found := exact or [(store, each) for store, each in installs if fold(each) == fold(name.replace(".", "-"))]:
        return found
    raise ConfigError(f'No installed plugin is called "{name}". {suggest(name, (each for _, each in installs))}')


def _progress(line: str) -> None:
    say(line, "dim", err=True)


def _report(verb: str, installed: Installed) -> None:
    name, record, capabilities = installed
    say(f"{verb} {' '.join(filter(None, [name, record.resolved]))} from {record.source}", "bold")
    say(f"  Capabilities: {', '.join(capabilities) or 'none that its text shows'}")
    if record.python:
        say("  It has dependencies of its own, so it runs in a worker.")
    say("  It has not been run yet. `cline-hooks plugin list` shows whether it loads.")
