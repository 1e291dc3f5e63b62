"""Every plugin that a session would meet, and what would become of it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from ..gate.gate import Gate
from ..loading.trust import UntrustedWorkspaceError
from ..registry.context import PluginContext
from ..registry.guards import why_needed
from ..registry.manifest import limits_of
from ..registry.plugin import Plugin
from ..registry.reports import PluginWarning, quietly
from .config import GateConfig
from .gates import ANY_SESSION, build_gate
from .loader import open_loader


@attrs.frozen
class Entry:
    """One plugin. `state` is `active`, `observed`, `limited`, `failed`, or why it is left out."""

    name: str
    state: str
    origin: str
    path: Path | None
    capabilities: tuple[str, ...]
    guard: bool
    sandboxed: bool
    notes: tuple[str, ...]


class Inventory(NamedTuple):
    """The `entries` in load order, the `remarks` that are about none of them, and why the workspace was left out."""

    entries: list[Entry]
    remarks: list[str]
    untrusted: UntrustedWorkspaceError | None


async def take_inventory(config: GateConfig, context: PluginContext) -> Inventory:
    """Set the plugins up in a dry run in which any may fail, a guard too, so that one listing shows every problem."""
    untrusted = None
    with quietly():
        async with open_loader(attrs.evolve(config, dry_run=True), context) as loader:
            try:
                plugins = await loader.load()
            except UntrustedWorkspaceError as error:
                plugins, untrusted = await loader.load(without_workspace=True), error
            lenient = [attrs.evolve(each, claim=False).on_terms(relied_on=False, optional=True) for each in plugins]
            gate = await build_gate(loader, lenient, ANY_SESSION)
    entries = [_entry(plugin, gate) for plugin in sorted(plugins, key=lambda plugin: plugin.left_out == "untrusted")]
    shown = {note for entry in entries for note in entry.notes}
    return Inventory(entries, [note for note in _notes(gate.warnings) if note not in shown], untrusted)


def _notes(warnings: Sequence[PluginWarning]) -> list[str]:
    return [f"{warning.message} [{warning.type}]" for warning in warnings]


def _entry(plugin: Plugin, gate: Gate) -> Entry:
    name, source, manifest = plugin.name, plugin.source, plugin.manifest
    notes = _notes([warning for warning in gate.warnings if (warning.name, warning.path) == (name, source.file)])
    state: str = plugin.left_out or "active"
    for failure in gate.failures:
        if (failure.name, failure.path) == (name, source.file):
            state = "failed"
            notes.append(failure.message + (f"\n{why_needed(source)}" if plugin.guard else ""))
    state = "observed" if state == "active" and source.observed else state
    for noun, ids in limits_of(manifest).items() if state == "active" else ():
        state = "limited"
        notes.append(f'Plugin "{name}" runs only in sessions whose {noun} is {" or ".join(ids)}.')
    sandboxed = source.grants is not None
    return Entry(name, state, source.origin, source.file, manifest.capabilities, plugin.guard, sandboxed, tuple(notes))
