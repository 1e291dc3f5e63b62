"""The shim's child: translates between Cline's hooks and one gate, which holds all of a package's plugins."""

from __future__ import annotations

import logging
from datetime import datetime
from pathlib import Path
from typing import Any

import anyio
import attrs

from ..._util.log import log
from ...data.errors import HookError, PluginError, RunStopped
from ...data.events import EVENT_TYPES
from ...data.frozen import freeze
from ...data.messages import FinishReason, Message, ToolCall
from ...data.runs import Snapshot, Usage
from ...data.wire import to_wire
from ...gate.gate import Gate
from ...gate.judge import Ticket, misfit
from ...gate.run import GateRun
from ...host.config import GateConfig
from ...host.gates import build_gate
from ...host.loader import Loader
from ...host.site import Site
from ...registry.context import ClientInfo, PluginContext, SessionInfo, WorkspaceInfo
from ...sandbox.bridge import remote_host
from ...sandbox.server import Emit, Job, Server, die_with_host
from ...tools.execution import run_tool
from ...tools.tool import Tool, ToolContext, ToolResult, failure
from ..transcripts import Transcript
from ..wording import answer_as_refusal, withheld
from .contexts import read_event, read_known, read_run_result, read_snapshot, read_tool
from .inputs import documented
from .limits import LIMITS
from .messages import BUILDERS, HOOKS, Raw, read_message

_LIFELINE = 3
_STEERING = ("before_run", "before_model", "after_model", "before_tool", "after_tool")


class _Guest:
    """Each public method serves the request of its name. Those of hooks take and give Cline's own JSON."""

    _gate: Gate
    _loader: Loader
    _root: Path

    def __init__(self, server: Server) -> None:
        self._server = server
        self._session_id = ""
        self._runs: dict[str, GateRun] = {}
        self._notes: dict[str, list[Message]] = {}
        """By agent, the context from `after_model`, which must wait for a hook in which Cline takes some."""
        self._usages: dict[str, Usage] = {}
        self._lanes = {"history": Transcript(HOOKS), "request": Transcript(HOOKS), "builder": Transcript(BUILDERS)}

    def plan(self, method: str, params: Raw) -> Job:
        # Read here and not in the job, since each request builds on the messages in the one before.
        growths = params.pop("lanes", {})
        self._lanes |= {
            lane: self._lanes[lane].grown(growth["keep"], growth["add"]) for lane, growth in growths.items()
        }
        if "snapshot" in params:
            history = self._lanes["history"].messages if "history" in growths else ()
            params["snapshot"] = read_snapshot(params["snapshot"], self._session_id, history)
            if params["snapshot"].usage != Usage():
                self._usages[params["snapshot"].run_id] = params["snapshot"].usage
            params["snapshot"] = attrs.evolve(params["snapshot"], session_usage=sum(self._usages.values(), Usage()))
        if editable := growths.keys() - {"history"}:
            params["transcript"] = self._lanes[editable.pop()]

        async def work(emit: Emit) -> Any:
            try:
                if method in _STEERING:
                    return await self._steer(method, **params)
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
            host=remote_host(self._server, "work inside Cline. Run this plugin with cline-hooks"),
        )
        # Cline does the asking, once it is told which calls need that.
        config = GateConfig(extensions=paths, request_tool_approval=lambda request: True)
        self._loader = Loader(config, Site(context, self._server.group))
        self._gate = await build_gate(self._loader, await self._loader.load(), limits=LIMITS)

    async def close(self, emit: Emit) -> None:
        await self._loader.aclose()

    async def tool(self, emit: Emit, snapshot: Snapshot, name: str, call_id: str, input: Any) -> Any:
        if (tool := self._gate.tool(name)) is None:
            return to_wire(failure(f'Tool "{name}" was exported, but its plugin did not register it this time.'))
        call = ToolCall(call_id, name, input)
        context = ToolContext(
            self._session_id, snapshot.run_id, call_id, self._root, snapshot, lambda u: emit(freeze(u))
        )
        # One of Cline's other plugins may have rewritten the input since the gate saw it.
        return to_wire(misfit(tool, call) or await run_tool(tool, call.input, context))

    async def command(self, emit: Emit, name: str, text: str) -> Any:
        result = await self._gate.run_command(name, text)
        return to_wire(result) if result.submit_prompt else result.reply or ""

    async def rules(self, emit: Emit) -> str:
        return await self._gate.manager.render_rules(Snapshot(self._session_id), [t.name for t in self._gate.tools])

    async def build(self, emit: Emit, transcript: Transcript) -> list[Raw] | None:
        built = await self._gate.manager.build_messages(Snapshot(self._session_id), transcript.messages)
        return None if built == transcript.messages else transcript.write(built)

    async def before_run(self, run: GateRun) -> Raw:
        await run.start()
        return {}

    async def before_model(self, run: GateRun, request: Raw, transcript: Transcript) -> Raw:
        tools, options = tuple(map(read_tool, request["tools"])), request.get("options", {})
        messages = (*transcript.messages, *self._notes.pop(run.snapshot.agent_id, ()))
        final = await run.request(request.get("systemPrompt", ""), messages, tools, options, shape=False)
        reply: Raw = {}
        if final.messages != transcript.messages:
            reply["messages"] = transcript.write(final.messages)
        if final.tools != tools:
            originals = {raw["name"]: raw for raw in request["tools"]}
            reply["tools"] = [originals.get(tool.name, {}) | definition(tool) for tool in final.tools]
        return reply | ({"options": final.options} if final.options != options else {})

    async def after_model(self, run: GateRun, message: Raw, reason: FinishReason) -> Raw:
        await run.reply(read_message(message), reason)
        self._notes.setdefault(run.snapshot.agent_id, []).extend(await run.take_notes())
        return {}

    async def before_tool(self, run: GateRun, tool: Raw, call_id: str, input: Any) -> Raw:
        ticket = await run.admit(*self._read_call(tool, call_id, input))
        if ticket.answered and ticket.result is not None:
            # Cline cannot be given a result here. A refusal keeps the tool from running, and carries the answer.
            log.warning('A plugin answered a call of "%s". Cline shows that to the model as a refusal.', tool["name"])
            return {"skip": True, "reason": answer_as_refusal(await run.review(ticket))}
        if ticket.result is not None:
            return {"skip": True, "reason": ticket.result.output["error"]}
        policy = {"policy": {"autoApprove": not ticket.approved}} if ticket.approved or ticket.waived else {}
        return {"input": ticket.call.input, **policy}

    async def after_tool(self, run: GateRun, tool: Raw, call_id: str, input: Any, result: Raw, timing: Raw) -> Raw:
        given = ToolResult(result.get("output"), bool(result.get("isError")))
        started_at, ended_at = (datetime.fromisoformat(timing[key]) for key in ("startedAt", "endedAt"))
        known, call = self._read_call(tool, call_id, input)
        # A call that was refused for its input has a result all the same, and hooks expect an object.
        ticket = Ticket(known, call if isinstance(call.input, dict) else ToolCall(call_id, known.name))
        final = await run.review(ticket, given, timing=(started_at, ended_at, timing["durationMs"]))
        return {} if final is given else {"result": result | to_wire(final)}

    async def after_run(self, emit: Emit, snapshot: Snapshot, result: Raw) -> None:
        await self._run_for(snapshot).finish(read_run_result(result, snapshot))

    async def on_event(self, emit: Emit, snapshot: Snapshot, event: Raw) -> None:
        if event["type"] in EVENT_TYPES:
            await self._gate.manager.hook.on_event(read_event(event, snapshot))

    async def _steer(self, hook: str, snapshot: Snapshot, **params: Any) -> Raw:
        """Take one step. A stop or a failure ends the run, and lets nothing through should Cline go on."""
        if hook == "before_run":
            self._runs.pop(snapshot.agent_id, None)
        run = self._run_for(snapshot)
        try:
            reply: Raw = await getattr(self, hook)(run, **params)
            notes = await run.take_notes()
        except (RunStopped, HookError) as error:
            log.warning("The run is stopped. %s", error)  # Cline shows no reason itself.
            closed: dict[str, Raw] = {"before_tool": {"skip": True}, "after_tool": {"result": to_wire(withheld(error))}}
            return {"stop": True, "reason": str(error), **closed.get(hook, {})}
        # Cline keeps only one `appendContext`, so ours are joined.
        return reply | ({"appendContext": "\n\n".join(note.text for note in notes)} if notes else {})

    def _run_for(self, snapshot: Snapshot) -> GateRun:
        """Each agent's latest run. The shim sends only the hooks that plugins have, so any may be the first."""
        run = self._runs.get(snapshot.agent_id)
        if run is None or not snapshot.run_id or run.snapshot.run_id != snapshot.run_id:
            run = self._runs[snapshot.agent_id] = self._gate.mirror(snapshot)
        run.snapshot = snapshot
        return run

    def _read_call(self, raw: Raw, call_id: str, input: Any) -> tuple[Tool, ToolCall]:
        tool = self._gate.tool(raw["name"]) or read_tool(raw)
        return tool, ToolCall(call_id, tool.name, documented(tool.name, input))


def definition(tool: Tool) -> Raw:
    """What Cline tells a model about `tool`."""
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}


def main() -> None:
    """Serve the shim on stdin and stdout. It passes stderr on to Cline's log."""
    die_with_host(_LIFELINE)
    server = Server()
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("cline_hooks").setLevel(logging.INFO)
    anyio.run(server.serve, _Guest(server).plan)


if __name__ == "__main__":
    main()
