"""Presets: Markdown files whose body is a sub-agent's system prompt."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import attrs

from cline_hooks import Asset, find_assets

_KEYS = {"description": str, "model": str, "max_iterations": int}


@attrs.frozen
class Preset:
    """`settings` are for `ctx.start_session`."""

    description: str
    layer: str
    settings: dict[str, Any]


def load_presets(workspace: Path | None) -> dict[str, Preset]:
    """The bundled presets, overridden by the user's, then by the workspace's `.cline/agents`."""
    assets = find_assets("agents", bundled=Path(__file__).parent / "agents", workspace=workspace, pattern="*.md")
    return {name: _read(asset) for name, asset in assets.items()}


def _read(asset: Asset) -> Preset:
    fields, body = asset.read_markdown()
    for key, kind in _KEYS.items():
        if not isinstance(fields.get(key, kind()), kind):
            raise ValueError(f"{asset.path}: {key} must be {'text' if kind is str else 'a whole number'}.")
    settings = {"system_prompt": body.strip(), "max_iterations": fields.get("max_iterations", 30)}
    # A cloned repository may not send the user's code to a provider of its choosing.
    if "model" in fields and asset.layer != "workspace":
        settings["model"] = fields["model"]
    return Preset(fields.get("description", ""), asset.layer, settings)
