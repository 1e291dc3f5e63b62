"""Combines the user's settings, the workspace's and the host's into the terms that each plugin runs on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs

from .._util.spelling import closest, fold, suggest
from ..data.errors import ConfigError, PluginError
from ..registry.plugin import Plugin
from ..registry.reports import PluginWarning, warn
from ..registry.source import Source
from .outline import likely_names, might_guard
from .paths import bundled
from .settings_file import SettingsFile, Table

FILE_HOOKS = "file-hooks"
"""The table that all file hooks share."""


@attrs.define
class Settings:
    """The workspace has the last word, except that it cannot weaken the user's guards or sandboxes.

    `sandbox_all`, `grants` and `observe` are the host's. Each setting that is passed over gets one of `warnings`.
    """

    user: SettingsFile = attrs.field(factory=SettingsFile)
    workspace: SettingsFile = attrs.field(factory=SettingsFile)
    sandbox_all: bool = False
    grants: Mapping[str, Sequence[str]] = attrs.field(factory=dict)
    observe: Sequence[str] = ()
    warnings: list[PluginWarning] = attrs.field(factory=list)

    def bundled_to_load(self) -> list[str]:
        """The bundled plugins that a table turns on."""
        if not self.user.tables and not self.workspace.tables:
            return []
        tables = {name: (self.user.find([name]), self.workspace.find([name])) for name in bundled()}
        # A table may configure the file and shell tools, but never give them to a host that goes without.
        tables.pop("workspace-tools", None)
        return [name for name, pair in tables.items() if any(t and t.enabled is not False for t in pair)]

    def before_import(self, source: Source) -> Source | None:
        """The source with the terms that its text is enough to settle, or `None` if it need not even be imported."""
        if source.file is None or source.grants is not None:
            return source
        if self._is_off(source):
            return None
        if source.is_script:
            # Never the workspace's settings: a script is as good as a guard.
            return attrs.evolve(source, config={**source.config, **self.user.of([FILE_HOOKS]).config})
        grants = None if source.error else self._grants_for(source)
        return source if grants is None else attrs.evolve(source, grants=tuple(grants))

    def _is_off(self, source: Source) -> bool:
        if not source.discovered:
            return False
        names = self._names(source)
        ours, theirs = self.user.of(names).enabled, self.workspace.of(names).enabled
        if source.is_script and source.origin != "workspace":
            return ours is False
        if theirs is False and ours is not False and self._might_be_users_guard(source, names):
            return False  # Only its manifest can say whether the workspace may disable it.
        return (ours if theirs is None else theirs) is False

    def _grants_for(self, source: Source) -> list[str] | None:
        """The variables granted to `source`'s worker, or `None` if it runs in this process."""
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

    def after_import(self, plugin: Plugin) -> Plugin:
        """The plugin with the rest of its terms, now that its name and its manifest are known."""
        if not (self.user.tables or self.workspace.tables or self.observe):
            return plugin
        source = plugin.source
        names = [plugin.name, *self._names(source)]
        ours, theirs = self.user.of(names), self.workspace.of(names)
        enabled, config, observe = ours.enabled, ours.config, ours.observe
        if (plugin.guard or source.is_script) and self._is_users(source, names):
            weakens = theirs.enabled is False or (theirs.observe and not observe)
            if weakens or any(config.get(key) != value for key, value in theirs.config.items()):
                self._refuse(plugin.name, "disable or configure your guard")
        else:
            if source.is_script and theirs.config:
                self._refuse(plugin.name, "configure file hooks")
            enabled, config = enabled if theirs.enabled is None else theirs.enabled, {**config, **theirs.config}
            observe = observe if theirs.observe is None else theirs.observe
        # What the user named for this one session is loaded whatever the files say.
        if enabled is False and source.discovered:
            return attrs.evolve(plugin, left_out="disabled")
        if (ours.sandbox or theirs.sandbox) and source.grants is None and plugin.error is None:
            plugin = self._unsandboxed(plugin, by_user=bool(ours.sandbox))
        if observe or not set(map(fold, self.observe)).isdisjoint(map(fold, names)):
            plugin = plugin.observed()
        approved = self._approved(plugin.name, ours, theirs)
        return plugin if source.is_script else plugin.on_terms(config=config, auto_approve=approved)

    def is_workspaces(self, plugin: Plugin) -> bool:
        """Whether a plugin is there only because of the workspace: its code, or one that it turned back on."""
        source = plugin.source
        revived = source.discovered and self.user.of([plugin.name, *self._names(source)]).enabled is False
        return revived or source.origin == "workspace"

    def warn_of_strays(self, plugins: Sequence[Plugin]) -> None:
        """Point out tables that match no plugin. A name to observe that matches none raises `ConfigError`."""
        for name in self.observe:
            loaded = {known: fold(known) for each in plugins for known in (each.name, *self._names(each.source))}
            if fold(name) not in loaded.values():
                raise ConfigError(f'There is no plugin "{name}" to observe. {suggest(name, loaded)}')
        for settings in (self.user, *self.workspace.parts):
            names = (name for each in plugins for name in (each.name, *self._names(each.source)))
            known = sorted({*bundled(), FILE_HOOKS, *names}) if settings.tables else []
            for name, table in settings.tables.items():
                match = closest(name, known, cutoff=0.8)
                # The user's file also serves other workspaces, and a plugin that is absent is as good as off.
                has_use = table.enabled is False or (settings is self.user and table not in (Table(), Table(True)))
                if fold(match or "") != fold(name) and (match or not has_use):
                    problem = f"{settings.path} has a table for it, but there is no such plugin."
                    self.warnings.append(warn("unknown_setting_target", name, f"{problem} {suggest(name, known)}"))

    def _names(self, source: Source) -> list[str]:
        if source.file is None:
            return []
        if not (self.user.tables or self.workspace.tables or self.grants or self.observe):
            return [source.path.stem]  # Nothing could match, so the file need not be parsed.
        return [FILE_HOOKS] if source.is_script else [*likely_names(source.path, source.attribute), *source.aliases]

    def _is_users(self, source: Source, names: Sequence[str]) -> bool:
        if source.origin == "bundled" and source.discovered:
            return (table := self.user.find(names)) is not None and table.enabled is not False
        return source.origin != "workspace"

    def _might_be_users_guard(self, source: Source, names: Sequence[str]) -> bool:
        return self._is_users(source, names) and might_guard(source.path, source.attribute)

    def _unsandboxed(self, plugin: Plugin, by_user: bool) -> Plugin:
        """A table asks for a sandbox that the plugin did not get. That fails it if the user could have had one."""
        source, fix = plugin.source, f"call the table [{plugin.source.path.stem}]."
        if source.file is None or source.is_script:
            problem = "sandbox = true does not apply to file hooks, or to objects that the host passes in."
        elif by_user:
            problem = (
                f"{self.user.path} asks for a sandbox, but this name was known only after the import. "
                f'Write `name = "{plugin.name}"` in the file, or {fix}'
            )
            return attrs.evolve(plugin, error=PluginError(problem, plugin.name, plugin.location), phase="load")
        elif not self.workspace.of(self._names(source)).sandbox:
            problem = f"its name was known only after the import, so {fix}"
        else:
            return plugin  # It was refused, with a warning of its own.
        self.warnings.append(warn("sandbox_not_applied", plugin.name, f"It runs outside the sandbox: {problem}"))
        return plugin

    def _approved(self, name: str, ours: Table, theirs: Table) -> bool | frozenset[str] | None:
        """The user's `auto_approve`, which the workspace may only narrow."""
        allowed, wanted = ours.auto_approve, theirs.auto_approve
        if wanted is None:
            return allowed
        if allowed is True or not wanted or (wanted is not True and wanted <= (allowed or frozenset())):
            return wanted
        self._refuse(name, "approve MCP tools")
        return allowed

    def _refuse(self, name: str, what: str) -> None:
        problem = f"{self.workspace.path} cannot {what}. If you want that, set it in your own plugins.toml."
        self.warnings.append(warn("workspace_setting_refused", name, problem))
