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

    def is_stale(self) -> bool:
        """Whether the plugins have changed since the open gate loaded them."""
        return self._open is not None and (self._survey() != self._seen or any(map(changed_file, self._sources)))

    async def gate(self, session_id: str, *, may_lose_guards: bool) -> Gate:
        """The open gate, or else a new one."""
        if self._open is None:
            self._seen = self._survey()
            self._open = await self._load(session_id)
        gate = self._open[1]
        scripts = {source.path for source in self._sources if source.is_script}
        guards = {it.name for it in gate.plugins if (it.manifest.guard or it.path in scripts) and not it.observed}
        if lost := ", ".join(sorted(self._guards - guards)):
            if not may_lose_guards:  # The model may have been what removed it.
                raise ConfigError(f"A guard has gone during this run: {lost}. Send a new prompt to go on.")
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
        self._sources = [plugin.source for plugin in plugins if plugin.source.pins or plugin.source.is_script]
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
