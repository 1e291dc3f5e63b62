"""Where a plugin is, and the terms that it runs on."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

import attrs

from ..data.frozen import EMPTY
from .manifest import Manifest

Origin: TypeAlias = Literal["object", "bundled", "path", "environment", "user", "workspace"]

_FOUND = attrs.Factory(lambda source: source.origin in ("environment", "user", "workspace"), takes_self=True)


@attrs.frozen
class Source:
    """All that it takes to load one plugin. Loading it again, as a sub-agent does, gives the same on the same terms."""

    path: Path = Path("<object>")
    origin: Origin = "object"
    given: Any = attrs.field(default=None, eq=False)
    """The module, instance, class or factory, if it need not be imported."""
    is_script: bool = False
    """It is one of Cline's file hooks: a script to run for each event, not Python to import."""
    root: Path | None = None
    """The folder that its imports start from, if that is not the one that it is in."""
    attribute: str | None = None
    """What an entry point names in the module."""
    capabilities: tuple[str, ...] | None = None
    """All that its package's contract lets it claim."""
    packages: Path | None = None
    """The folder of its own dependencies. A plugin that has one runs in a worker."""
    aliases: tuple[str, ...] = ()
    """Other names for it in the settings: its project's, or its entry point's."""
    error: str | None = None
    """Why it cannot load, where that is known without trying."""

    discovered: bool = _FOUND
    """Nobody asked for it by name, so the settings may turn it off."""
    optional: bool = _FOUND
    """The others may go on without it, unless it is a guard."""
    relied_on: bool = False
    """It counts as a guard whatever it says now: it was one when last loaded, or it takes the place of one."""
    grants: tuple[str, ...] | None = None
    """The variables that its worker may read, or `None` if it runs in this process."""
    config: Mapping[str, Any] = attrs.field(default=EMPTY, eq=False)
    """From the settings files. The host's own `plugin_config` goes on top."""
    manifest: Manifest | None = None
    """Used in place of the plugin's own, to try out a fix."""
    auto_approve: bool | frozenset[str] | None = None
    """Which of its MCP tools run unasked: all, none or those named. `None` if the settings do not say."""
    observed: bool = False
    """It is only being tried: its answers and failures change nothing."""
    follows: bool = False
    """It guards the parent session, and so this one whatever its model."""
    workspace: Path | None = None
    """The folder in whose hooks folder a script was found, and where it runs."""
    pins: Mapping[Path, bytes] = attrs.field(default=EMPTY, eq=False, repr=False)
    """What its files held when it first loaded, since the agent may be able to edit them."""

    @property
    def file(self) -> Path | None:
        """The `path`, unless the host passed the plugin in as an object."""
        return None if self.origin == "object" else self.path
