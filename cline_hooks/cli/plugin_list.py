"""`cline-hooks plugin list`."""

from __future__ import annotations

import contextlib
import json
import sys
from pathlib import Path

import attrs
import click

from ..host.config import SessionConfig
from ..host.loader import Loader, stand_in, survey
from ..host.session import Session, plugin_set_of
from ..loading.discovery import find_sources
from ..loading.outline import likely_names
from ..loading.trust import UntrustedWorkspaceError, require_trust
from ..registry.candidates import Candidate
from ..registry.lifetime import close_task_group, open_task_group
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
    sandboxed: bool = False
    notes: tuple[str, ...] = ()


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@shared_options
def plugin_list(shared: Shared, as_json: bool) -> None:
    """Show each plugin's source, capabilities and state, and why it failed if it did."""
    with contextlib.redirect_stdout(sys.stderr):
        rows, remarks, untrusted = shared.run(_survey, shared.config(model=Stage(), dry_run=True))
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


def _cells(row: _Row) -> list[str]:
    source = row.origin if row.origin == "bundled" else f"{row.origin}: {row.path}"
    return [
        row.name + " (guard)" * row.guard + " (sandboxed)" * row.sandboxed,
        row.state,
        ", ".join(row.capabilities),
        source,
    ]


async def _survey(config: SessionConfig) -> tuple[list[_Row], list[str], UntrustedWorkspaceError | None]:
    """Start a dry session in which any plugin may fail, a guard too, so that one listing shows every problem."""
    assert config.cwd is not None
    untrusted = None
    try:
        if config.discover and not config.trust_workspace:
            require_trust(config.cwd)
    except UntrustedWorkspaceError as error:
        untrusted = error
    lineage = survey(config, with_workspace=untrusted is None)
    found = find_sources((), config.cwd, discover=True, turned_on=()) if untrusted else []
    held_back = [_Row(s.path.stem, "untrusted", s.origin, s.path) for s in found if s.origin == "workspace"]

    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(quietly())
        stack.push_async_callback(close_task_group, group := await open_task_group())
        loaded = await Loader(config, group, stack).load(lineage)
        lenient = [attrs.evolve(candidate, guard=False, optional=True) for candidate in loaded.candidates]
        dry = attrs.evolve(config, extensions=lenient, plugin_paths=(), discover=False, strict=False)
        session = await stack.enter_async_context(open_session(dry))
        warnings = [*loaded.warnings, *session.warnings]
        rows = [_row(each, session, warnings) for each in config.extensions if not stand_in(each, lineage.sources)]
        for source, candidate in loaded.by_source.items():
            disabled = _Row(likely_names(source.path, source.attribute)[0], "disabled", source.origin, source.path)
            rows.append(_row(candidate, session, warnings) if candidate else disabled)
    shown = {note for row in rows for note in row.notes}
    return rows + held_back, [note for note in map(_note, warnings) if note not in shown], untrusted


def _note(warning: PluginWarning) -> str:
    return f"{warning.message} [{warning.type}]"


def _row(candidate: Candidate, session: Session, warnings: list[PluginWarning]) -> _Row:
    identity = candidate.name, candidate.path
    own = [warning for warning in warnings if (warning.name, warning.path) == identity]
    notes = list(map(_note, own))
    is_on = any((each.name, each.path) == identity for each in plugin_set_of(session).candidates)
    state = next((_STATES[w.type] for w in own if w.type in _STATES), "active" if is_on else "disabled")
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
    return _Row(
        candidate.name,
        state,
        candidate.origin,
        candidate.path,
        capabilities,
        candidate.guard,
        candidate.sandboxed,
        tuple(notes),
    )
