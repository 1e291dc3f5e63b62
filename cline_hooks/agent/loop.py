"""Our agent loop. Every rule is the gate's: this only asks the model, and takes the steps in order."""

from __future__ import annotations

import contextlib

import anyio.lowlevel
import attrs

from ..data.errors import ClineHooksError
from ..data.frozen import EMPTY, Json
from ..data.messages import Message
from ..data.runs import RunResult
from ..gate.gate import Gate
from ..gate.run import GateRun
from ..providers.model import Model
from .replies import check_last_reply, stream_reply
from .safety import SafetyBuilder


@attrs.define(eq=False)
class Agent:
    """One conversation with one model. `run` is the one that is under way."""

    gate: Gate
    model: Model
    safety: SafetyBuilder
    system_prompt: str
    max_iterations: int | None
    history: tuple[Message, ...]
    options: Json = EMPTY
    run: GateRun | None = None
    _scope: anyio.CancelScope | None = None

    async def drive(self, run: GateRun) -> RunResult:
        """Run to the end. Only a cancellation, or its like, is raised; any other ending is in the result."""
        self.run = run
        try:
            with anyio.CancelScope() as self._scope, contextlib.suppress(Exception):
                async with run:
                    turns = 0
                    while not run.is_done:
                        await self._take_turn(run, turns)
                        turns += 1
        finally:
            self.run, self.history = None, run.messages
        return run.result

    def abort(self, reason: str) -> None:
        """End the run at its next step."""
        if self.run is not None and self._scope is not None:
            self.run.abort_reason = self.run.abort_reason or reason
            self._scope.cancel()

    async def _take_turn(self, run: GateRun, turns: int) -> None:
        if turns == self.max_iterations:
            raise ClineHooksError(f"The run reached max_iterations ({self.max_iterations}). Raise it for longer tasks.")
        # A scripted model and quick tools never suspend, and other sessions need their turn. Giving it is slow.
        await (anyio.lowlevel.checkpoint_if_cancelled() if turns % 16 else anyio.lowlevel.checkpoint())
        request = await run.request(self.system_prompt, options=self.options)
        if (safe := self.safety.build(request.messages)) is not request.messages:
            request = attrs.evolve(request, messages=safe)
        draft, finish = await stream_reply(run, self.model, request)
        reply = await run.reply(draft.parts, finish.reason)
        # Only now, so that the text is kept, and a plugin can ask for another turn instead.
        if run.is_done:
            check_last_reply(draft, finish, reply)

        calls = [(self.gate.tool(call.tool_name), call) for call in reply.tool_calls]
        for tool, call in calls:
            await run.judge(tool, call)
        for tool, call in calls:
            if call.tool_call_id in draft.results:
                await run.review(await run.admit(tool, call), draft.results[call.tool_call_id])
            else:
                await run.call(tool, call)
