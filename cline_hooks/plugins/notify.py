"""Shows a desktop notice when a run completes, on macOS and Linux."""

from __future__ import annotations

import html
import shutil
import subprocess
import sys

import anyio

from cline_hooks import Manifest, PluginApi, PluginContext, RunResult, Snapshot, hookimpl

# The text arrives as arguments, so it can never be read as AppleScript.
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
_MOST_CHARS = 220


class Notify:
    """Stays quiet for sub-agents and dry runs."""

    name = "notify"
    manifest = Manifest(capabilities=["hooks"], hook_timeout=3)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Find the program that shows notices."""
        self._name = "osascript" if sys.platform == "darwin" else "notify-send"
        self._program = None if ctx.dry_run else shutil.which(self._name)
        self._title = (
            f"Agent finished in {ctx.workspace_info.root_path.name}" if ctx.workspace_info else "Agent finished"
        )
        if self._program is None and not ctx.dry_run:
            ctx.logger.warning("There will be no notices: %s is not on PATH. On Linux, install libnotify.", self._name)

    @hookimpl
    async def after_run(self, snapshot: Snapshot, result: RunResult) -> None:
        """Show the start of the answer."""
        if self._program is None or result.status != "completed" or snapshot.parent_agent_id:
            return
        words = "".join(filter(str.isprintable, " ".join(result.output_text[: 4 * _MOST_CHARS].split())))
        text = words[:_MOST_CHARS] or f"Done in {result.iterations} turns."
        if self._name == "osascript":
            args = ["-e", _APPLESCRIPT, self._title, text]
        else:
            # notify-send reads backslash escapes in the body, and desktops read markup.
            args = ["--app-name=cline-hooks", "--", self._title, html.escape(text, quote=False).replace("\\", "\\\\")]
        done = await anyio.run_process([self._program, *args], stdin=subprocess.DEVNULL, check=False)
        if done.returncode:
            raise RuntimeError(f"{self._name} failed: {done.stderr.decode(errors='replace').strip()}")


plugin = Notify
