"""Starts, reads and stops shell jobs. They end with the session."""

from __future__ import annotations

import contextlib
import re
import signal
import subprocess
from typing import Any

import anyio
import attrs
from anyio.abc import Process

from cline_hooks import ClineHooksError, Manifest, PluginApi, PluginContext, ToolContext, create_tool
from cline_hooks._util import processes

_KEPT_BYTES = 48_000
_MOST_RUNNING = 16
_MOST_LINES = 200


@attrs.define
class _Job:
    process: Process
    output: processes.Tail = attrs.Factory(lambda: processes.Tail(_KEPT_BYTES))
    ended: anyio.Event = attrs.Factory(anyio.Event)
    was_stopped: bool = False

    def signal(self, number: int) -> None:
        if not self.ended.is_set():
            processes.signal_group(self.process.pid, number)


class BackgroundTerminal:
    """Output reaches the model only as a tool's result, where redactors see it. A notice has just the job's id."""

    name = "background-terminal"
    manifest = Manifest(capabilities=["tools"])

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Register the three tools."""
        self._ctx = ctx
        self._jobs: dict[str, _Job] = {}
        api.register_tool(create_tool(self.start_background_command, needs_approval=True))
        api.register_tool(create_tool(self.get_background_command))
        api.register_tool(create_tool(self.stop_background_command))

    async def start_background_command(self, command: str, context: ToolContext) -> dict[str, str]:
        """Start a shell command in the workspace without waiting for it. You are told when it ends.

        Args:
            command: The shell command, such as a server or a long build.
        """
        if context.workspace_root is None:
            raise ValueError("This session has no workspace. Give it a cwd.")
        if sum(not job.ended.is_set() for job in self._jobs.values()) >= _MOST_RUNNING:
            raise ValueError(f"{_MOST_RUNNING} jobs are running. Stop one first.")
        process = await processes.start(
            command, context.workspace_root, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        self._jobs[job_id := f"job-{len(self._jobs) + 1}"] = _Job(process)
        self._ctx.start_task(self._watch, job_id)
        return {"job_id": job_id}

    async def get_background_command(self, job_id: str, tail_lines: int = 40) -> dict[str, Any]:
        """Get a job's state and the end of its output.

        Args:
            job_id: The id that starting it gave.
            tail_lines: How many lines, up to 200.
        """
        job = self._find(job_id)
        text = job.output.text
        # Half a word at either end could be half a secret, which no redactor would know.
        if job.output.overflowed:
            text = re.split(r"[\r\n]" if len(text.splitlines()) > 1 else r"\s|$", text, maxsplit=1)[-1]
        if not job.ended.is_set() and not text[-1:].isspace():
            text = text.removesuffix(text.split()[-1]) if text.strip() else text
        lines = text.splitlines()[-min(max(tail_lines, 1), _MOST_LINES) :]
        status = "running" if not job.ended.is_set() else "stopped" if job.was_stopped else "exited"
        return {"job_id": job_id, "status": status, "exit_code": job.process.returncode, "output": "\n".join(lines)}

    async def stop_background_command(self, job_id: str) -> dict[str, Any]:
        """Stop a job and everything that it started.

        Args:
            job_id: The id that starting it gave.
        """
        job = self._find(job_id)
        job.was_stopped = job.was_stopped or not job.ended.is_set()
        for number in signal.SIGTERM, signal.SIGKILL:
            job.signal(number)
            with anyio.move_on_after(2):
                await job.ended.wait()
        return await self.get_background_command(job_id)

    def _find(self, job_id: str) -> _Job:
        if job_id not in self._jobs:
            raise ValueError(f'There is no job "{job_id}". The jobs are: {", ".join(self._jobs) or "none"}.')
        return self._jobs[job_id]

    async def _watch(self, job_id: str) -> None:
        job = self._jobs[job_id]
        assert job.process.stdout is not None
        try:
            async for data in job.process.stdout:
                job.output.write(data)
            await job.process.wait()
        finally:
            processes.end(job.process)
            with anyio.CancelScope(shield=True):
                await job.process.aclose()
            job.ended.set()
        if not job.was_stopped:
            with contextlib.suppress(ClineHooksError):  # With no host, there is nobody to tell.
                self._ctx.steer(f"Background job {job_id} has ended. Read its output with get_background_command.")


plugin = BackgroundTerminal
