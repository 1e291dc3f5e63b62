"""The `search_codebase` tool."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import anyio

import cline_hooks
from cline_hooks import ToolContext
from cline_hooks._util import processes

from . import scan
from .output import MARKER_ROOM, MAX_CHARS, MAX_LINE_CHARS, Outcome, clip, outcome
from .workspace import root_of

# Isolated, so that nothing in the workspace or the environment is imported.
_BOOT = "import json, sys; sys.path += sys.argv[1:3]; import scan; scan.main(**json.loads(sys.argv[3]))"
_FOLDERS = (str(Path(scan.__file__).parent), str(Path(cline_hooks.__file__).parent.parent))
_WORKER = (sys.executable, "-I", "-S", "-W", "ignore", "-c", _BOOT, *_FOLDERS)
# Should the host be killed, a worker ends itself this long after its timeout.
_SPARE_SECONDS = 5


@dataclass(frozen=True)
class Searcher:
    """Searches the workspace, for at most `timeout` seconds a query."""

    timeout: float

    async def search_codebase(self, queries: list[str], context: ToolContext) -> list[Outcome]:
        """Search the workspace's text files, except those that git ignores. Each match is given as `path:line: text`.

        Args:
            queries: Python regular expressions, each tried on every line. Begin one with (?i) to ignore case.
        """
        root = root_of(context)
        return [await self._search(query, root) for query in queries]

    async def _search(self, query: str, root: Path) -> Outcome:
        # One character more than fits, so that `clip` can tell which lines to cut.
        job = {
            "folder": str(root),
            "query": query,
            "width": MAX_LINE_CHARS + 1,
            "lifetime": self.timeout + _SPARE_SECONDS,
        }
        limit = anyio.move_on_after(self.timeout)
        page = _Page(limit)
        try:
            status = await processes.run([*_WORKER, json.dumps(job)], root, limit, page.write)
        except (OSError, ValueError) as error:
            return outcome(query, error=f"Could not start: {error}.")
        if page.is_full:
            return outcome(query, f"{page.text}[output truncated: there are more matches. Narrow the pattern.]")
        if status is None:
            return outcome(query, page.text, f"Timed out after {self.timeout:g} s. Try a simpler pattern.")
        if status:
            return outcome(query, error=page.text.strip() or f"The search ended with status {status}.")
        return outcome(query, page.text.removesuffix("\n") or "No matches.")


@dataclass
class _Page:
    """The whole lines that fit in a result. Once it is full, it ends the search."""

    search: anyio.CancelScope
    text: str = ""
    is_full: bool = False
    _partial: bytes = b""

    def write(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            shown = clip(line.decode(errors="replace") + "\n")
            if self.is_full or len(self.text) + len(shown) > MAX_CHARS - MARKER_ROOM:
                self.is_full = True
                self.search.cancel()
                return
            self.text += shown
