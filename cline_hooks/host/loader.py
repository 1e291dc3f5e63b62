"""The one way from what a host names or finds to loaded plugins: for sessions, gates, the kit and the command line."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncIterator, Sequence

import anyio
import attrs

from .._util.log import harmless
from ..data.errors import ConfigError
from ..loading.discovery import find_sources
from ..loading.importer import Importer
from ..loading.outline import likely_names
from ..loading.overrides import apply_overrides
from ..loading.paths import named_folders, sources_of, workspaces
from ..loading.pins import pins_of
from ..loading.settings import FILE_HOOKS, Settings
from ..loading.settings_file import settings_file
from ..loading.strays import passed_over
from ..loading.trust import require_trust
from ..registry.context import PluginContext
from ..registry.plugin import Plugin
from ..registry.reports import PluginWarning
from ..registry.source import Source
from .config import GateConfig
from .site import Site, open_site


class Loader:
    """Loads one set of plugins, here or in workers. `aclose` closes what is on `cleanup`, and so unloads them."""

    def __init__(self, config: GateConfig, site: Site) -> None:
        self.config = config
        self.site = site
        self.warnings: list[PluginWarning] = []
        self.cleanup = contextlib.AsyncExitStack()
        self._monitor = config.monitor and harmless(config.monitor, "The monitor")
        self._importer = self.cleanup.enter_context(contextlib.closing(Importer()))

    async def load(self, *, without_workspace: bool = False) -> list[Plugin]:
        """Find the plugins and load them. All come back in load order, those that failed or are left out too."""
        config = self.config
        settings = Settings(
            sandbox_all=config.sandbox, grants=config.sandbox_grants, observe=config.observe, warnings=self.warnings
        )
        self._check_workspace(config.discover and not without_workspace)
        if config.discover:
            settings.user = settings_file(None)
            if config.cwd is not None and not without_workspace:
                settings.workspace = settings_file(config.cwd)
        first = list(sources_of(config.extensions, config.cwd))
        turned_on = settings.bundled_to_load()
        found = find_sources(config.plugin_paths, config.cwd, discover=config.discover, turned_on=turned_on)

        steps: list[Source | Plugin] = []
        for source in (*first, *(each for each in found if config.file_hooks or not each.is_script)):
            if without_workspace and source.origin == "workspace":
                steps.append(Plugin(source, source.path.stem, claim=False, left_out="untrusted"))
            elif (settled := settings.before_import(source)) is None:
                name = likely_names(source.path, source.attribute)[0]
                steps.append(Plugin(source, name, claim=False, left_out="disabled"))
            else:
                steps.append(attrs.evolve(settled, optional=False) if config.strict else settled)
        plugins = [each if each.left_out else settings.after_import(each) for each in await self._load_all(steps)]
        settings.warn_of_strays(plugins)
        owners = [None, *workspaces(config.cwd)] if config.discover else []
        self.warnings += passed_over(owners, named_folders(config.plugin_paths, config.cwd), plugins)
        return apply_overrides(plugins[: len(first)], plugins[len(first) :], settings)

    async def load_again(self, plugins: Sequence[Plugin]) -> list[Plugin]:
        """Fresh copies on the same terms, for a sub-agent. There is no new search: the agent may have changed files."""
        kept = [plugin for plugin in plugins if not plugin.left_out]
        self._check_workspace(any(plugin.source.origin == "workspace" for plugin in kept))
        # One that failed stays failed: its source does not say why, and it may have been the settings' doing.
        return await self._load_all([p if p.error else attrs.evolve(p.source, relied_on=p.guard) for p in kept])

    async def aclose(self) -> None:
        """Close everything, even under cancellation."""
        with anyio.CancelScope(shield=True):
            await self.cleanup.aclose()

    def _check_workspace(self, runs_its_code: bool) -> None:
        if (workspace := self.config.cwd) is not None:
            if not workspace.is_dir():
                raise ConfigError(f"The workspace {workspace} is not a folder. Create it, or name another.")
            if runs_its_code and not self.config.trust_workspace:
                for folder in workspaces(workspace):
                    require_trust(folder)

    async def _load_all(self, steps: Sequence[Source | Plugin]) -> list[Plugin]:
        """Load each source. Workers start all at once."""
        loaded = {place: step for place, step in enumerate(steps) if isinstance(step, Plugin)}
        sources = {place: step for place, step in enumerate(steps) if isinstance(step, Source)}

        async def load(place: int) -> None:
            started = time.perf_counter()
            source = sources[place]
            loaded[place] = await self._load_one(attrs.evolve(source, pins=source.pins or pins_of(source)))
            if self._monitor is not None and (source.given is None or source.grants is not None):
                self._monitor(loaded[place].name, "import", time.perf_counter() - started)

        for place in (place for place, source in sources.items() if source.grants is None):
            await load(place)
        if remote := sources.keys() - loaded.keys():
            async with anyio.create_task_group() as starting:
                for place in remote:
                    starting.start_soon(load, place)
        return [loaded[place] for place in range(len(steps))]

    async def _load_one(self, source: Source) -> Plugin:
        if source.is_script:
            from ..file_hooks import script_plugin

            settings = {**source.config, **self.config.plugin_config.get(FILE_HOOKS, {})}
            return script_plugin(source, settings, self.config.cwd)
        if source.grants is not None:
            from ..sandbox.sandboxed import Sandboxed

            sandboxed = Sandboxed(source, self.site.group, self.config.sandbox_import_timeout)
            self.cleanup.push_async_callback(sandboxed.aclose)
            return await sandboxed.load()
        return self._importer.load(source)


@contextlib.asynccontextmanager
async def open_loader(config: GateConfig, context: PluginContext | None = None) -> AsyncIterator[Loader]:
    """A loader on a site of its own, whose plugins see `context`."""
    async with open_site(context or PluginContext()) as site:
        site.cleanup.push_async_callback((loader := Loader(config, site)).aclose)
        yield loader
