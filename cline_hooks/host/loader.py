"""Which plugins one session gets, on what terms, and in which process each is loaded."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import anyio
import attrs
from anyio.abc import TaskGroup

from ..hooks.monitor import shield
from ..loading.discovery import apply_overrides, find_sources
from ..loading.importer import Importer
from ..loading.paths import Source
from ..loading.recipes import Recipe
from ..loading.settings import user_settings, workspace_settings
from ..loading.terms import FILE_HOOKS, Terms
from ..loading.trust import require_trust
from ..registry.candidates import Candidate, resolve
from ..registry.reports import PluginWarning
from .config import SessionConfig

_WORKSPACE_TOOLS = "workspace-tools"


class Lineage(NamedTuple):
    """What a sub-agent inherits. It does not search again, as the agent may have changed the files meanwhile."""

    terms: Terms
    sources: Mapping[Source, bool]
    """The files, and whether each was a guard."""


class PluginSet(NamedTuple):
    """A session's plugins in load order, before validation."""

    candidates: list[Candidate]
    warnings: list[PluginWarning]
    lineage: Lineage
    by_source: Mapping[Source, Candidate | None]
    """What each file gave, even if it was then replaced; `None` if it is disabled."""


def survey(config: SessionConfig, *, with_workspace: bool = True) -> Lineage:
    """Read the settings and find the files. The caller sees to the trust check."""
    terms = Terms(sandbox_all=config.sandbox, grants=config.sandbox_grants)
    if config.discover:
        terms.user, terms.workspace = user_settings(), workspace_settings(config.cwd if with_workspace else None)
    # A table may configure the file and shell tools, but never give them to a host that goes without.
    has_tools = any(isinstance(each, Candidate) and each.name == _WORKSPACE_TOOLS for each in config.extensions)
    turned_on = [name for name in terms.bundled_to_load() if has_tools or name != _WORKSPACE_TOOLS]
    found = find_sources(config.plugin_paths, config.cwd, discover=config.discover, turned_on=turned_on)
    found = [source for source in found if config.file_hooks or not source.is_script]
    return Lineage(terms, {source: False for source in found if with_workspace or source.origin != "workspace"})


def stand_in(extension: object, sources: Iterable[Source]) -> Source | None:
    """The file to load in place of a default bundled plugin that has a table, since only a file can be sandboxed."""
    if not isinstance(extension, Candidate) or extension.origin != "bundled":
        return None
    return next((source for source in sources if source.by_settings and extension.name in source.aliases), None)


class Loader:
    """Loads plugin files here or in workers, as `config` and the settings say. Closing `cleanup` unloads them."""

    def __init__(self, config: SessionConfig, group: TaskGroup, cleanup: contextlib.AsyncExitStack) -> None:
        self._config = config
        self._group = group
        self._cleanup = cleanup
        self._monitor = shield(config.monitor)
        self._importer = cleanup.enter_context(contextlib.closing(Importer()))

    async def load(self, lineage: Lineage | None) -> PluginSet:
        """Load the plugins of `lineage`, or else find them first."""
        config = self._config
        uses_workspace = lineage is None or any(source.origin == "workspace" for source in lineage.sources)
        if config.discover and config.cwd and uses_workspace and not config.trust_workspace:
            require_trust(config.cwd)
        terms, sources = lineage or survey(config)
        terms = attrs.evolve(terms, warnings=[])

        wanted = [source for source in sources if not terms.is_off(source)]
        recipes = [each for each in config.extensions if isinstance(each, Recipe) and isinstance(each.target, Source)]
        jobs = [*((recipe.target, recipe.terms or terms) for recipe in recipes), *((each, terms) for each in wanted)]
        files = iter(await self._load_files(jobs))
        given = [each for each in config.extensions if not stand_in(each, sources)]
        extensions = [kept for each in given if (kept := self._extension(each, files, terms))]
        found = {s: attrs.evolve(made, guard=made.guard or sources[s]) for s, made in zip(wanted, files, strict=True)}
        for source in filter(None, (stand_in(each, found) for each in config.extensions)):
            found[source] = attrs.evolve(found[source], optional=False)

        settled = {source: self._settle(candidate, source, terms) for source, candidate in found.items()}
        workspaces = {made.path for source, made in found.items() if terms.is_workspaces(source, made.name)}
        candidates, warnings = apply_overrides(extensions, filter(None, settled.values()), workspaces)
        terms.warn_of_strays((candidate.name for candidate in candidates), sources)
        guards = {source: found[source].guard if source in found else was for source, was in sources.items()}
        return PluginSet(
            candidates, terms.warnings + warnings, Lineage(terms, guards), dict.fromkeys(sources) | settled
        )

    def _extension(self, given: object, files: Iterator[Candidate], terms: Terms) -> Candidate | None:
        if not isinstance(given, Recipe):
            return self._settle(resolve(given), None, terms)
        source = given.target if isinstance(given.target, Source) else None
        return self._settle(given.make(lambda source: next(files)), source, given.terms or terms)

    def _settle(self, made: Candidate, source: Source | None, terms: Terms) -> Candidate | None:
        candidate, settings = terms.settle(made, source)
        if candidate is None:
            return None
        if settings:
            candidate = attrs.evolve(candidate, config=settings)
        return attrs.evolve(candidate, optional=False) if self._config.strict else candidate

    async def _load_files(self, jobs: Sequence[tuple[Source, Terms]]) -> list[Candidate]:
        """One candidate for each source. Workers start all at once."""
        loaded: dict[int, Candidate] = {}

        async def load_one(index: int, source: Source, terms: Terms, grants: list[str] | None) -> None:
            started = time.perf_counter()
            loaded[index] = self._here(source, terms) if grants is None else await self._in_worker(source, grants)
            if self._monitor is not None:
                self._monitor(loaded[index].name, "import", time.perf_counter() - started)

        remote = []
        for index, (source, terms) in enumerate(jobs):
            if (grants := terms.sandbox_for(source)) is None:
                await load_one(index, source, terms, None)
            else:
                remote.append((index, source, terms, grants))
        if remote:
            async with anyio.create_task_group() as starting:
                for arguments in remote:
                    starting.start_soon(load_one, *arguments)
        return [loaded[index] for index in range(len(jobs))]

    def _here(self, source: Source, terms: Terms) -> Candidate:
        if not source.is_script:
            return self._importer.load(source)
        from ..file_hooks import script_plugin

        # Never the workspace's settings: a script is as good as a guard.
        settings = {**terms.user.of([FILE_HOOKS]).config, **self._config.plugin_config.get(FILE_HOOKS, {})}
        return attrs.evolve(script_plugin(source, settings), runs_last=True)

    async def _in_worker(self, source: Source, grants: list[str]) -> Candidate:
        from ..sandbox.sandboxed import Sandboxed

        sandboxed = Sandboxed(source, self._group, grants, self._config.sandbox_import_timeout)
        self._cleanup.push_async_callback(sandboxed.aclose)
        return await sandboxed.load()
