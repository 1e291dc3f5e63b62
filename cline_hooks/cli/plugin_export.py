"""`cline-hooks plugin export`."""

from __future__ import annotations

from pathlib import Path

import anyio
import click

from ..loading.paths import sources_of
from .terminal import say


@click.command("export")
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
