"""The options that commands share, and the session that they describe."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click
from click.core import ParameterSource

from ..agent.safety import SafetyLimits
from ..host.automation import Automation
from ..host.config import CommandLineConfig, GateConfig, SessionConfig
from ..loading.paths import bundled, named_sources
from ..loading.settings import FILE_HOOKS
from ..plugins import workspace_tools
from ..registry.context import ClientInfo, PluginContext
from ..registry.source import Source
from ..testing import AsyncHarness
from .interrupts import run_interruptibly
from .trust import ask_for_trust, cwd_option

T = TypeVar("T")


CLIENT = ClientInfo("cline-hooks")
# The workspace tools cap their own output at 48,000 characters; a lower limit would cut what the model asked to read.
_LIMITS = SafetyLimits(max_result_string_chars=50_000)


@attrs.frozen(kw_only=True)
class Shared:
    """The shared options, as given."""

    cwd: Path
    plugins: tuple[str, ...] = ()
    discover: bool = False
    trust: bool = False
    strict: bool = False
    sandbox: bool = False
    grants: tuple[str, ...] = ()
    observe: tuple[str, ...] = ()
    relax_file_hooks: bool = False
    workspace_tools: bool = True
    loop: str = "trio"

    def config(self, *extensions: Any, **settings: Any) -> SessionConfig:
        """The session that these options ask for."""
        return CommandLineConfig(
            extensions=[*self._defaults(), *extensions], limits=_LIMITS, **self._settings(), **settings
        )

    def gate_config(self, *, dry_run: bool = True, **settings: Any) -> GateConfig:
        """The same plugins, with no model."""
        return GateConfig(extensions=self._defaults(), dry_run=dry_run, **self._settings(), **settings)

    def harness(self, **settings: Any) -> AsyncHarness:
        """The same plugins in a dry session, which has no model and executes no tool."""
        return AsyncHarness(*self._defaults(), context=dry_context(), dry_run=True, **self._settings(), **settings)

    @property
    def plugin_config(self) -> dict[str, Any]:
        """What the options say about particular plugins."""
        return {FILE_HOOKS: {"on_error": "ignore"}} if self.relax_file_hooks else {}

    @property
    def absolute_plugins(self) -> tuple[str | Path, ...]:
        """A path is what the shell completed, so it starts from the shell's directory rather than from --cwd."""
        return tuple(name if name in bundled() else Path(name).expanduser().absolute() for name in self.plugins)

    def _defaults(self) -> list[Source]:
        """The file and shell tools, which must load unless the settings turn them off."""
        wanted = self.workspace_tools and workspace_tools.name not in self.plugins
        sources = named_sources(workspace_tools.name, None) if wanted else []
        return [attrs.evolve(source, given=workspace_tools, discovered=True) for source in sources]

    def _settings(self) -> dict[str, Any]:
        grants: dict[str, list[str]] = {}
        for plugin, _, variable in (grant.rpartition(":") for grant in self.grants):
            grants.setdefault(plugin or "*", []).append(variable)
        return {
            "cwd": self.cwd,
            "plugin_paths": self.absolute_plugins,
            "discover": self.discover,
            "trust_workspace": self.trust,
            "strict": self.strict,
            "sandbox": self.sandbox,
            "sandbox_grants": grants,
            "plugin_config": self.plugin_config,
            "observe": self.observe,
        }

    def run(self, main: Callable[..., Awaitable[T]], *args: object) -> T:
        """Offer to trust what is new, then run `main` on the chosen event loop."""
        if self.discover and not self.trust:
            ask_for_trust(self.cwd)
        return run_interruptibly(main, *args, loop=self.loop)


loop_option = click.option("--loop", type=click.Choice(["trio", "asyncio"]), default="trio", help="The event loop.")

_OPTIONS = [
    click.option(
        "--plugin",
        "plugins",
        multiple=True,
        metavar="PATH_OR_NAME",
        help="A plugin file, a folder or a bundled plugin, which must load. Repeats.",
    ),
    cwd_option,
    click.option("--discover/--no-discover", default=True, help="Load the user's and the workspace's plugins."),
    click.option("--trust", is_flag=True, help="Run the workspace's plugins this once, trusted or not."),
    click.option("--strict", is_flag=True, help="Refuse to go on if a discovered plugin fails."),
    click.option("--sandbox", is_flag=True, help="Run each plugin file in a worker process of its own."),
    click.option(
        "--grant",
        "grants",
        multiple=True,
        metavar="[PLUGIN:]VARIABLE",
        help="Let a sandboxed plugin, or all of them, read an environment variable. Repeats.",
    ),
    click.option("--observe", multiple=True, metavar="NAME", help="Try a plugin without obeying it. Repeats."),
    click.option("--relax-file-hooks", is_flag=True, help="Go on when a file hook fails, as Cline does."),
    loop_option,
]
_tools_option = click.option(
    "--workspace-tools/--no-workspace-tools", default=True, help="Offer the file and shell tools."
)


file_hooks_option = click.option("--file-hooks", is_flag=True, help="Also run the file hooks, many times over.")


def shared_options(command: Callable[..., T], *, offers_tools: bool = True) -> Callable[..., T]:
    """Add the shared options to a command, which gets them as its first argument."""

    @functools.wraps(command)
    def collect(**given: Any) -> T:
        given.setdefault("workspace_tools", False)
        shared = Shared(**{field.name: given.pop(field.name) for field in attrs.fields(Shared)})
        return command(shared, **given)

    for option in reversed([*_OPTIONS, _tools_option] if offers_tools else _OPTIONS):
        option(collect)
    return collect


def dry_context() -> PluginContext:
    """What plugins see in a dry session. Automation is on, with nobody subscribed."""
    return PluginContext(client=CLIENT, automation=Automation())


def command_line(*, without: Collection[str] = (), **changes: object) -> list[str]:
    """The words after `cline-hooks` that would run the current command again, with some options changed."""
    ctx = click.get_current_context()
    words = ctx.command_path.split()[-1:]
    for option in ctx.command.params:
        name = option.name or ""
        if name in changes or (name not in without and ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE):
            value = changes.get(name, ctx.params[name])
            if isinstance(value, bool):
                words += option.opts[-1:] if value else option.secondary_opts
            else:
                words += [f"{option.opts[0]}={each}" for each in (value if isinstance(value, tuple) else [value])]
    return words
