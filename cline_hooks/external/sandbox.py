"""Makes a plugin in a worker look like any other to the registry."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import attrs
from anyio.abc import TaskGroup

from ..data import errors
from ..data.errors import ClineHooksError, ModelError, PluginError, RelayedError, WireError
from ..data.frozen import freeze
from ..data.messages import Message
from ..data.models import Chunk, ModelRequest
from ..data.tools import Tool, ToolContext, ToolResult, failure
from ..data.wire import from_wire
from ..hooks.answers import NonsenseError
from ..hooks.deadlines import OverranError
from ..hooks.impls import Impl
from ..hooks.kinds import CHAINS
from ..hooks.specs import hookimpl
from ..loading.paths import Source
from ..loading.peeking import mentions_guard
from ..loading.trust import code_digest
from ..registry.api import PluginApi
from ..registry.candidates import Candidate
from ..registry.context import PluginContext, announce
from ..registry.contributions import AutomationEventType, Command, McpServer, MessageBuilder, Provider, Rule
from ..registry.manager import SETUP_SECONDS
from ..registry.manifest import Manifest
from ..registry.reports import log
from .codec import CHUNKS, decode_growth
from .connection import Connection, WorkerLostError
from .remote import Remote, ask, read_final

_INHERITED = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "CLINE_DIR", "CLINE_DATA_DIR"}
_INHERITED |= {"SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX"}


class Sandboxed:
    """One plugin file in its own worker. `grants` name the variables that it may read, besides a few harmless ones."""

    _ctx: PluginContext | None = None
    _loaded: dict[str, Any] | None = None
    _registered: dict[str, Any] | None = None

    def __init__(self, source: Source, group: TaskGroup, grants: Iterable[str], import_seconds: float) -> None:
        allowed = _INHERITED.union(grants)
        env = {name: value for name, value in os.environ.items() if name in allowed or name.startswith("LC_")}
        self.defined_at = str(source.path)
        self._source = source
        self._digest = code_digest(source.path)
        self._import_seconds = import_seconds
        self._guard: bool | None = None
        self._seconds: float = SETUP_SECONDS
        self._remote = Remote(
            source.path.stem, group, lambda: Connection(env, self._notified), self._prepare, self._announce
        )
        self.aclose = self._remote.close

    async def load(self) -> Candidate:
        """Start the worker and import the plugin there. A failure is returned in the candidate, not raised."""
        path = self._source.path
        plugin = error = None
        try:
            with self._as_plugin_error("import", "Make it quicker, or raise sandbox_import_timeout."):
                await self._remote.connection()
            plugin = self._proxy()
        except PluginError as failure:
            error = failure
        guard = mentions_guard(path) if self._guard is None else self._guard
        origin, optional = self._source.origin, self._source.discovered
        return Candidate(self._remote.name, plugin, path, origin, optional, guard, error, sandboxed=True)

    async def _prepare(self, connection: Connection) -> None:
        """Import the plugin in a new worker; and if an earlier one was set up, set this one up the same."""
        source = self._source
        if self._loaded is not None and code_digest(source.path) != self._digest:
            raise WorkerLostError("lost its worker, and its file has changed since. Start a new session to load that.")
        params = {"source": freeze(source)}
        self._loaded = await ask(connection, "load", params, None, self._import_seconds, self._named)
        if self._registered is not None and await self._set_up(connection) != self._registered:
            raise WorkerLostError("lost its worker, and registered something else in the next. Start a new session.")

    def _named(self, identity: Mapping[str, Any]) -> None:
        self._remote.name, self._guard = identity["name"], identity["guard"]

    def _proxy(self) -> SimpleNamespace:
        assert self._loaded is not None
        manifest = Manifest(**self._loaded["manifest"])
        self._seconds = self._remote.event_seconds = manifest.hook_timeout
        # Under a prefix, so that no name of the plugin's can shadow `setup` or `manifest`, yet they sort as they did.
        hooks = {f"hook_{name}": self._hook(name, **found) for name, found in self._loaded["hooks"].items()}
        return SimpleNamespace(name=self._remote.name, manifest=manifest, setup=self._setup, **hooks)

    def _hook(self, name: str, hook: str, parameters: list[str], tryfirst: bool, trylast: bool) -> Any:
        params = {"name": name}

        async def steer(**arguments: Any) -> Any:
            answer = await self._call("hook", params, arguments)
            return _read_answer(hook, answer, arguments) if isinstance(answer, dict) else answer

        async def observe(**arguments: Any) -> None:
            try:
                await self._remote.post(params, arguments, observed)
            except WorkerLostError as error:
                raise NonsenseError(error) from None

        def observed(final: Mapping[str, Any]) -> None:
            try:
                if "lost" not in final and read_final(final) is not None:
                    raise NonsenseError("only observes, so its answer has no effect. Return None.")
            except (RelayedError, NonsenseError) as error:
                logbook.log(logbook.blame(error))

        proxy: Any = observe if hook == "on_event" else steer
        logbook = Impl(self._remote.name, hook, proxy, math.inf)
        proxy.defined_at = self.defined_at
        proxy.__signature__ = inspect.Signature(
            [inspect.Parameter(parameter, inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
        )
        return hookimpl(specname=hook, tryfirst=tryfirst, trylast=trylast)(proxy)

    async def _call(self, method: str, params: dict[str, Any], arguments: Mapping[str, Any] | None = None) -> Any:
        try:
            return await self._remote.call(method, params, arguments, self._seconds)
        except WorkerLostError as error:
            raise NonsenseError(error) from None

    async def _setup(self, api: PluginApi, ctx: PluginContext) -> None:
        self._ctx = ctx
        ctx.on_dispose(self._remote.close)
        with self._as_plugin_error("setup", "Move slow work to ctx.start_task, or raise hook_timeout."):
            self._registered = made = await self._set_up(await self._remote.connection())
        for index, wire in enumerate(made["tools"]):
            tool = from_wire(wire, Tool)
            api.register_tool(attrs.evolve(tool, execute=functools.partial(self._execute, index, tool.timeout)))
        for index, (name, description) in enumerate(made["commands"]):
            api.register_command(Command(name, description, functools.partial(self._command, index)))
        for index, (id, text, source, tool_name) in enumerate(made["rules"]):
            content = functools.partial(self._call, "rule", {"index": index}) if text is None else text
            api.register_rule(Rule(id, content, source, tool_name))
        for index, name in enumerate(made["builders"]):
            api.register_message_builder(MessageBuilder(name, functools.partial(self._build, index)))
        for name, description in made["providers"]:
            api.register_provider(Provider(name, description, functools.partial(self._create_model, name)))
        for fields in made["events"]:
            api.register_automation_event_type(AutomationEventType(**fields))
        for fields in made["servers"]:
            api.register_mcp_server(McpServer(**fields))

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
        return await ask(connection, "setup", params, None, max(SETUP_SECONDS, self._seconds))

    async def _execute(self, index: int, seconds: float | None, input: Any, context: ToolContext) -> ToolResult:
        params, arguments = (
            {"index": index, "call_id": context.tool_call_id},
            {"input": input, "snapshot": context.snapshot},
        )
        try:
            return from_wire(
                await self._remote.call("tool", params, arguments, seconds, context.emit_update), ToolResult
            )
        except WorkerLostError as error:
            return failure(f'Plugin "{self._remote.name}" {error} The call may have partly run.')

    async def _command(self, index: int, text: str) -> Any:
        return await self._remote.call("command", {"index": index, "text": text})

    async def _build(self, index: int, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        return decode_growth(messages, await self._call("builder", {"index": index}, {"messages": messages}))

    async def _create_model(self, provider: str, model_id: str) -> _RemoteModel:
        await self._remote.call("model", {"provider": provider, "model_id": model_id}, {}, SETUP_SECONDS)
        return _RemoteModel(self._remote, provider, model_id)

    def _notified(self, method: str, params: dict[str, Any]) -> None:
        if (ctx := self._ctx) is None:
            return
        try:
            match method:
                case "steer":
                    ctx.steer(params["text"])
                case "automation":
                    ctx.automation.ingest_event(params["event"])
                case "telemetry":
                    getattr(ctx.telemetry, params["kind"])(params["name"], *params["args"])
                case "log":
                    (ctx.logger if params["own"] else log).log(params["level"], "%s", params["text"])
        except ClineHooksError as error:
            log.warning('Plugin "%s": %s', self._remote.name, error)

    async def _announce(self, text: str) -> None:
        if self._ctx is not None:
            await announce(self._ctx, text)

    @contextlib.contextmanager
    def _as_plugin_error(self, step: str, mend: str) -> Iterator[None]:
        """Raise a failure to load or set up as it would be raised in this process."""
        path = str(self._source.path)
        try:
            yield
        except RelayedError as error:
            cls: Callable[..., PluginError] = _PLUGIN_ERRORS.get(error.kind, PluginError)
            raise cls(str(error), self._remote.name, error.location or path) from None
        except OverranError as error:
            raise PluginError(
                f"its {step} timed out in the sandbox: {error}. {mend}", self._remote.name, path
            ) from None
        except (WorkerLostError, OSError) as error:
            what = error if isinstance(error, WorkerLostError) else f"could not start a worker: {error}"
            raise PluginError(f"its {step} {what}", self._remote.name, path) from None


_PLUGIN_ERRORS = {cls.__name__: cls for cls in (errors.ManifestError, errors.CapabilityError)}


def _read_answer(hook: str, fields: dict[str, Any], arguments: Mapping[str, Any]) -> Any:
    if "messages" in fields:
        sent = arguments["request"].messages if "request" in arguments else ()
        fields["messages"] = decode_growth(sent, fields["messages"])
    return vars(CHAINS[hook])["answer_class"](**fields) if "contexts" in fields else fields


@attrs.frozen
class _RemoteModel:
    _remote: Remote
    provider_id: str
    model_id: str

    async def stream(self, request: ModelRequest) -> AsyncIterator[Chunk]:
        items = self._remote.stream(
            "model", {"provider": self.provider_id, "model_id": self.model_id}, {"request": request}
        )
        try:
            async with contextlib.aclosing(items):
                async for kind, wire in items:
                    yield from_wire(wire, CHUNKS[kind])
        except RelayedError as error:
            raise ModelError(str(error)) from None
        except WorkerLostError as error:
            raise ModelError(f'Plugin "{self._remote.name}" {error}') from None
