"""The `run_commands` tool."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import anyio

from cline_hooks import ToolContext
from cline_hooks._util import processes

from .output import Excerpt, Outcome, outcome
from .workspace import root_of


@dataclass(frozen=True)
class Shell:
    """Runs commands, each for at most `timeout` seconds."""

    timeout: float

    async def run_commands(self, commands: list[str], context: ToolContext) -> list[Outcome]:
        """Run shell commands in the workspace root, one after another, and return the output of each.

        Each gets a new shell and no input, and runs even if an earlier one failed: join dependent steps with &&.
        Background jobs are ended when their command ends.

        Args:
            commands: Command lines for /bin/sh.
        """
        root = root_of(context)
        return [await self._run(command, root) for command in commands]

    async def _run(self, command: str, root: Path) -> Outcome:
        output = Excerpt()
        try:
            limit = anyio.move_on_after(self.timeout)
            status = await processes.run(["/bin/sh", "-c", command], root, limit, output.write)
        except (OSError, ValueError) as error:
            return outcome(command, error=f"Could not start: {error}.")
        return outcome(command, output.text(), self._problem(status))

    def _problem(self, status: int | None) -> str | None:
        if status is None:
            return f"Timed out after {self.timeout:g} s, and was ended. The result is the output so far."
        if status < 0:
            return f"Ended by signal {-status}."
        return f"Exited with status {status}." if status else None
