"""Install records, and the plugins that they stand for."""

from __future__ import annotations

from pathlib import Path

from .paths import Source


def installed_sources(workspace: Path | None) -> list[Source]:
    """The plugins installed for `workspace`, or with `None` for the user."""
    return []
