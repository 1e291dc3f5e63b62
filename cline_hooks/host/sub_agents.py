"""What a sub-agent may do differently from its parent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from .._util.spelling import suggest
from ..data.errors import ClineHooksError, ConfigError
from ..registry.context import SubAgentSettings
from .config import SessionConfig
from .models import identify

MAX_DEPTH = 4
"""How many levels of sub-agents a session may have."""


def sub_agent_config(parent: SessionConfig, changes: Mapping[str, Any], depth: int) -> SessionConfig:
    """The parent's settings with `changes`, for a sub-agent `depth` levels down."""
    if depth > MAX_DEPTH:
        raise ClineHooksError(f"Sub-agents nest at most {MAX_DEPTH} deep. Do this work in the current session.")
    for name in changes:
        if name not in SubAgentSettings.__annotations__:
            raise ConfigError(f'A sub-agent cannot set "{name}". {suggest(name, SubAgentSettings.__annotations__)}')
    settings = {"initial_messages": (), **changes}
    settings["enable_tools"] = parent.enable_tools and changes.get("enable_tools", True)
    if identify(changes.get("model", parent.model))[0] != identify(parent.model)[0]:
        settings["base_url"] = None  # It was the address of the other provider.
    return attrs.evolve(parent, **settings)
