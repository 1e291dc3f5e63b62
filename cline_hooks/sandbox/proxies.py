"""Stand-ins for a sandboxed plugin's callables. Each passes a call on to the worker."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

import attrs

from .._util.deadlines import OverranError
from ..data.errors import ConfigError, ModelError, RelayedError
from ..data.messages import Message
from ..data.wire import from_wire
from ..hooks.answers import NonsenseError
from ..hooks.impls import Impl
from ..hooks.kinds import CHAINS
from ..hooks.markers import hookimpl
from ..providers.model import Chunk, ModelRequest
from ..registry.contributions import Command, MessageBuilder, Provider, Rule
from ..registry.manager import SETUP_SECONDS
from ..tools.tool import Tool, ToolContext, ToolResult, failure
from .codec import CHUNKS, decode_growth
from .connection import CANCEL_SECONDS, WorkerLostError
from .remote import Remote, read_final


class Proxies:
    """One plugin's stand-ins. An `index` is a place in the worker's list of that kind of contribution."""

    def __init__(self, remote: Remote, defined_at: str) -> None:
        self._remote = remote
        self.defined_at = defined_at

    def hook(self, name: str, hook: str, parameters: list[str], tryfirst: bool, trylast: bool) -> Any:
        """A hookimpl that names the same arguments as the real one, so that no others are sent."""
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
                if read_final(final) is not None:
                    raise NonsenseError("only observes, so its answer has no effect. Return None.")
            except WorkerLostError as error:
                logbook.log(logbook.blame(NonsenseError(error)))
            except (RelayedError, NonsenseError) as error:
                logbook.log(logbook.blame(error))

        proxy: Any = observe if hook == "on_event" else steer
        logbook = Impl(self._remote.name, hook, proxy, math.inf)
        proxy.defined_at = self.defined_at
        proxy.__signature__ = inspect.Signature(
            [inspect.Parameter(parameter, inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
        )
        return hookimpl(specname=hook, tryfirst=tryfirst, trylast=trylast)(proxy)

    def contribution(self, item: Any, index: int, trait: bool) -> Any:
        """Something that the plugin registered, with a stand-in where its function was."""
        match item:
            case Tool():
                return self._tool(index, item, trait)
            case Command():
                return attrs.evolve(item, handler=partial(self._command, index))
            case Rule(content=None):
                return attrs.evolve(item, content=partial(self._call, "rule", {"index": index}))
            case MessageBuilder():
                return attrs.evolve(item, build=partial(self._build, index))
            case Provider() if trait:
                return attrs.evolve(item, create_model=partial(self._create_model, index, item.name))
        return item

    def _tool(self, index: int, tool: Tool, is_async: bool) -> Tool:
        """A tool that keeps its own time, so that the wait for a new worker cannot use up its timeout."""
        # The worker can cancel an async tool and live on, so it gets the chance to. A thread ends only with it.
        seconds = tool.timeout and tool.timeout + (CANCEL_SECONDS if is_async else 0)

        async def execute(input: Any, context: ToolContext) -> ToolResult:
            params = {"index": index, "call_id": context.tool_call_id}
            arguments = {"input": input, "snapshot": context.snapshot}
            try:
                wire = await self._remote.call("tool", params, arguments, seconds, context.emit_update)
            except WorkerLostError as error:
                return failure(f'Plugin "{self._remote.name}" {error} The call may have partly run.')
            except OverranError as error:
                raise OverranError(tool.timeout or error.seconds) from None
            return from_wire(wire, ToolResult)

        return attrs.evolve(tool, execute=execute, timeout=None)

    async def _command(self, index: int, text: str) -> Any:
        return await self._remote.call("command", {"index": index, "text": text})

    async def _build(self, index: int, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        return decode_growth(messages, await self._call("builder", {"index": index}, {"messages": messages}))

    async def _create_model(self, index: int, provider: str, model_id: str) -> _RemoteModel:
        try:
            await self._remote.call("model", {"index": index, "model_id": model_id}, {}, SETUP_SECONDS)
        except RelayedError as error:
            raise (ModelError if error.kind == "ModelError" else ConfigError)(str(error)) from None
        except (WorkerLostError, OverranError) as error:
            raise ConfigError(f'The provider "{provider}" could not create "{model_id}": {error}') from None
        return _RemoteModel(self._remote, index, provider, model_id)

    async def _call(self, method: str, params: dict[str, Any], arguments: Mapping[str, Any] | None = None) -> Any:
        try:
            return await self._remote.call(method, params, arguments, self._remote.hook_seconds)
        except WorkerLostError as error:
            raise NonsenseError(error) from None


def _read_answer(hook: str, fields: dict[str, Any], arguments: Mapping[str, Any]) -> Any:
    if "messages" in fields:
        sent = arguments["request"].messages if "request" in arguments else ()
        fields["messages"] = decode_growth(sent, fields["messages"])
    return vars(CHAINS[hook])["answer_class"](**fields) if "contexts" in fields else fields


@attrs.frozen
class _RemoteModel:
    _remote: Remote
    _index: int
    provider_id: str
    model_id: str

    async def stream(self, request: ModelRequest) -> AsyncIterator[Chunk]:
        items = self._remote.stream("model", {"index": self._index, "model_id": self.model_id}, {"request": request})
        try:
            async with contextlib.aclosing(items):
                async for kind, wire in items:
                    yield from_wire(wire, CHUNKS[kind])
        except RelayedError as error:
            raise ModelError(str(error)) from None
        except WorkerLostError as error:
            raise ModelError(f'Plugin "{self._remote.name}" {error}') from None
