"""`cline-hooks plugin check`."""

from __future__ import annotations

import contextlib
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import anyio
import attrs
import click

from .._util.callables import source_of
from ..data.errors import PluginError
from ..data.files import read_text
from ..host.session import Session
from ..loading.contracts import PROJECT_FILE
from ..loading.importer import Importer
from ..loading.paths import Source, named_sources
from ..loading.recipes import Recipe
from ..registry.api import capabilities_used
from ..registry.context import PluginContext
from ..registry.manager import PluginManager
from ..registry.reports import PluginInfo, quietly
from ..testing import AsyncHarness
from ..testing.lint import Reading, read_source
from ..tools.tool import Tool
from .options import dry_context, loop_option
from .terminal import Exit, say

_SLOW_SECONDS = 1


class _Finding(NamedTuple):
    where: str
    severity: str
    problem: str


@click.command("check")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@loop_option
def plugin_check(paths: tuple[str, ...], strict: bool, loop: str) -> None:
    """Go through the checklist before a release. It imports each plugin, and runs its setup as a dry run."""
    sources = [source for path in paths for source in named_sources(path, None)]
    with contextlib.redirect_stdout(sys.stderr), quietly(), tempfile.TemporaryDirectory() as workspace:
        findings = anyio.run(_check_all, sources, Path(workspace), backend=loop)
    for where, severity, problem in findings:
        say(f"{where}: {severity}: {problem}", "red" if severity == "error" else "yellow")
    errors = sum(finding.severity == "error" for finding in findings)
    say(f"Plugins: {len(sources)}. Errors: {errors}. Warnings: {len(findings) - errors}.", "bold")
    sys.exit(Exit.FAILED if errors or (strict and findings) else Exit.COMPLETED)


async def _check_all(sources: Sequence[Source], workspace: Path) -> list[_Finding]:
    findings: list[_Finding] = []
    loaded: dict[Source, PluginInfo] = {}
    for source in sources:
        reading = read_source(source)
        findings += [_Finding(where, "warning", problem) for where, problem in reading.warnings]
        seconds: dict[str, float] = {}
        try:
            session = await _dry_start([source], workspace, seconds)
        except PluginError as error:
            findings.append(_failure(error, source, reading))
            continue
        loaded[source] = info = session.plugins[0]
        findings += [_Finding(reading.manifest_at, "warning", warning.message) for warning in session.warnings]
        findings += _review(info, reading, seconds.get("setup", 0))
        findings += await _try_empty_context(source, reading)
    if len(loaded) == len(sources):
        findings += _unclaimed(loaded)
    if len(loaded) == len(sources) > 1:
        try:
            await _dry_start(sources, workspace, {})
        except PluginError as error:
            findings.append(_Finding(error.location or error.plugin, "error", f"loaded together, {error.problem}"))
    return list(dict.fromkeys(findings))


async def _dry_start(sources: Sequence[Source], workspace: Path, seconds: dict[str, float]) -> Session:
    def monitor(plugin: str, step: str, spent: float) -> None:
        seconds[step] = spent

    recipes = map(Recipe, sources)
    async with AsyncHarness(*recipes, context=dry_context(), dry_run=True, cwd=workspace, monitor=monitor) as harness:
        return harness.session


def _failure(error: PluginError, source: Source, reading: Reading) -> _Finding:
    has_line = error.location and re.search(r":\d+$", error.location)
    where = error.location if has_line or source.error else reading.manifest_at
    return _Finding(where or str(source.path), "error", error.problem)


def _review(info: PluginInfo, reading: Reading, setup_seconds: float) -> Iterator[_Finding]:
    declared = info.manifest.capabilities
    for capability, where in reading.uses.items():
        if capability not in declared:
            yield _Finding(where, "error", f'this requires the "{capability}" capability. Add it to the manifest.')
    # The registry has seen to `hooks`, and the session to `skills`.
    used = {"hooks", "skills", *reading.uses, *capabilities_used(info.contributions)}
    for capability in declared:
        if capability not in used:
            yield _Finding(reading.manifest_at, "warning", f'the "{capability}" capability is never used. Remove it.')
    if setup_seconds > _SLOW_SECONDS:
        problem = (
            f"setup is slow: {setup_seconds:.1f} s, in every session. Move the work to ctx.start_task, or first use."
        )
        yield _Finding(source_of(info.plugin.setup) or reading.manifest_at, "warning", problem)
    for tool in info.contributions.tools:
        yield from (_Finding(source_of(tool.execute) or reading.manifest_at, "warning", flaw) for flaw in _flaws(tool))


def _flaws(tool: Tool) -> Iterator[str]:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", tool.name):
        yield f'the tool name "{tool.name}" is not in snake_case, which models call most reliably.'
    if not str(tool.description or "").strip():
        yield f'the tool "{tool.name}" has no description, so a model cannot tell when to call it. Add a docstring.'
    if tool.input_schema.get("properties") and "required" not in tool.input_schema:
        yield f'the schema of "{tool.name}" has no "required". List the properties that it needs, or give [].'


async def _try_empty_context(source: Source, reading: Reading) -> list[_Finding]:
    with contextlib.closing(Importer()) as importer:
        try:
            async with PluginManager([Recipe(source).make(importer.load)], PluginContext(dry_run=True)):
                return []
        except PluginError as error:
            problem = f"with an empty ctx, {error.problem.rstrip('.')}. Without a host, most of its fields are None."
            return [_failure(error, source, reading)._replace(severity="warning", problem=problem)]


def _unclaimed(loaded: dict[Source, PluginInfo]) -> Iterator[_Finding]:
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
                yield _Finding(f"{file}:{line}", "error", problem)
