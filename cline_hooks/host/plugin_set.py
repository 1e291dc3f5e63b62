"""Which plugins one session gets, and in which process each is loaded."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import anyio
import attrs
from anyio.abc import TaskGroup

from ..hooks.monitoring import shield
from ..loading.gathering import apply_overrides, find_sources
from ..loading.importing import Importer
from ..loading.paths import Source
from ..loading.recipes import Recipe
from ..loading.trust import require_trust
from ..registry.candidates import Candidate, resolve
from ..registry.reports import PluginWarning
from .config import SessionConfig


class PluginSet(NamedTuple):
    """A session's plugins in load order, before validation."""

    candidates: list[Candidate]
    warnings: list[PluginWarning]
    sources: Mapping[Source, bool]
    """The files that they came from, and whether each was a guard."""


class Loader:
    """Loads plugin files here or in workers, as `config` says. Closing `cleanup` unloads them."""

    def __init__(self, config: SessionConfig, group: TaskGroup, cleanup: contextlib.AsyncExitStack) -> None:
        self._config = config
        self._group = group
        self._cleanup = cleanup
        self._monitor = shield(config.monitor)
        self._importer = cleanup.enter_context(contextlib.closing(Importer()))

    async def load_session(self, inherited: Mapping[Source, bool] | None) -> PluginSet:
        """Find and load all the plugins. A sub-agent passes its parent's sources as `inherited`."""
        config = self._config
        sources = self._sources(inherited)
        recipes = [each for each in config.extensions if isinstance(each, Recipe) and isinstance(each.target, Source)]
        found = iter(await self.load([*(recipe.target for recipe in recipes), *sources]))
        extensions = [
            each.make(lambda source: next(found)) if isinstance(each, Recipe) else resolve(each)
            for each in config.extensions
        ]
        loaded = [
            attrs.evolve(candidate, guard=True) if was_guard else candidate
            for candidate, was_guard in zip(found, sources.values(), strict=True)
        ]
        candidates, warnings = apply_overrides(extensions, loaded)
        if config.strict:
            candidates = [attrs.evolve(candidate, optional=False) for candidate in candidates]
        return PluginSet(candidates, warnings, dict(zip(sources, (each.guard for each in loaded), strict=True)))

    async def load(self, sources: Sequence[Source]) -> list[Candidate]:
        """One candidate for each source. Workers start all at once."""
        loaded: dict[int, Candidate] = {}

        async def load_one(index: int, source: Source) -> None:
            started = time.perf_counter()
            loaded[index] = await self._in_worker(source) if index in remote else self._here(source)
            if self._monitor is not None:
                self._monitor(loaded[index].name, "import", time.perf_counter() - started)

        remote = {index for index, source in enumerate(sources) if self._is_sandboxed(source)}
        for index, source in enumerate(sources):
            if index not in remote:
                await load_one(index, source)
        if remote:
            async with anyio.create_task_group() as starting:
                for index in remote:
                    starting.start_soon(load_one, index, sources[index])
        return [loaded[index] for index in range(len(sources))]

    def _is_sandboxed(self, source: Source) -> bool:
        return self._config.sandbox and source.origin != "bundled" and not source.is_script

    def _here(self, source: Source) -> Candidate:
        if not source.is_script:
            return self._importer.load(source)
        from ..external.file_hooks import script_plugin

        return script_plugin(source, self._config.plugin_config.get("file-hooks", {}))

    async def _in_worker(self, source: Source) -> Candidate:
        from ..external.sandbox import Sandboxed
        from ..loading.peeking import likely_names

        granted = self._config.sandbox_grants
        grants = [variable for name in ("*", *likely_names(source.path)) for variable in granted.get(name, ())]
        sandboxed = Sandboxed(source, self._group, grants, self._config.sandbox_import_timeout)
        self._cleanup.push_async_callback(sandboxed.aclose)
        return await sandboxed.load()

    def _sources(self, inherited: Mapping[Source, bool] | None) -> Mapping[Source, bool]:
        config = self._config
        if inherited is None:
            found = find_sources(
                config.plugin_paths, config.cwd, discover=config.discover, trust_workspace=config.trust_workspace
            )
            return dict.fromkeys(found, False)
        # A sub-agent does not search again, since the agent may have added a file or removed a guard meanwhile.
        if config.cwd and not config.trust_workspace and any(source.origin == "workspace" for source in inherited):
            require_trust(config.cwd)
        return inherited
