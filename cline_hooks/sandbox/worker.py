"""The sandbox's worker: imports one plugin, and runs it for the host."""

from __future__ import annotations

import functools
import inspect
import logging
import site
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, cast

import anyio
import attrs

from .._util.callables import call, is_async, source_of
from .._util.log import log
from ..data.errors import FAILURES, ModelError, PluginError
from ..data.frozen import freeze
from ..data.wire import to_wire
from ..hooks.answers import Answer, read_answer
from ..hooks.impls import Impl
from ..hooks.kinds import CHAINS
from ..loading.importer import Importer
from ..providers.model import make_model, open_stream
from ..registry.api import KINDS
from ..registry.context import ClientInfo, PluginContext, SessionInfo, WorkspaceInfo
from ..registry.contributions import Contributions
from ..registry.manager import PluginManager
from ..registry.plugin import Plugin
from ..registry.shaper import read_built, read_rule_text
from ..registry.source import Source
from ..registry.telemetry import TelemetryService
from ..tools.execution import run_tool
from ..tools.tool import Tool, ToolContext
from .bridge import HostBridge, remote_host
from .codec import CHUNKS, Decoder, encode_growth
from .server import Emit, Job, Server, die_with_host


class _Worker:
    """Each public method serves the request of its name."""

    _plugin: Plugin
    _manager: PluginManager
    _made: Contributions
    _context: PluginContext

    def __init__(self, server: Server) -> None:
        self._server = server
        self._decoder = Decoder()
        self._models: dict[tuple[int, str], Any] = {}
        self._last_event: anyio.Event | None = None

    def plan(self, method: str, params: dict[str, Any]) -> Job:
        # Decoded here and not in the job, since each request builds on the history in the one before.
        if "arguments" in params:
            params["arguments"] = self._decoder.arguments(params["arguments"])
        if method in ("hook", "rule", "builder"):
            return cast(Job, getattr(self, method)(**params))
        return Job(functools.partial(getattr(self, method), **params))

    async def load(self, emit: Emit, source: dict[str, Any]) -> dict[str, Any]:
        to_wire(None)  # Our own libraries load before the plugin's, which may be other versions.
        if (packages := source["packages"]) is not None:
            sys.path.insert(0, packages)
            site.addsitedir(packages)
        source |= {key: Path(source[key]) for key in ("path", "root") if source[key]}
        self._plugin = plugin = Importer().load(Source(**source))
        emit({"name": plugin.name, "claim": plugin.claim})
        if plugin.error is not None:
            raise plugin.error
        hooks = {}
        for name, found in plugin.hookimpls.items():
            if found.shape.is_wrapper:
                problem = f"{name} is a wrapper, which cannot cross into a sandbox. Make it a plain hook."
                raise PluginError(problem, plugin.name, source_of(found.function))
            hooks[name] = {
                "hook": found.hook,
                "parameters": found.shape.positional + found.shape.keywords,
                "tryfirst": found.options["tryfirst"],
                "trylast": found.options["trylast"],
            }
        return {"manifest": attrs.asdict(plugin.manifest), "hooks": hooks}

    async def setup(self, emit: Emit, facts: dict[str, Any], level: int) -> dict[str, Any]:
        host = HostBridge(self._server)
        log.handlers, log.propagate = [host], False
        logging.getLogger("cline_hooks.plugin").setLevel(level or logging.DEBUG)
        workspace = facts["workspace_info"]
        self._context = PluginContext(
            session=facts["session"] and SessionInfo(**facts["session"]),
            client=facts["client"] and ClientInfo(**facts["client"]),
            workspace_info=workspace and WorkspaceInfo(**workspace),
            user=freeze(facts["user"]),
            config=facts["config"],
            dry_run=facts["dry_run"],
            automation=host if facts["automation"] else None,
            telemetry=cast(TelemetryService, host) if facts["telemetry"] else None,
            host=remote_host(self._server, "cross into a sandbox. Run this plugin outside the sandbox"),
        )
        self._manager = PluginManager([self._plugin], self._context, task_group=self._server.group)
        await self._manager.initialize()
        self._made = made = self._manager.contributions
        items = [
            [kind.field, index, _without_code(item), _trait(item)]
            for kind in KINDS.values()
            for index, item in enumerate(getattr(made, kind.field))
        ]
        return {"items": items, "holds_stream": self._manager.holds_stream}

    async def tool(self, emit: Emit, index: int, call_id: str, arguments: dict[str, Any]) -> Any:
        snapshot, workspace = arguments["snapshot"], self._context.workspace_info
        root = workspace.root_path if workspace else None
        context = ToolContext(snapshot.session_id, snapshot.run_id, call_id, root, snapshot, lambda v: emit(freeze(v)))
        tool = self._made.tools[index]
        if not is_async(tool.execute):
            tool = attrs.evolve(tool, timeout=None)  # Only the host can stop a thread, by ending this process.
        return to_wire(await run_tool(tool, arguments["input"], context))

    async def command(self, emit: Emit, index: int, text: str) -> Any:
        return freeze(await call(self._made.commands[index].handler, text))

    def hook(self, name: str, arguments: dict[str, Any]) -> Job:
        impl = self._plugin.hookimpls[name]
        positional = [arguments[name] for name in impl.shape.positional]
        keywords = {name: arguments[name] for name in impl.shape.keywords}
        job = _plan(impl, lambda answer: _wire_answer(impl, answer, arguments.get("request")), *positional, **keywords)
        return Job(self._in_turn(job.work)) if impl.hook == "on_event" and not job.inline else job

    def rule(self, index: int) -> Job:
        rule = self._made.rules[index]
        assert callable(rule.content)
        return _plan(self._plugin.impl(f'rule "{rule.id}"', rule.content), read_rule_text)

    def builder(self, index: int, arguments: dict[str, Any]) -> Job:
        builder, given = self._made.message_builders[index], arguments["messages"]
        impl = self._plugin.impl(f'message builder "{builder.name}"', builder.build)
        return _plan(impl, lambda built: encode_growth(given, read_built(built)), given)

    async def model(self, emit: Emit, index: int, model_id: str, arguments: dict[str, Any]) -> None:
        """Create the model if it is new; and if there is a request, stream the reply."""
        if (index, model_id) not in self._models:
            provider = self._made.providers[index]
            assert provider.create_model is not None
            self._models[index, model_id] = await make_model(provider.name, provider.create_model, model_id)
        if "request" in arguments:
            async with open_stream(self._models[index, model_id], arguments["request"]) as stream:
                async for chunk in stream:
                    if type(chunk).__name__ not in CHUNKS:
                        raise ModelError(f"The model yielded a {type(chunk).__name__}, not one of {', '.join(CHUNKS)}.")
                    emit([type(chunk).__name__, to_wire(chunk)])

    async def close(self, emit: Emit) -> None:
        for model in self._models.values():
            if hasattr(model, "aclose"):
                await call(model.aclose)
        await self._manager.aclose()

    def _in_turn(self, work: Callable[[Emit], Awaitable[Any]]) -> Callable[[Emit], Awaitable[Any]]:
        """The host sends events without waiting, so each waits here for the one before."""
        before, done = self._last_event, anyio.Event()
        self._last_event = done

        async def wait_then_work(emit: Emit) -> Any:
            try:
                if before is not None:
                    await before.wait()
                return await work(emit)
            finally:
                done.set()

        return wait_then_work


def _plan(impl: Impl, read: Callable[[Any], Any], /, *args: object, **keywords: object) -> Job:
    """Call the plugin, and word a failure here, where its traceback is. Only a coroutine needs a task."""
    try:
        answer = impl.function(*args, **keywords)
    except FAILURES as error:
        raise impl.blame(error) from None
    is_ready = answer is None or not inspect.isawaitable(answer)

    async def work(emit: Emit) -> Any:
        try:
            return read(answer if is_ready else await answer)
        except FAILURES as error:
            raise impl.blame(error) from None

    return Job(work, inline=is_ready)


def _trait(item: object) -> bool:
    """What the host must know of the code that stays here: that a tool's is async, or that a provider has any."""
    return is_async(item.execute) if isinstance(item, Tool) else getattr(item, "create_model", None) is not None


def _without_code(item: Any) -> Any:
    fields = attrs.asdict(item, recurse=False)
    return {name: None if callable(value) else value for name, value in fields.items()}


def _wire_answer(impl: Impl, answer: object, request: Any) -> Any:
    if answer is None:
        return None
    cls = getattr(CHAINS[impl.hook], "answer_class", None)
    if cls is None:
        return True  # The host tells an observer off for answering at all.
    fields = read_answer(answer, cls)
    messages = fields.pop("messages", None)
    wire = {name: to_wire(value) for name, value in fields.items()}
    if messages is not None:
        wire["messages"] = encode_growth(request.messages if request else (), messages)
    if isinstance(answer, Answer) and answer.contexts:
        wire["contexts"] = list(answer.contexts)
    return wire


def main(backend: str, lifeline: str) -> None:
    """Serve the host on stdin and stdout."""
    die_with_host(int(lifeline))
    server = Server()
    anyio.run(server.serve, _Worker(server).plan, backend=backend)
