"""A plugin class named after each of Cline's events: when its script runs, and what the answer means."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import ClassVar

import anyio

from .._util.log import log
from .._util.tasks import GRACE_SECONDS, see_through
from ..data.errors import HookError, PluginError, RelayedError
from ..data.events import Event
from ..data.messages import Message, ToolCall
from ..data.runs import RunResult, Snapshot
from ..hooks.answers import AfterToolResult, BeforeRunResult, BeforeToolResult, Printed
from ..hooks.markers import hookimpl
from ..hooks.shorthands import Skip, Stop
from ..registry.api import PluginApi
from ..registry.context import PluginContext
from ..registry.manifest import Manifest
from ..tools.tool import Tool, ToolPolicy, ToolResult
from . import payloads
from .payloads import Payload
from .replies import Reply
from .script import Script
from .settings import Settings

START_SECONDS = 5
"""How long a run waits for the answer of a start or prompt script. Cline does not wait at all, so some are slow."""
CLOSING_SECONDS = 3
"""What a script has left when its session closes without waiting. With its killing, this fits in a plugin's grace."""

_POLL_SECONDS = 0.1
_SOUNDS_CANCELLED = re.compile("cancel|abort|interrupt", re.IGNORECASE)


class ScriptPlugin:
    """What the nine have in common."""

    hook_name: ClassVar[str]
    """The `hookName` in the payload."""

    def __init__(self, name: str, script: Script, settings: Settings) -> None:
        self.name = name
        # The script's own limit comes first, since that failure can quote stderr.
        deadline = max(settings.timeout, START_SECONDS) + GRACE_SECONDS
        self.manifest = Manifest(["hooks"], on_error=settings.on_error, hook_timeout=deadline)
        self._script = script
        self._ctx = PluginContext()

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Learn of the session."""
        self._ctx = ctx

    def _payload(self, snapshot: Snapshot, /, **keys: object) -> Payload:
        return payloads.common(self.hook_name, snapshot, self._ctx) | keys

    def _start(self, hook: str, work: Callable[[], Awaitable[None]]) -> anyio.Event:
        """Do `work` in the background. The event is set when it has ended."""
        ended = anyio.Event()

        async def task() -> None:
            try:
                await self._see_through(hook, work)
            finally:
                ended.set()

        self._ctx.start_task(task)
        return ended

    async def _ask_before_run(self, payload: Payload, *, may_skip: bool = False) -> Stop | BeforeRunResult | None:
        """Wait a while for the answer, then leave the script to finish in the background."""
        reply = Reply()

        async def ask() -> None:
            nonlocal reply
            reply = await self._script.ask(payload, self._ctx, may_skip=may_skip)

        ended = self._start("before_run", ask)
        with anyio.move_on_after(START_SECONDS):
            await ended.wait()
        if not ended.is_set():
            log.warning('Plugin "%s": no answer within %s s, so the run starts without it.', self.name, START_SECONDS)
        if reply.cancel or reply.skip:
            return self._stop(reply)
        return BeforeRunResult(append_context=reply.text) if reply.text else None

    async def _tell_after_run(self, payload: Payload) -> None:
        """Wait for the script here, since the session's close would cut it short."""
        ended = self._start("after_run", functools.partial(self._script.tell, payload, self._ctx, may_detach=True))
        # An abort does not cancel `after_run`, but cuts its time to the grace. The script then goes on unawaited.
        while not ended.is_set() and anyio.current_effective_deadline() - anyio.current_time() > GRACE_SECONDS:
            with anyio.move_on_after(_POLL_SECONDS):
                await ended.wait()

    async def _see_through(self, hook: str, work: Callable[[], Awaitable[None]]) -> None:
        late = f'Plugin "{self.name}": the script was killed {CLOSING_SECONDS} s after the session closed.'

        async def logged() -> None:
            try:
                await work()
            except RelayedError as error:
                log.warning("%s", HookError(str(error), self.name, error.location, hook))

        await see_through((logged, CLOSING_SECONDS, late))

    def _stop(self, reply: Reply) -> Stop:
        return Stop(reply.text or f"{self.name} cancelled the run.")


class TaskStart(ScriptPlugin):
    """Runs before a run, which it may cancel or add context to."""

    hook_name = "agent_start"
    _on_resume: ClassVar[bool] = False
    _keys: ClassVar[Payload] = {"taskStart": {"taskMetadata": {}}}

    @hookimpl
    async def before_run(self, snapshot: Snapshot) -> Stop | BeforeRunResult | None:
        """Ask the script."""
        if (os.environ.get("CLINE_HOOK_AGENT_RESUME") == "1") != self._on_resume:
            return None
        return await self._ask_before_run(self._payload(snapshot, **self._keys))


class TaskResume(TaskStart):
    """Takes the place of `TaskStart` while `CLINE_HOOK_AGENT_RESUME=1`."""

    hook_name = "agent_resume"
    _on_resume = True
    _keys: ClassVar[Payload] = {"taskResume": {"taskMetadata": {}, "previousState": {}}}


class UserPromptSubmit(ScriptPlugin):
    """Runs before each prompt, which it may refuse or add context to, and is told of each steering message."""

    hook_name = "prompt_submit"

    def __init__(self, name: str, script: Script, settings: Settings) -> None:
        super().__init__(name, script, settings)
        self._prompts: dict[str | None, Message] = {}

    @hookimpl
    async def before_run(self, snapshot: Snapshot) -> Stop | BeforeRunResult | None:
        """Ask the script."""
        if not snapshot.messages or (prompt := snapshot.messages[-1]).role != "user":
            return None
        self._prompts[snapshot.run_id] = prompt
        return await self._ask_before_run(self._submission(snapshot, prompt), may_skip=True)

    @hookimpl
    def on_event(self, event: Event) -> None:
        """Start the script for a user message, unless that is the prompt or hooks wrote it."""
        snapshot, message = event.snapshot, event.message
        if event.type != "message-added" or message is None or message.role != "user":
            return
        if message is not self._prompts.get(snapshot.run_id) and not message.text.startswith('<hook_context source="'):
            payload = self._submission(snapshot, message)
            self._start("on_event", functools.partial(self._script.tell, payload, self._ctx))

    @hookimpl
    def after_run(self, snapshot: Snapshot) -> None:
        """Forget the prompt."""
        self._prompts.pop(snapshot.run_id, None)

    def _submission(self, snapshot: Snapshot, message: Message) -> Payload:
        return self._payload(snapshot, userPromptSubmit={"prompt": message.text, "attachments": []})


class PreToolUse(ScriptPlugin):
    """Runs before each tool call, which it may refuse, rewrite or send for approval."""

    hook_name = "tool_call"

    @hookimpl
    async def before_tool(
        self, snapshot: Snapshot, tool: Tool, tool_call: ToolCall
    ) -> Stop | Skip | BeforeToolResult | None:
        """Ask the script."""
        payload = self._payload(snapshot, iteration=snapshot.iteration, **payloads.tool_call(tool, tool_call))
        reply = await self._script.ask(payload, self._ctx, may_skip=True)
        if reply.cancel:
            return self._stop(reply)
        if reply.skip:
            return Skip(reply.text or f"{self.name} refused the call.")
        if reply == Reply():
            return None
        policy = ToolPolicy(auto_approve=False) if reply.review else None
        return BeforeToolResult(input=reply.input, policy=policy, append_context=reply.text)


class PostToolUse(ScriptPlugin):
    """Runs after each tool call, and may cancel the run, give feedback or add context."""

    hook_name = "tool_result"

    @hookimpl
    async def after_tool(
        self,
        *,
        snapshot: Snapshot,
        tool: Tool,
        tool_call: ToolCall,
        result: ToolResult,
        started_at: datetime,
        ended_at: datetime,
        duration_ms: float,
    ) -> Stop | AfterToolResult | None:
        """Ask the script."""
        keys = payloads.tool_result(tool, tool_call, result, started_at, ended_at, duration_ms)
        payload = self._payload(snapshot, iteration=snapshot.iteration, **keys)
        reply = await self._script.ask(payload, self._ctx, may_skip=True, secret=True)
        if reply.cancel:
            return self._stop(reply)
        # The call has run, so a refusal can only be feedback.
        text = reply.text or (f"{self.name} objected to the result." if reply.skip else None)
        return AfterToolResult(append_context=Printed(text)) if text else None


class TaskComplete(ScriptPlugin):
    """Is told of a run that completed."""

    hook_name = "agent_end"

    @hookimpl
    async def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Run the script."""
        if result.status == "completed":
            turn = {"outputText": result.output_text, "status": result.status}
            payload = self._payload(snapshot, iteration=result.iterations, turn=turn, taskComplete={"taskMetadata": {}})
            await self._tell_after_run(payload)


class TaskError(ScriptPlugin):
    """Is told of a run that failed."""

    hook_name = "agent_error"

    @hookimpl
    async def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Run the script."""
        if result.error is not None and _cancellation(result) is None:
            payload = self._payload(snapshot, iteration=result.iterations, **payloads.error(result.error))
            await self._tell_after_run(payload)


class TaskCancel(ScriptPlugin):
    """Is told of a run that was cancelled."""

    hook_name = "agent_abort"

    @hookimpl
    async def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Run the script."""
        if (reason := _cancellation(result)) is not None:
            await self._tell_after_run(self._payload(snapshot, reason=reason, taskCancel={"taskMetadata": {}}))


class SessionShutdown(ScriptPlugin):
    """Is told of a run that was cancelled, and of the close of a session whose last run was not."""

    hook_name = "session_shutdown"
    _untold: Snapshot | None = None

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Learn of the session, and of its close."""
        super().setup(api, ctx)
        ctx.on_dispose(self._close)

    @hookimpl
    async def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Run the script, or leave that to the close."""
        reason = _cancellation(result)
        self._untold = snapshot if reason is None else None
        if reason is not None:
            await self._tell_after_run(self._payload(snapshot, reason=reason))

    async def _close(self) -> None:
        if self._untold is not None:
            tell = functools.partial(self._script.tell, self._payload(self._untold), self._ctx, may_detach=True)
            # The shield lifts a disposer's time limit. A close for Ctrl-C or a cancellation starts the countdown.
            with anyio.CancelScope(shield=True) as scope:
                if not isinstance(sys.exception(), Exception | None):
                    scope.cancel()
                await self._see_through("on_dispose", tell)


def _cancellation(result: RunResult) -> str | None:
    """Why the run was cancelled, if it was. As in Cline, a failure that is worded like a cancellation is one."""
    if result.status == "aborted":
        return result.reason or ""
    # A plugin's failure names the plugin, which may well be called "no-abort".
    if result.error is None or isinstance(result.error, PluginError):
        return None
    return text if _SOUNDS_CANCELLED.search(text := str(result.error)) else None
