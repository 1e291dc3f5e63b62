"""The shim's child: runs all of a package's plugins in one manager, and gives Cline their combined answers."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import anyio

from ..._util.callables import call
from ..._util.spelling import camel
from ...data.errors import ClineHooksError, PluginError, WireError, describe
from ...data.frozen import freeze
from ...data.messages import ToolCall
from ...data.runs import Snapshot
from ...data.wire import to_wire
from ...hooks.answers import Answer
from ...loading.importer import Importer
from ...loading.paths import Source
from ...providers.model import ModelRequest
from ...registry.context import ClientInfo, PluginContext, SessionInfo, WorkspaceInfo
from ...registry.manager import PluginManager
from ...sandbox.server import Emit, Job, Server, die_with_host
from ...tools.execution import run_tool
from ...tools.tool import Tool, ToolContext, ToolPolicy, ToolResult, failure
from .contexts import EVENT_TYPES, read_event, read_known, read_run_result, read_snapshot, read_tool
from .inputs import normalize
from .messages import BUILDERS, HOOKS, Raw, Transcript, read_message

_LIFELINE = 3


class _Cline:
    """Cline as a plugin's host."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def steer(self, text: str) -> None:
        self._server.notify("steer", text=text)

    async def start_session(self, **changes: Any) -> NoReturn:
        raise ClineHooksError("ctx.start_session cannot work inside Cline. Run this plugin with cline-hooks.")

    async def announce(self, text: str) -> None:
        logging.getLogger("cline_hooks").warning("%s", text)


class _Guest:
    """Each public method serves the request of its name. Those of hooks take and give Cline's own JSON."""

    _manager: PluginManager
    _tools: dict[str, Tool]
    _root: Path

    def __init__(self, server: Server) -> None:
        self._server = server
        self._session_id = ""
        self._lanes = {"history": Transcript(HOOKS), "request": Transcript(HOOKS), "builder": Transcript(BUILDERS)}

    def plan(self, method: str, params: Raw) -> Job:
        # Read here and not in the job, since each request builds on the messages in the one before.
        growths = params.pop("lanes", {})
        self._lanes |= {lane: self._lanes[lane].grown(growth) for lane, growth in growths.items()}
        if "snapshot" in params:
            history = self._lanes["history"].messages if "history" in growths else ()
            params["snapshot"] = read_snapshot(params["snapshot"], self._session_id, history)
        if editable := growths.keys() - {"history"}:
            params["transcript"] = self._lanes[editable.pop()]

        async def work(emit: Emit) -> Any:
            try:
                return await getattr(self, method)(emit, **params)
            except PluginError as error:
                # The sandbox's host knows whose worker failed. The shim cannot, so the name goes in the text.
                raise PluginError(str(error)) from None

        return Job(work)

    async def setup(self, emit: Emit, paths: list[str], session_id: str, client: Raw | None, workspace: Raw) -> None:
        self._session_id, self._root = session_id, Path(workspace["rootPath"])
        context = PluginContext(
            session=SessionInfo(session_id),
            client=read_known(ClientInfo, client) if client else None,
            workspace_info=read_known(WorkspaceInfo, workspace),
            host=_Cline(self._server),
        )
        importer = Importer()
        candidates = [importer.load(Source(Path(path), "path")) for path in paths]
        self._manager = PluginManager(candidates, context, task_group=self._server.group)
        await self._manager.initialize()
        self._tools = {tool.name: tool for tool in self._manager.contributions.tools}

    async def close(self, emit: Emit) -> None:
        await self._manager.aclose()

    async def tool(self, emit: Emit, snapshot: Snapshot, name: str, call_id: str, input: Any) -> Any:
        if (tool := self._tools.get(name)) is None:
            return to_wire(failure(f'Tool "{name}" was exported, but its plugin did not register it this time.'))
        if problem := tool.check_input(input := freeze(input)):
            return to_wire(failure(f'Invalid input for tool "{name}": {problem}'))
        context = ToolContext(
            self._session_id, snapshot.run_id, call_id, self._root, snapshot, lambda update: emit(freeze(update))
        )
        return to_wire(await run_tool(tool, input, context))

    async def command(self, emit: Emit, name: str, text: str) -> Any:
        handlers = {command.name: command.handler for command in self._manager.contributions.commands}
        answer = freeze(await call(handlers[name], text.strip()))
        if isinstance(answer, Mapping):
            return {camel(key): value for key, value in answer.items() if value is not None}
        return answer or ""

    async def rules(self, emit: Emit) -> str:
        return await self._manager.render_rules(Snapshot(self._session_id), self._tools)

    async def build(self, emit: Emit, transcript: Transcript) -> list[Raw] | None:
        built = await self._manager.build_messages(Snapshot(self._session_id), transcript.messages)
        return None if built == transcript.messages else transcript.write(built)

    async def before_run(self, emit: Emit, snapshot: Snapshot) -> Raw:
        return _verdict(await self._manager.hook.before_run(snapshot))

    async def before_model(self, emit: Emit, snapshot: Snapshot, request: Raw, transcript: Transcript) -> Raw:
        tools = tuple(map(read_tool, request["tools"]))
        given = ModelRequest(request.get("systemPrompt", ""), transcript.messages, tools, request.get("options", {}))
        if (answer := await self._manager.hook.before_model(snapshot, given)) is None:
            return {}
        reply = _verdict(answer)
        if answer.messages is not None:
            reply["messages"] = transcript.write(answer.messages)
        if answer.tools is not None:
            originals = {raw["name"]: raw for raw in request["tools"]}
            reply["tools"] = [originals.get(tool.name, {}) | definition(tool) for tool in answer.tools]
        if answer.options is not None:
            reply["options"] = answer.options
        return reply

    async def after_model(self, emit: Emit, snapshot: Snapshot, message: Raw, reason: str) -> Raw:
        return _verdict(await self._manager.hook.after_model(snapshot, read_message(message), reason))

    async def before_tool(self, emit: Emit, snapshot: Snapshot, tool: Raw, call_id: str, input: Any) -> Raw:
        known = self._tools.get(tool["name"]) or read_tool(tool)
        try:
            tool_call = ToolCall(call_id, known.name, self._judgeable(known, input))
        except WireError as error:
            return {"skip": True, "reason": f'Invalid input for tool "{known.name}": {describe(error)}'}

        answer = await self._manager.hook.before_tool(snapshot, known, tool_call, tool_call.input)
        reply = _verdict(answer) | {"input": tool_call.input}
        policy = to_wire(ToolPolicy(auto_approve=False)) if known.needs_approval else {}
        if answer is not None:
            policy |= to_wire(answer.policy or ToolPolicy())
            if answer.skip:
                reply |= {"skip": True, "reason": answer.reason or f'Plugin "{answer.decided_by}" refused this call.'}
            elif answer.input is not None:
                self._check_rewrite(known, answer.input)
                reply["input"] = answer.input
        return reply | ({"policy": policy} if policy else {})

    async def after_tool(
        self, emit: Emit, snapshot: Snapshot, tool: Raw, call_id: str, input: Any, result: Raw, timing: Raw
    ) -> Raw:
        known = self._tools.get(tool["name"]) or read_tool(tool)
        tool_call = ToolCall(call_id, known.name)
        with contextlib.suppress(WireError):  # The call was refused for its input, and has a result all the same.
            tool_call = ToolCall(call_id, known.name, normalize(known.name, input))
        given = ToolResult(result.get("output"), bool(result.get("isError")))
        started_at, ended_at = (datetime.fromisoformat(timing[key]) for key in ("startedAt", "endedAt"))
        answer = await self._manager.hook.after_tool(
            snapshot, known, tool_call, tool_call.input, given, started_at, ended_at, timing["durationMs"]
        )
        if answer is None:
            return {}
        replacement = failure("The tool's output was withheld.") if answer.stop else answer.result
        return _verdict(answer) | ({"result": result | to_wire(replacement)} if replacement else {})

    async def after_run(self, emit: Emit, snapshot: Snapshot, result: Raw) -> None:
        await self._manager.hook.after_run(snapshot, read_run_result(result, snapshot))

    async def on_event(self, emit: Emit, snapshot: Snapshot, event: Raw) -> None:
        if event["type"] in EVENT_TYPES:
            await self._manager.hook.on_event(read_event(event, snapshot))

    def _judgeable(self, tool: Tool, input: Any) -> Any:
        input = normalize(tool.name, input)
        if tool.name in self._tools and (problem := tool.check_input(freeze(input))):
            raise WireError(problem)
        return input

    def _check_rewrite(self, tool: Tool, input: Any) -> None:
        """The guards have judged a rewrite as it stands, so a loose spelling would have got past them."""
        try:
            if freeze(self._judgeable(tool, input)) != input:
                raise WireError("Use the shape that the tool documents.")
        except WireError as error:
            raise WireError(f'a plugin rewrote the input of "{tool.name}" and made it invalid: {error}') from None


def definition(tool: Tool) -> Raw:
    """What Cline tells a model about `tool`."""
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}


def _verdict(answer: Answer | None) -> Raw:
    """The fields that all answers share. Cline keeps only one `appendContext`, so ours are joined."""
    reply: Raw = {}
    if answer is not None and answer.stop:
        reply |= {"stop": True, "reason": answer.reason or f'Plugin "{answer.decided_by}" stopped the run.'}
    if answer is not None and answer.contexts:
        reply["appendContext"] = "\n\n".join(answer.contexts)
    return reply


def main() -> None:
    """Serve the shim on stdin and stdout. It passes stderr on to Cline's log."""
    die_with_host(_LIFELINE)
    server = Server()
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("cline_hooks").setLevel(logging.INFO)
    anyio.run(server.serve, _Guest(server).plan)


if __name__ == "__main__":
    main()
