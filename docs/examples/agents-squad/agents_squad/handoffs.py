"""Notes that an agent and its sub-agents leave for each other. They go when the first agent's session does."""

from __future__ import annotations

import re
import secrets
import shutil
import tempfile
from pathlib import Path

from cline_hooks import PluginContext

_MOST_CHARS = 40_000


class Handoffs:
    """Each agent has its own copy of this plugin, so the notes are files in a folder that all of them can name."""

    def __init__(self, ctx: PluginContext) -> None:
        family = (ctx.session.root_session_id or ctx.session.session_id) if ctx.session else secrets.token_hex(8)
        self._folder = Path(tempfile.gettempdir(), f"agents-squad-{family}")
        if not (ctx.session and ctx.session.depth):
            ctx.on_dispose(lambda: shutil.rmtree(self._folder, ignore_errors=True))

    def save_handoff(self, title: str, content: str) -> str:
        """Leave a note for your parent or your sub-agents, replacing any of that title.

        Args:
            title: Letters, digits and hyphens, such as `auth-findings`.
            content: The note.
        """
        if len(content) > _MOST_CHARS:
            raise ValueError(f"A note holds at most {_MOST_CHARS:,} characters. Split it.")
        path = self._path(title)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        staged = path.with_suffix(f".{secrets.token_hex(4)}")
        staged.write_text(content, encoding="utf-8", errors="replace")
        staged.replace(path)
        return f"Saved {path.stem}."

    def read_handoff(self, title: str) -> str:
        """Read a note that another agent left.

        Args:
            title: The note's title.
        """
        if not (path := self._path(title)).is_file():
            known = ", ".join(sorted(note.stem for note in self._folder.glob("*.md")))
            raise ValueError(f'There is no note "{title}". There are: {known or "none"}.')
        return path.read_text(encoding="utf-8")

    def _path(self, title: str) -> Path:
        if not re.fullmatch(r"\w[\w-]{0,63}", title, re.ASCII):
            raise ValueError("A title is up to 64 letters, digits and hyphens.")
        return self._folder / f"{title.lower()}.md"
