"""One session of an agent: each of its events as a step through the gate."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

import anyio
import attrs

from ..._util.log import log
from ...data.errors import HookError, RunStopped, WireError
from ...data.messages import ToolCall
from ...data.runs import new_id
from ...gate.gate import Gate
from ...gate.judge import Ticket
from ...gate.run import GateRun
from ...tools.tool import defined_elsewhere
from ..wording import answer_as_refusal, text_of, withheld
from .agent import Agent, Moment, Raw, Verdict
from .keeper import Keeper

_tool = functools.lru_cache(defined_elsewhere)


@attrs.frozen(eq=False)
class _Step:
    """An event that the plugins are working on."""

    moment: Moment
    scope: anyio.CancelScope = attrs.Factory(anyio.CancelScope)
    done: anyio.Event = attrs.Factory(anyio.Event)


class Conversation:
    """A run lasts from a prompt to its final reply. Sub-agents' calls belong to it, so that a stop holds for them.

    Steps overlap, but a run ends or changes only under the lock, once its steps are over.
    """

    def __init__(self, agent: Agent, keeper: Keeper, workspace: Path | None) -> None:
        self._agent, self._keeper, self._workspace = agent, keeper, workspace
        self._lock = anyio.Lock()
        self._steps: set[_Step] = set()
        self._gate: Gate | None = None
        self._run: GateRun | None = None
        self._is_finished = False
        self._stop: str | None = None
        self._feedback: str | None = None
        self._tickets: dict[str, list[Ticket]] = {}

    async def answer(self, moment: Moment, event: Raw) -> dict[str, Any]:
        """What to tell the agent. A stop or a plugin's failure is an answer; any other problem raises."""
        if moment in ("start", "end"):
            await self._open_or_close(moment, event)
            return {}
        step, verdict = _Step(moment), Verdict()
        try:
            async with self._lock:
                if is_new := moment == "prompt" and self._is_users(event):
                    await self._settle(cancel_replies=True)
                    self._stop = None
                if self._stop is not None:
                    return self.stop(moment, event, self._stop)
                gate, run = await self._run_for(event, is_new=is_new)
                self._steps.add(step)
            with step.scope:
                verdict = await self._step(moment, event, gate, run)
        except (RunStopped, HookError) as error:
            by = f'Stopped by plugin "{error.plugin}": ' if isinstance(error, RunStopped) else ""
            answer = self.stop(moment, event, f"{by}{error}")
            if self._run is not None:
                await self._run.finish(error)  # After a stop, an agent sends no final reply.
            return answer
        finally:
            self._steps.discard(step)
            step.done.set()
        if moment == "reply" and run.is_done:
            await self._finish(run)
        return self._agent.write(moment, event, verdict)

    def stop(self, moment: Moment, event: Raw, reason: str) -> dict[str, Any]:
        """Refuse this event, and all others until the user's next prompt, even if the plugins are loaded afresh."""
        self._stop = reason
        result = withheld(reason) if moment == "after_tool" else None
        answer = self._agent.write(moment, event, Verdict(stop=reason, result=result))
        # The turn is over anyway, so an agent may not show why it was stopped.
        return answer | {"systemMessage": reason} if moment == "reply" else answer

    def _is_users(self, event: Raw) -> bool:
        feedback, self._feedback = self._feedback, None
        is_repeat = self._agent.repeats_prompt and feedback is not None and _field(event, "prompt") == feedback
        return not (is_repeat or event.get("agent_id"))

    async def _open_or_close(self, moment: Moment, event: Raw) -> None:
        async with self._lock:
            if moment == "start":  # So that the user learns at once of a plugin that does not load.
                await self._current_gate(event, may_lose_guards=self._run is None)
            else:
                await self._settle(cancel_replies=True)
                await self._keeper.aclose()

    async def _settle(self, *, cancel_replies: bool = False) -> None:
        """Wait for the steps that are under way. A check of a reply may take long, and be wanted no more."""
        for step in list(self._steps):
            if cancel_replies and step.moment == "reply":
                step.scope.cancel()
            await step.done.wait()

    async def _current_gate(self, event: Raw, *, may_lose_guards: bool) -> Gate:
        if self._keeper.is_stale():
            await self._settle()
            await self._keeper.aclose()
            log.warning("The plugins have changed, and are loaded afresh.")
        return await self._keeper.gate(event["session_id"], may_lose_guards=may_lose_guards)

    async def _run_for(self, event: Raw, *, is_new: bool) -> tuple[Gate, GateRun]:
        gate, old = await self._current_gate(event, may_lose_guards=is_new), self._run
        goes_on = not (is_new or self._is_finished)
        if old is not None and gate is self._gate and goes_on:
            return gate, old
        history = old.messages if old else ()
        run = gate.run(_field(event, "prompt"), history) if is_new else gate.join(history)
        if old is not None:
            run.continues = old.continues if goes_on else 0
            old.abort_reason = "The agent began another run."
            await old.finish()
        self._gate, self._run, self._is_finished, self._tickets = gate, run, False, {}
        if is_new:
            await run.start()
        return gate, run

    async def _finish(self, run: GateRun) -> None:
        async with self._lock:
            if run is self._run:
                await self._settle()
                self._is_finished = True
                await run.finish()

    async def _step(self, moment: Moment, event: Raw, gate: Gate, run: GateRun) -> Verdict:
        match moment:
            case "prompt":
                rules = await gate.manager.render_rules(run.snapshot, self._agent.limits.tools or ())
                return Verdict(context=await _with_notes(run, rules))
            case "before_tool":
                return await self._before_tool(event, run)
            case "after_tool":
                return await self._after_tool(event, run)
            case "reply":
                return await self._reply(event, run)
        return Verdict()

    async def _before_tool(self, event: Raw, run: GateRun) -> Verdict:
        asked = self._read_call(event)
        ticket = await run.admit(asked.tool, asked.call)
        if ticket.result is not None:
            result = await run.review(ticket)
            reason = answer_as_refusal(result) if ticket.answered else text_of(result)
            return Verdict(refusal=await _with_notes(run, reason) or "A plugin refused this call.")
        self._tickets.setdefault(_pairing(event, ticket.call), []).append(ticket)
        return Verdict(
            question=ticket.reason or "A plugin wants your approval for this call." if ticket.approved else None,
            input=None if ticket.call.input == asked.call.input else ticket.call.input,
            context=await _with_notes(run) if self._agent.takes_context_before_tool else "",
        )

    async def _after_tool(self, event: Raw, run: GateRun) -> Verdict:
        ticket = self._read_call(event)
        if waiting := self._tickets.get(_pairing(event, ticket.call)):
            ticket = waiting.pop(0)
        given = self._agent.read_result(event)
        result = await run.review(ticket, given, can_deliver=functools.partial(self._agent.can_deliver, event))
        return Verdict(result=None if result == given else result, context=await _with_notes(run))

    async def _reply(self, event: Raw, run: GateRun) -> Verdict:
        await run.reply(event.get(self._agent.reply_field) or "")
        self._feedback = None if run.is_done else await _with_notes(run)
        return Verdict(feedback=self._feedback)

    def _read_call(self, event: Raw) -> Ticket:
        name, cwd = _field(event, "tool_name"), event.get("cwd")
        if not isinstance(event.get("tool_input"), dict):
            raise WireError('the event\'s "tool_input" is not an object, so no plugin could check it.')
        tool = _tool(name, cwd=cwd if cwd and Path(cwd) != self._workspace else None)
        return Ticket(tool, ToolCall(event.get("tool_use_id") or new_id("call"), name, event["tool_input"]))


def _field(event: Raw, name: str) -> str:
    if not isinstance(text := event.get(name), str):
        raise WireError(f'the event has no "{name}", so no plugin could check it.')
    return text


def _pairing(event: Raw, call: ToolCall) -> str:
    """What the events before and after a call have in common. Gemini gives a call no id."""
    return event.get("tool_use_id") or json.dumps([call.tool_name, call.input], sort_keys=True)


async def _with_notes(run: GateRun, text: str = "") -> str:
    return "\n\n".join(filter(None, [text, *(note.text for note in await run.take_notes())]))
