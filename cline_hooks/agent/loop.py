"""The agent loop: one prompt, from `before_run` to `after_run`."""

from __future__ import annotations

import anyio.lowlevel
import attrs

from ..data.errors import ClineHooksError, describe
from ..data.events import Event
from ..data.frozen import EMPTY, as_text
from ..data.messages import Message
from ..data.runs import RunResult
from ..hooks.contexts import render_contexts
from ..providers.model import ModelRequest
from .calls import Batch
from .ending import Ending
from .replies import stream_reply
from .state import Run, StoppedError, raise_if_stopped

_CANCELLED = RunResult("aborted", reason="The run was cancelled.")


class Loop:
    """Drives one run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._batch: Batch | None = None
        self._last_text = ""

    async def drive(self, prompt: str | Message) -> RunResult:
        """Run to the end. Only a cancellation, or its like, is raised; any other ending is in the result."""
        run = self._run
        outcome = _CANCELLED
        try:
            with run.scope:
                self._last_text = await self._converse(prompt)
                outcome = RunResult("completed")
            if run.abort_reason:
                outcome = RunResult("aborted", reason=run.abort_reason)
        except StoppedError as stop:
            outcome = RunResult("aborted", reason=str(stop), stopped_by=stop.plugin)
        except Exception as error:
            outcome = RunResult("failed", error=error)
        finally:
            result = await self._finish(outcome)
        return result

    async def _converse(self, prompt: str | Message) -> str:
        run, agent = self._run, self._run.agent
        opening = prompt if isinstance(prompt, Message) else run.message("user", prompt)
        answer = await run.hooks.before_run(attrs.evolve(run.snapshot, messages=(*agent.history, opening)))
        raise_if_stopped(answer)
        await run.announce("run-started")
        await run.add(opening)
        if context := render_contexts(answer):
            await run.add(run.message("user", context))

        tools = tuple(tool for name, tool in agent.tools.items() if agent.policies[name].enabled)
        rules = await agent.manager.render_rules(run.snapshot, {tool.name for tool in tools})
        template = ModelRequest("\n\n".join(filter(None, [agent.system_prompt, rules])), (), tools, EMPTY)
        while agent.max_iterations is None or run.iteration < agent.max_iterations:
            # A scripted model and quick tools never suspend, and other sessions need their turn.
            await anyio.lowlevel.checkpoint()
            output = await self._iterate(template)
            await run.announce("turn-finished")
            if output is not None:
                return output
        raise ClineHooksError(f"The run reached max_iterations ({agent.max_iterations}). Raise it for longer tasks.")

    async def _iterate(self, template: ModelRequest) -> str | None:
        """One request and its tool calls. Returns the run's output if this was the last."""
        run = self._run
        run.iteration += 1
        run.refresh()
        await run.announce("turn-started")
        request = await self._prepare(template)
        reply, finish_reason = await stream_reply(run, request)
        raise_if_stopped(await run.hooks.after_model(run.snapshot, reply, finish_reason))

        self._last_text = reply.text
        if calls := reply.tool_calls:
            self._batch = Batch(run, calls, [tool.name for tool in request.tools])
            run.pending = tuple([call.tool_call_id for call in calls])
        await run.add(reply)
        await run.emit(Event("assistant-message", run.snapshot, message=reply, finish_reason=finish_reason))
        if finish_reason in ("max-tokens", "content-filter"):
            await run.emit(Event("status-notice", run.snapshot, f"The reply was cut short: {finish_reason}."))
        if (batch := self._batch) is None:
            return self._last_text

        await batch.process()
        self._batch, run.pending = None, ()
        await run.add(*batch.close())
        return None if batch.completion is None else as_text(batch.completion.output)

    async def _prepare(self, template: ModelRequest) -> ModelRequest:
        run, agent = self._run, self._run.agent
        if agent.steering:
            # Only what is queued now: a plugin that steers at every message must not keep the request waiting for ever.
            await run.add(*[run.message("user", agent.steering.pop(0)) for _ in range(len(agent.steering))])
        request = ModelRequest(template.system_prompt, agent.history, template.tools, EMPTY)
        messages, tools, options = request.messages, request.tools, request.options
        if (answer := await run.hooks.before_model(run.snapshot, request)) is not None:
            raise_if_stopped(answer)
            messages = messages if answer.messages is None else tuple(answer.messages)
            tools = tools if answer.tools is None else tuple(answer.tools)
            options = answer.options or options
        messages = agent.safety.build(await agent.manager.build_messages(run.snapshot, messages))
        if answer is None and messages is request.messages:
            return request
        return ModelRequest(request.system_prompt, messages, tools, options)

    async def _finish(self, outcome: RunResult) -> RunResult:
        """Answer the calls that are still open, then tell the observers, even under cancellation."""
        run = self._run
        why = outcome.reason if outcome.error is None else f"The run failed: {describe(outcome.error)}"
        closing = self._batch.close(why or "") if self._batch else []
        run.status, run.pending = outcome.status, ()
        run.append(*closing)
        result = attrs.evolve(
            outcome,
            iterations=run.iteration,
            output_text=self._last_text,
            messages=run.agent.history,
            usage=run.usage,
            decisions=run.decisions,
        )
        await Ending(run, hurried=outcome is _CANCELLED or run.abort_reason is not None).tell(closing, result)
        return result
