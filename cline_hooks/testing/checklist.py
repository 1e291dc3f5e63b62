"""What to check of a plugin before its release."""

from __future__ import annotations

import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from .._util.callables import source_of
from ..data.errors import PluginError
from ..data.files import read_text
from ..gate.gate import Gate
from ..host.config import GateConfig
from ..host.gates import open_dry_gate
from ..host.loader import open_loader
from ..loading.contracts import PROJECT_FILE
from ..loading.strays import passed_over
from ..registry.api import capabilities_used
from ..registry.context import PluginContext
from ..registry.manager import PluginManager
from ..registry.plugin import Plugin
from ..registry.reports import PluginInfo, PluginWarning
from ..registry.source import Source
from ..tools.tool import Tool
from .annotations import annotation_flaws
from .lint import Reading, read_source

_SLOW_SECONDS = 1


class Finding(NamedTuple):
    """An `error` or a `warning`, at a `file:line`."""

    where: str
    severity: str
    problem: str


async def check_plugins(sources: Sequence[Source], context: PluginContext, folders: Sequence[Path]) -> list[Finding]:
    """Import each plugin, and run its setup as a dry run in an empty workspace: alone, then all together.

    `folders` are those that the sources were found in.
    """
    seconds: dict[str, float] = {}

    def monitor(plugin: str, step: str, spent: float) -> None:
        seconds[step] = spent

    async def dry_start(*chosen: Source) -> Gate:
        seconds.clear()
        with tempfile.TemporaryDirectory() as workspace:
            config = GateConfig(extensions=chosen, cwd=workspace, dry_run=True, monitor=monitor)
            async with open_dry_gate(config, context) as (gate, _):
                return gate

    owners = [folder.absolute().parent for folder in folders if folder.name == ".cline"]
    strays = passed_over(owners, folders, [Plugin(source, "") for source in sources])
    findings = [Finding(str(warning.path), "warning", warning.message) for warning in strays]
    loaded: dict[Source, PluginInfo] = {}
    warnings: list[tuple[str, PluginWarning]] = []
    for source in sources:
        reading = read_source(source)
        findings += [Finding(where, "warning", problem) for where, problem in reading.warnings]
        try:
            gate = await dry_start(source)
        except PluginError as error:
            findings.append(_failure(error, source, reading))
            continue
        loaded[source] = info = gate.plugins[0]
        warnings += [(reading.manifest_at, warning) for warning in gate.warnings]
        if source.is_script:
            continue
        findings += _review(info, reading, seconds.get("setup", 0))
        findings += _annotations(gate)
        findings += await _try_empty_context(source, reading)
    if len(loaded) == len(sources):
        findings += _unclaimed(loaded)
    if len(loaded) == len(sources) > 1:
        try:
            together = (await dry_start(*sources)).warnings
            # One plugin may test for another's tool.
            warnings = [(at, each) for at, each in warnings if each.type != "dead_tool_name" or each in together]
        except PluginError as error:
            findings.append(Finding(error.location or error.plugin, "error", f"loaded together, {error.problem}"))
    findings += [Finding(where, "warning", warning.message) for where, warning in warnings]
    return list(dict.fromkeys(findings))


def _annotations(gate: Gate) -> Iterator[Finding]:
    for impl in itertools.chain.from_iterable(gate.manager.hook.impls.values()):
        yield from (
            Finding(source_of(impl.function) or impl.plugin, "warning", flaw) for flaw in annotation_flaws(impl)
        )


def _failure(error: PluginError, source: Source, reading: Reading) -> Finding:
    has_line = error.location and re.search(r":\d+$", error.location)
    where = error.location if has_line or source.error else reading.manifest_at
    return Finding(where or str(source.path), "error", error.problem)


def _review(info: PluginInfo, reading: Reading, setup_seconds: float) -> Iterator[Finding]:
    declared = info.manifest.capabilities
    for capability, where in reading.uses.items():
        if capability not in declared:
            yield Finding(where, "error", f'this requires the "{capability}" capability. Add it to the manifest.')
    # The registry has seen to `hooks`, and the session to `skills`.
    used = {"hooks", "skills", *reading.uses, *capabilities_used(info.contributions)}
    for capability in declared:
        if capability not in used:
            yield Finding(reading.manifest_at, "warning", f'the "{capability}" capability is never used. Remove it.')
    if setup_seconds > _SLOW_SECONDS:
        problem = (
            f"setup is slow: {setup_seconds:.1f} s, in every session. Move the work to ctx.start_task, or first use."
        )
        yield Finding(source_of(info.plugin.setup) or reading.manifest_at, "warning", problem)
    for tool in info.contributions.tools:
        yield from (Finding(source_of(tool.execute) or reading.manifest_at, "warning", flaw) for flaw in _flaws(tool))


def _flaws(tool: Tool) -> Iterator[str]:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", tool.name):
        yield f'the tool name "{tool.name}" is not in snake_case, which models call most reliably.'
    if not str(tool.description or "").strip():
        yield f'the tool "{tool.name}" has no description, so a model cannot tell when to call it. Add a docstring.'
    if tool.input_schema.get("properties") and "required" not in tool.input_schema:
        yield f'the schema of "{tool.name}" has no "required". List the properties that it needs, or give [].'


async def _try_empty_context(source: Source, reading: Reading) -> list[Finding]:
    async with open_loader(GateConfig(extensions=[source])) as loader:
        try:
            async with PluginManager(await loader.load(), PluginContext(dry_run=True)):
                return []
        except PluginError as error:
            problem = f"with an empty ctx, {error.problem.rstrip('.')}. Without a host, most of its fields are None."
            return [_failure(error, source, reading)._replace(severity="warning", problem=problem)]


def _unclaimed(loaded: dict[Source, PluginInfo]) -> Iterator[Finding]:
    """A table that declares more than its manifests claim misleads whoever installs the package."""
    for source, info in loaded.items():
        fellows = [other for each, other in loaded.items() if attrs.evolve(each, path=source.path) == source]
        claimed = {capability for fellow in fellows for capability in fellow.manifest.capabilities}
        for capability in source.capabilities or ():
            if capability not in claimed:
                file = next(
                    file for folder in (source.path, *source.path.parents) if (file := folder / PROJECT_FILE).is_file()
                )
                lines = read_text(file).splitlines()
                line = next(
                    (number for number, text in enumerate(lines, 1) if re.search(f"[\"']{capability}", text)), 1
                )
                problem = (
                    f'the table declares "{capability}", but the manifest of "{info.name}" does not. Make them agree.'
                )
                yield Finding(f"{file}:{line}", "error", problem)
