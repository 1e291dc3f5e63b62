"""`cline-hooks plugin list`."""

from __future__ import annotations

import contextlib
import json
import sys
from pathlib import Path

import attrs
import click

from ..host.config import SessionConfig
from ..host.session import Session
from ..loading.gathering import apply_overrides, find_sources
from ..loading.importing import Importer
from ..loading.paths import workspace_sources
from ..loading.trust import UntrustedWorkspaceError, require_trust
from ..registry.candidates import Candidate
from ..registry.manifest import Manifest
from ..registry.reports import PluginWarning, quietly
from ..testing.trials import Stage
from .options import Shared, open_session, shared_options
from .terminal import Exit, say, show_error, show_table

_STATES = {"duplicate_plugin_override": "replaced", "guard_override_refused": "refused"}


@attrs.frozen
class _Row:
    name: str
    state: str
    origin: str
    path: Path | None
    capabilities: tuple[str, ...] = ()
    guard: bool = False
    notes: tuple[str, ...] = ()


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@shared_options
def plugin_list(shared: Shared, as_json: bool) -> None:
    """Show each plugin's source, capabilities and state, and why it failed if it did."""
    with contextlib.redirect_stdout(sys.stderr):
        rows, untrusted = shared.run(_survey, shared.config(model=Stage(), dry_run=True))
    if as_json:
        click.echo(json.dumps([attrs.asdict(row) for row in rows], indent=2, default=str))
    else:
        show_table(["Plugin", "State", "Capabilities", "Source"], map(_cells, rows))
        for note in (note for row in rows for note in row.notes):
            say(f"\n{note}")
    if untrusted is not None:
        show_error(untrusted)
    must_load = [row for row in rows if shared.strict or row.origin in ("path", "bundled")]
    if untrusted is not None or any(row.state == "failed" for row in must_load):
        sys.exit(Exit.USAGE)


def _cells(row: _Row) -> list[str]:
    source = row.origin if row.origin == "bundled" else f"{row.origin}: {row.path}"
    return [f"{row.name} (guard)" if row.guard else row.name, row.state, ", ".join(row.capabilities), source]


async def _survey(config: SessionConfig) -> tuple[list[_Row], UntrustedWorkspaceError | None]:
    """Start a dry session in which any plugin may fail, a guard too, so that one listing shows every problem."""
    assert config.cwd is not None
    untrusted = None
    try:
        if config.discover and not config.trust_workspace:
            require_trust(config.cwd)
    except UntrustedWorkspaceError as error:
        untrusted = error
    sources = find_sources(config.plugin_paths, config.cwd, discover=config.discover, trust_workspace=True)
    held_back = [source for source in workspace_sources(config.cwd) if untrusted and source in sources]

    with contextlib.closing(Importer()) as importer, quietly():
        loaded = [importer.load(source) for source in sources if source not in held_back]
        kept, warnings = apply_overrides(config.extensions, loaded)
        lenient = [attrs.evolve(candidate, guard=False, optional=True) for candidate in kept]
        survey = attrs.evolve(config, extensions=lenient, plugin_paths=(), discover=False, strict=False)
        async with open_session(survey) as session:
            warnings += session.warnings
            rows = [_row(candidate, session, warnings) for candidate in [*config.extensions, *loaded]]
    return rows + [_Row(source.path.stem, "untrusted", source.origin, source.path) for source in held_back], untrusted


def _row(candidate: Candidate, session: Session, warnings: list[PluginWarning]) -> _Row:
    identity = candidate.name, candidate.path
    own = [warning for warning in warnings if (warning.name, warning.path) == identity]
    notes = [f"{warning.message} [{warning.type}]" for warning in own]
    state = next((_STATES[warning.type] for warning in own if warning.type in _STATES), "active")
    for failure in session.failures:
        if (failure.name, failure.path) == identity:
            state = "failed"
            notes.append(failure.message + ("\nIt is a guard, so nothing runs without it." if candidate.guard else ""))
    manifests = [plugin.manifest for plugin in session.plugins if (plugin.name, plugin.path) == identity]
    manifest = manifests[0] if manifests else getattr(candidate.plugin, "manifest", None)
    declared = manifest.capabilities if isinstance(manifest, Manifest) else ()
    if isinstance(manifest, Manifest) and state == "active":
        for noun, ids in ("provider", manifest.provider_ids), ("model", manifest.model_ids):
            if ids:
                state = "limited"
                notes.append(f'Plugin "{candidate.name}" runs only in sessions whose {noun} is {" or ".join(ids)}.')
    capabilities = tuple(map(str, declared)) if isinstance(declared, tuple) else ()
    return _Row(candidate.name, state, candidate.origin, candidate.path, capabilities, candidate.guard, tuple(notes))
