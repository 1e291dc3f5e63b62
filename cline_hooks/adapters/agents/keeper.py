"""Keeps a session's gate open, and opens a new one when the plugins change."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ..._util.log import log
from ...data.errors import ConfigError
from ...gate.gate import Gate
from ...gate.limits import HostLimits
from ...host.config import GateConfig
from ...host.gates import build_gate
from ...host.loader import Loader
from ...host.site import Site
from ...loading.discovery import owned_sources
from ...loading.paths import sources_of, workspaces
from ...loading.pins import changed_file
from ...loading.settings_file import settings_file
from ...loading.trust import digest, record_path
from ...registry.context import SessionInfo
from ...registry.source import Source


class Keeper:
    """A failed load is never remembered, so the first event after a fix goes through."""

    def __init__(self, site: Site, config: GateConfig, limits: HostLimits, accept: Sequence[str]) -> None:
        # The agent does the asking, if it can, once it is told which calls need that.
        refusal = limits.lacks.get("approval")
        reply = {"approved": refusal is None, "reason": refusal}
        self._config = attrs.evolve(config, request_tool_approval=lambda request: reply)
        self._site, self._limits, self._accept = site, limits, accept
        self._open: tuple[Loader, Gate] | None = None
        self._sources: list[Source] = []
        self._seen: object = None
        self._guards: set[str] = set()

    async def gate(self, session_id: str, *, may_lose_guards: bool) -> Gate:
        """The gate of the plugins as they are now."""
        seen = self._survey()
        if self._open and (seen != self._seen or any(map(changed_file, self._sources))):
            await self.aclose()
            log.warning("The plugins have changed, and are loaded afresh.")
        if self._open is None:
            self._open, self._seen = await self._load(session_id), seen
        gate = self._open[1]
        guards = {plugin.name for plugin in gate.plugins if plugin.manifest.guard and not plugin.observed}
        if lost := ", ".join(sorted(self._guards - guards)):
            if not may_lose_guards:  # The model may have been what removed it.
                raise ConfigError(f"A guard has gone during this run: {lost}. Restore it, or send a new prompt.")
            log.warning("No longer guarding this session: %s.", lost)
        self._guards = guards
        return gate

    async def aclose(self) -> None:
        """End any open run, and dispose of the plugins."""
        if self._open is not None:
            loader, self._open = self._open[0], None
            await loader.aclose()

    async def _load(self, session_id: str) -> tuple[Loader, Gate]:
        loader = Loader(self._config, self._site)
        try:
            plugins = await loader.load()
            gate = await build_gate(loader, plugins, SessionInfo(session_id), limits=self._limits, accept=self._accept)
        except BaseException:
            await loader.aclose()
            raise
        self._sources = [plugin.source for plugin in plugins if plugin.source.pins]
        return loader, gate

    def _survey(self) -> object:
        """What decides which plugins load, and on what terms. The environment's are too slow to look for each time."""
        config = self._config
        named = [source.path for source in sources_of(config.plugin_paths, config.cwd)]
        if not config.discover:
            return named
        found = [source.path for source in owned_sources(config.cwd)]
        trust = [digest(record_path(folder)) for folder in workspaces(config.cwd)]
        return named, found, trust, settings_file(None), settings_file(config.cwd)
