"""Makes a plugin in a worker look like any other to the registry."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import attrs
from anyio.abc import TaskGroup

from .._util.deadlines import OverranError
from .._util.log import log
from ..data import errors
from ..data.errors import ClineHooksError, PluginError, RelayedError, WireError
from ..data.frozen import freeze
from ..loading.pins import changed_file
from ..registry.api import KINDS, PluginApi
from ..registry.context import PluginContext
from ..registry.manager import SETUP_SECONDS
from ..registry.manifest import Manifest
from ..registry.plugin import Plugin, read_plugin
from ..registry.source import Source
from .connection import Connection, WorkerLostError
from .proxies import Proxies
from .remote import Remote, ask

_INHERITED = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "CLINE_DIR", "CLINE_DATA_DIR"}
_INHERITED |= {"SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX"}
_WHERE = ("path", "origin", "root", "attribute", "capabilities", "packages")


class Sandboxed:
    """One plugin file in its own worker. It may read the variables that it was granted, and a few harmless ones."""

    _ctx: PluginContext | None = None
    _loaded: dict[str, Any] | None = None
    _registered: dict[str, Any] | None = None

    def __init__(self, source: Source, group: TaskGroup, import_seconds: float) -> None:
        allowed = _INHERITED.union(source.grants or ())
        env = {name: value for name, value in os.environ.items() if name in allowed or name.startswith("LC_")}
        env["CLINE_HOOKS_SANDBOX"] = "1"
        self._source = source
        self._import_seconds = import_seconds
        self._claim: bool | None = None
        self._remote = Remote(
            source.path.stem, group, lambda: Connection(env, self._notified), self._prepare, self._announce
        )
        self._proxies = Proxies(self._remote, str(source.path))
        self._early_events: list[dict[str, Any]] | None = []
        self.aclose = self._remote.close

    async def load(self) -> Plugin:
        """Start the worker and import the plugin there. A failure is returned in the plugin, not raised."""
        try:
            with self._as_plugin_error("import", "Make it quicker, or raise sandbox_import_timeout."):
                await self._remote.connection()
        except PluginError as error:
            return Plugin(self._source, self._remote.name, claim=self._claim, error=error)
        self._stand_in = self._proxy()
        return read_plugin(self._source, self._stand_in)

    async def _prepare(self, connection: Connection) -> None:
        """Import the plugin in a new worker; and if an earlier one was set up, set this one up the same."""
        source = self._source
        # A worker reads the disk for itself.
        if (self._loaded is not None or source.relied_on) and changed_file(source):
            what = "lost its worker" if self._loaded else "needs a new worker"
            raise WorkerLostError(f"{what}, and its file has changed since. Start a new session to load that.")
        params = {"source": freeze({name: getattr(source, name) for name in _WHERE})}
        self._loaded = await ask(connection, "load", params, None, self._import_seconds, self._named)
        if self._registered is not None and await self._set_up(connection) != self._registered:
            raise WorkerLostError("lost its worker, and registered something else in the next. Start a new session.")

    def _named(self, identity: Mapping[str, Any]) -> None:
        self._remote.name, self._claim = identity["name"], identity["claim"]

    def _proxy(self) -> SimpleNamespace:
        assert self._loaded is not None
        manifest = Manifest(**self._loaded["manifest"])
        self._remote.hook_seconds = manifest.hook_timeout
        # Under a prefix, so that no name of the plugin's can shadow `setup` or `manifest`, yet they sort as they did.
        hooks = {f"hook_{name}": self._proxies.hook(name, **found) for name, found in self._loaded["hooks"].items()}
        return SimpleNamespace(name=self._remote.name, manifest=manifest, setup=self._setup, **hooks)

    async def _setup(self, api: PluginApi, ctx: PluginContext) -> None:
        self._ctx = ctx
        ctx.on_dispose(self._remote.close)
        with self._as_plugin_error("setup", "Move slow work to ctx.start_task, or raise hook_timeout."):
            self._registered = made = await self._set_up(await self._remote.connection())
        self._stand_in.manifest = attrs.evolve(self._stand_in.manifest, hold_stream=made["holds_stream"])
        for field, index, fields, trait in made["items"]:
            item = self._proxies.contribution(KINDS[field].cls(**fields), index, trait)
            getattr(api, f"register_{field.removesuffix('s')}")(item)
        early, self._early_events = self._early_events, None
        for params in early or ():
            self._notified("automation", params)

    async def _set_up(self, connection: Connection) -> Any:
        ctx = self._ctx
        assert ctx is not None
        facts = {
            name: freeze(getattr(ctx, name)) for name in ("session", "client", "workspace_info", "config", "dry_run")
        }
        facts |= {"automation": ctx.automation is not None, "telemetry": ctx.telemetry is not None, "user": None}
        with contextlib.suppress(WireError):
            facts["user"] = freeze(ctx.user)
        params = {"facts": facts, "level": ctx.logger.getEffectiveLevel()}
        return await ask(connection, "setup", params, None, max(SETUP_SECONDS, self._remote.hook_seconds))

    def _notified(self, method: str, params: dict[str, Any]) -> None:
        if (ctx := self._ctx) is None:
            return
        try:
            match method:
                case "steer":
                    ctx.steer(params["text"])
                case "automation" if self._early_events is not None:
                    self._early_events.append(params)  # Its type is not declared on this side until setup ends.
                case "automation" if ctx.automation is not None:
                    ctx.automation.ingest_event(params["event"])
                case "telemetry":
                    getattr(ctx.telemetry, params["kind"])(params["name"], *params["args"])
                case "log":
                    (ctx.logger if params["own"] else log).log(params["level"], "%s", params["text"])
        except ClineHooksError as error:
            log.warning('Plugin "%s": %s', self._remote.name, error)

    async def _announce(self, text: str) -> None:
        if self._ctx is not None and self._ctx._host is not None:
            await self._ctx._host.announce(text)

    @contextlib.contextmanager
    def _as_plugin_error(self, step: str, fix: str) -> Iterator[None]:
        """Raise a failure to load or set up as it would be raised in this process."""
        path = str(self._source.path)
        try:
            yield
        except RelayedError as error:
            cls: Callable[..., PluginError] = _PLUGIN_ERRORS.get(error.kind, PluginError)
            raise cls(str(error), self._remote.name, error.location or path) from None
        except OverranError as error:
            raise PluginError(f"its {step} timed out in the sandbox: {error}. {fix}", self._remote.name, path) from None
        except (WorkerLostError, OSError) as error:
            what = error if isinstance(error, WorkerLostError) else f"could not start a worker: {error}"
            raise PluginError(f"its {step} {what}", self._remote.name, path) from None


_PLUGIN_ERRORS = {cls.__name__: cls for cls in (errors.ManifestError, errors.CapabilityError)}
