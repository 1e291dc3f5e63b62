"""Whether a plugin is a guard, which nothing may run without. This is decided nowhere else."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..data.files import text_if_any
from .manifest import Manifest
from .source import Source

_GUARD = re.compile(r"""\bguard["']?\s*[=:]\s*True\b""")


def is_guard(source: Source, claim: bool | None) -> bool:
    """`claim` is what its manifest says. With none to ask, its text is the only sign that the user relies on it."""
    if source.observed:
        return False
    if source.relied_on or claim is not None:
        return source.relied_on or bool(claim)
    return source.file is not None and mentions_guard(source.file)


def why_needed(source: Source) -> str:
    """What to tell the user when a guard has failed. One that they did not name is harder to get rid of."""
    way_out = " Fix it or remove it. If you installed it, do that with `cline-hooks plugin update` or `uninstall`."
    return "It is a guard, so nothing runs without it." + (way_out if source.discovered else "")


def claim_of(manifest: object) -> bool | None:
    """Whether a manifest, valid or not, says that it is a guard's. `None` if it cannot be read as a no."""
    if manifest.get("guard") if isinstance(manifest, Mapping) else getattr(manifest, "guard", False):
        return True
    return False if isinstance(manifest, Manifest) else None


def mentions_guard(path: Path) -> bool:
    """Whether a file, or any file of a package, has `guard=True` in it."""
    files = path.rglob("*.py") if path.is_dir() else [path]
    shown = (file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts))
    return any(_GUARD.search(text_if_any(file)) for file in shown)
