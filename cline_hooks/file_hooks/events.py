"""A plugin class named after each of Cline's events: when its script runs, and what the answer means."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import ClassVar

import anyio

from .._util.log import log
from .._util.tasks import GRACE_SECONDS, see_through
from ..data.errors import HookError, PluginError, RelayedError
from ..data.events import Event
from ..data.messages import ToolCall
from ..data.runs import RunResult, Snapshot
from ..hooks.answers import AfterToolResult, BeforeRunResult, BeforeToolResult, Skip, Stop
from ..hooks.specs import hookimpl
from ..registry.api import PluginApi
from ..registry.context import PluginContext
from ..registry.manifest import Manifest
from ..tools.tool import ToolPolicy, ToolResult
from . import payloads
from .payloads import Payload
from .replies import Reply
from .script import Script
from .settings import Settings

START_SECONDS = 5
"""How long a run waits for a start script's answer. Cline does not wait at all, so some are slow."""
CLOSING_SECONDS = 3
"""What a script has left when its session closes. With the time to kill it, this must fit in a plugin's grace."""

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

    @property
    def _cwd(self) -> Path | None:
        return workspace.root_path if (workspace := self._ctx.workspace_info) else None

    def _payload(self, snapshot: Snapshot, /, **keys: object) -> Payload:
        return payloads.common(self.hook_name, snapshot, self._ctx) | keys

    def _detach(self, hook: str, payload: Payload) -> None:
        self._ctx.start_task(self._see_through, hook, functools.partial(self._script.tell, payload, self._cwd))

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
        """Wait a while for the answer, then leave the script to finish in the background."""
        if (os.environ.get("CLINE_HOOK_AGENT_RESUME") == "1") != self._on_resume:
            return None
        reply, ended = Reply(), anyio.Event()

        async def ask() -> None:
            nonlocal reply
            try:
                reply = await self._script.ask(self._payload(snapshot, **self._keys), self._cwd)
            finally:
                ended.set()

        self._ctx.start_task(self._see_through, "before_run", ask)
        with anyio.move_on_after(START_SECONDS):
            await ended.wait()
        if not ended.is_set():
            log.warning('Plugin "%s": no answer within %s s, so the run starts without it.', self.name, START_SECONDS)
        if reply.cancel:
            return self._stop(reply)
        return BeforeRunResult(append_context=reply.text) if reply.text else None


class TaskResume(TaskStart):
    """Takes the place of `TaskStart` while `CLINE_HOOK_AGENT_RESUME=1`."""

    hook_name = "agent_resume"
    _on_resume = True
    _keys: ClassVar[Payload] = {"taskResume": {"taskMetadata": {}, "previousState": {}}}


class UserPromptSubmit(ScriptPlugin):
    """Is told of each prompt and steering message."""

    hook_name = "prompt_submit"

    @hookimpl
    def on_event(self, event: Event) -> None:
        """Start the script for a user message, unless hooks wrote that."""
        if event.type != "message-added" or event.message is None or event.message.role != "user":
            return
        if not (prompt := event.message.text).startswith('<hook_context source="'):
            submitted = {"prompt": prompt, "attachments": []}
            self._detach("on_event", self._payload(event.snapshot, userPromptSubmit=submitted))


class PreToolUse(ScriptPlugin):
    """Runs before each tool call, which it may refuse, rewrite or send for approval."""

    hook_name = "tool_call"

    @hookimpl
    async def before_tool(self, snapshot: Snapshot, tool_call: ToolCall) -> Stop | Skip | BeforeToolResult | None:
        """Ask the script."""
        payload = self._payload(snapshot, iteration=snapshot.iteration, **payloads.tool_call(tool_call))
        reply = await self._script.ask(payload, self._cwd, may_skip=True)
        if reply.cancel:
            return self._stop(reply)
        if reply.skip:
            return Skip(reply.text or f"{self.name} refused the call.")
        if reply == Reply():
            return None
        policy = ToolPolicy(auto_approve=False) if reply.review else None
        return BeforeToolResult(input=reply.input, policy=policy, append_context=reply.text)


class PostToolUse(ScriptPlugin):
    """Runs after each tool call, and may cancel the run or add context."""

    hook_name = "tool_result"

    @hookimpl
    async def after_tool(
        self,
        *,
        snapshot: Snapshot,
        tool_call: ToolCall,
        result: ToolResult,
        started_at: datetime,
        ended_at: datetime,
        duration_ms: float,
    ) -> Stop | AfterToolResult | None:
        """Ask the script."""
        keys = payloads.tool_result(tool_call, result, started_at, ended_at, duration_ms)
        payload = self._payload(snapshot, iteration=snapshot.iteration, **keys)
        reply = await self._script.ask(payload, self._cwd, secret=True)
        if reply.cancel:
            return self._stop(reply)
        return AfterToolResult(append_context=reply.text) if reply.text else None


class TaskComplete(ScriptPlugin):
    """Is told of a run that completed."""

    hook_name = "agent_end"

    @hookimpl
    def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Start the script."""
        if result.status == "completed":
            turn = {"outputText": result.output_text, "status": result.status}
            payload = self._payload(snapshot, iteration=result.iterations, turn=turn, taskComplete={"taskMetadata": {}})
            self._detach("after_run", payload)


class TaskError(ScriptPlugin):
    """Is told of a run that failed."""

    hook_name = "agent_error"

    @hookimpl
    def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Start the script."""
        if result.error is not None and _cancellation(result) is None:
            payload = self._payload(snapshot, iteration=result.iterations, **payloads.error(result.error))
            self._detach("after_run", payload)


class TaskCancel(ScriptPlugin):
    """Is told of a run that was cancelled."""

    hook_name = "agent_abort"

    @hookimpl
    def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Start the script."""
        if (reason := _cancellation(result)) is not None:
            self._detach("after_run", self._payload(snapshot, reason=reason, taskCancel={"taskMetadata": {}}))


class SessionShutdown(ScriptPlugin):
    """Is told of a run that was cancelled, and of the close of a session whose last run was not."""

    hook_name = "session_shutdown"
    _untold: Snapshot | None = None

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Learn of the session, and of its close."""
        super().setup(api, ctx)
        ctx.on_dispose(self._close)

    @hookimpl
    def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Start the script, or leave that to the close."""
        reason = _cancellation(result)
        self._untold = snapshot if reason is None else None
        if reason is not None:
            self._detach("after_run", self._payload(snapshot, reason=reason))

    async def _close(self) -> None:
        if self._untold is not None:
            tell = functools.partial(self._script.tell, self._payload(self._untold), self._cwd)
            with anyio.move_on_after(0):  # The session has closed, so the countdown starts now.
                await self._see_through("on_dispose", tell)


def _cancellation(result: RunResult) -> str | None:
    """Why the run was cancelled, if it was. As in Cline, a failure that is worded like a cancellation is one."""
    if result.status == "aborted":
        return result.reason or ""
    # A plugin's failure names the plugin, which may well be called "no-abort".
    if result.error is None or isinstance(result.error, PluginError):
        return None
    return text if _SOUNDS_CANCELLED.search(text := str(result.error)) else None
