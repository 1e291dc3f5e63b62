"""Combines the user's settings, the workspace's and the host's into the terms that each plugin runs on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from .._util.spelling import closest, fold
from ..data.errors import PluginError
from ..registry.candidates import Candidate
from ..registry.reports import PluginWarning, warn
from .outline import likely_names, might_guard
from .paths import Source, bundled
from .settings import Settings

FILE_HOOKS = "file-hooks"
"""The table that all file hooks share."""


@attrs.define
class Terms:
    """The workspace has the last word, except that it cannot weaken the user's guards or sandboxes.

    `sandbox_all` and `grants` are the host's. Each setting that is passed over gets one of `warnings`.
    """

    user: Settings = attrs.field(factory=Settings)
    workspace: Settings = attrs.field(factory=Settings)
    sandbox_all: bool = False
    grants: Mapping[str, Sequence[str]] = attrs.field(factory=dict)
    warnings: list[PluginWarning] = attrs.field(factory=list)

    def bundled_to_load(self) -> list[str]:
        """The bundled plugins that a table turns on."""
        if not self.user.tables and not self.workspace.tables:
            return []
        tables = {name: (self.user.find([name]), self.workspace.find([name])) for name in bundled()}
        return [name for name, pair in tables.items() if any(t and t.enabled is not False for t in pair)]

    def is_off(self, source: Source) -> bool:
        """Whether `source` is known to be disabled, and so need not be imported."""
        if not source.discovered:
            return False
        names = self._names(source)
        ours, theirs = self.user.of(names).enabled, self.workspace.of(names).enabled
        if source.is_script and source.origin != "workspace":
            return ours is False
        if theirs is False and ours is not False and self._might_be_users_guard(source, names):
            return False  # Only its manifest can say whether the workspace may disable it.
        return (ours if theirs is None else theirs) is False

    def sandbox_for(self, source: Source) -> list[str] | None:
        """The variables granted to `source`'s worker, or `None` if it runs in this process."""
        if source.is_script or source.error:
            return None
        names = self._names(source)
        ours, theirs = self.user.of(names), self.workspace.of(names)
        imposed = ours.sandbox or (self.sandbox_all and source.origin != "bundled")
        if not (imposed or theirs.sandbox or source.packages):
            return None
        if not (imposed or source.packages) and self._might_be_users_guard(source, names):
            # A worker sees few variables, which would blind a guard that reads its rules or secrets from them.
            self._refuse(names[0], "sandbox what may be your guard")
            return None
        grants = [*ours.grants, *(grant for name in ("*", *names) for grant in self.grants.get(name, ()))]
        is_users_sandbox = imposed or (source.packages and source.origin != "workspace")
        if not is_users_sandbox:
            return [*grants, *theirs.grants]
        if theirs.sandbox is False or not set(theirs.grants) <= set(grants):
            self._refuse(names[0], "loosen your sandbox")
        return grants

    def settle(self, candidate: Candidate, source: Source | None) -> tuple[Candidate | None, Mapping[str, Any]]:
        """Now that its name and manifest are known: the candidate, unless it is disabled, and its config."""
        if not self.user.tables and not self.workspace.tables:
            return candidate, {}
        names = [candidate.name, *(self._names(source) if source else ())]
        ours, theirs = self.user.of(names), self.workspace.of(names)
        enabled, config = ours.enabled, ours.config
        is_script = source is not None and source.is_script
        if (candidate.guard or is_script) and (source is None or self._is_users(source, names)):
            if theirs.enabled is False or any(config.get(key) != value for key, value in theirs.config.items()):
                self._refuse(candidate.name, "disable or configure your guard")
        else:
            if is_script and theirs.config:
                self._refuse(candidate.name, "configure file hooks")
            enabled, config = enabled if theirs.enabled is None else theirs.enabled, {**config, **theirs.config}
        # What the user named for this one session is loaded whatever the files say.
        if enabled is False and (source.discovered if source else candidate.origin == "bundled"):
            return None, {}
        if source and ours.sandbox and not (candidate.sandboxed or candidate.error or source.is_script):
            problem = (
                f"{self.user.path} asks for a sandbox, but this name was known only after the import. "
                f'Write `name = "{candidate.name}"` in the file, or call the table [{source.path.stem}].'
            )
            candidate = attrs.evolve(candidate, error=PluginError(problem, candidate.name, candidate.location))
        elif (ours.sandbox or theirs.sandbox) and not (candidate.sandboxed or candidate.error):
            self._warn_unsandboxed(candidate.name, source)
        return candidate, config

    def is_workspaces(self, source: Source, name: str) -> bool:
        """Whether the plugin `name` is there only because of the workspace: its code, or one that it turned back on."""
        revived = source.discovered and self.user.of([name, *self._names(source)]).enabled is False
        return revived or source.origin == "workspace"

    def warn_of_strays(self, names: Iterable[str], sources: Iterable[Source]) -> None:
        """Point out tables that are a slip away from a plugin's name."""
        for settings in (self.user, self.workspace):
            if not settings.tables:
                continue
            known = sorted({*names, *bundled(), *(name for source in sources for name in self._names(source))})
            for name in settings.tables:
                if (match := closest(name, known, cutoff=0.8)) and fold(match) != fold(name):
                    problem = (
                        f'{settings.path} has a table for it, but there is no such plugin. Did you mean "{match}"?'
                    )
                    self.warnings.append(warn("unknown_setting_target", name, problem))

    def _names(self, source: Source) -> list[str]:
        if not (self.user.tables or self.workspace.tables or self.grants):
            return [source.path.stem]  # Nothing could match, so the file need not be parsed.
        return [FILE_HOOKS] if source.is_script else [*likely_names(source.path, source.attribute), *source.aliases]

    def _is_users(self, source: Source, names: Sequence[str]) -> bool:
        if source.origin == "bundled" and source.discovered:
            return (table := self.user.find(names)) is not None and table.enabled is not False
        return source.origin != "workspace"

    def _might_be_users_guard(self, source: Source, names: Sequence[str]) -> bool:
        return self._is_users(source, names) and might_guard(source.path, source.attribute)

    def _warn_unsandboxed(self, name: str, source: Source | None) -> None:
        if source is None or source.is_script:
            problem = "sandbox = true does not apply to file hooks, or to objects that the host passes in."
        elif not self.workspace.of(self._names(source)).sandbox:
            problem = f"its name was known only after the import. Call the table [{source.path.stem}]."
        else:
            return  # It was refused, with a warning of its own.
        self.warnings.append(warn("sandbox_not_applied", name, f"It runs outside the sandbox: {problem}"))

    def _refuse(self, name: str, what: str) -> None:
        problem = f"{self.workspace.path} cannot {what}. If you want that, set it in your own plugins.toml."
        self.warnings.append(warn("workspace_setting_refused", name, problem))
