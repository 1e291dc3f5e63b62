"""`cline-hooks hook`: your plugins inside a coding agent."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from .._util.log import log
from ..adapters.agents import server
from ..adapters.agents.client import DEFAULT_TIMEOUT, relay
from ..adapters.agents.keeper import Keeper
from ..adapters.agents.known import AGENTS
from ..adapters.agents.settings import hooks_for, put_hooks, switches_off
from ..data.errors import ConfigError
from ..data.events import Event
from ..gate.limits import HostLimits, explain
from ..host.site import open_site
from ..registry.context import PluginContext
from .decisions import describe_decision
from .options import Shared, command_line, shared_options
from .terminal import say
from .trust import cwd_option

_agent_argument = click.argument("agent", type=click.Choice(list(AGENTS)))
_user_option = click.option("--user", is_flag=True, help="Use your own settings, which hold in every project.")


def _hook_options(command: Callable[..., None]) -> Callable[..., None]:
    accept = "Run this plugin although the agent lacks a feature that it uses. Repeats."
    timeout = "Seconds that the plugins have for a prompt or a call, before it is refused."
    command = shared_options(command, offers_tools=False)
    click.option("--accept", multiple=True, metavar="NAME", help=accept)(command)
    click.option("--timeout", type=click.FloatRange(0.1, 86400), default=DEFAULT_TIMEOUT, help=timeout)(command)
    return command


@click.group()
def hook() -> None:
    """Run your plugins inside Claude Code, Codex or Gemini CLI."""


def _add_relay(name: str) -> None:
    @hook.command(name, help=f"Answer the event of {AGENTS[name].limits.host} that is on standard input.")
    @_hook_options
    def answer(shared: Shared, **options: Any) -> None:
        sys.exit(relay(name, command_line()[1:]))


for _name in AGENTS:
    _add_relay(_name)


@hook.command(hidden=True)
@_agent_argument
@_hook_options
def serve(shared: Shared, agent: str, accept: Sequence[str], timeout: float) -> None:
    """Be a session's warm process, on the socket that is standard input."""
    config = shared.gate_config(dry_run=False, on_event=_tell_of_observed)
    shared.run(server.serve, server.inherited_listener(), AGENTS[agent], config, accept, timeout)


def _tell_of_observed(event: Event) -> None:
    if event.decision is not None and not event.decision.enforced:
        log.warning("%s", describe_decision(event.decision)[0])


@hook.command()
@_agent_argument
@_user_option
@_hook_options
def install(shared: Shared, agent: str, user: bool, accept: Sequence[str], timeout: float) -> None:
    """Add the hooks to the agent's settings, in place of any that an earlier install added."""
    if shared.trust:
        raise ConfigError("--trust is for one run, and a hook stays. Read the plugins, then run `cline-hooks trust`.")
    host, path = AGENTS[agent], _settings_path(agent, shared.cwd, user)
    names = shared.run(_try_loading, shared, host.limits, accept)
    options = command_line(without=["agent", "user", "cwd"], plugins=shared.absolute_plugins)[1:]
    changed = put_hooks(path, hooks_for(agent, options, timeout))
    say(f"{'Installed' if changed else 'Already installed'} in {path}", "bold")
    say(f"Plugins: {', '.join(names) or 'none yet. Name one with --plugin, or put it in .cline/plugins'}.")
    limits = host.limits
    asks = "" if "approval" in limits.lacks else " ask for your approval,"
    enforced = [
        f"Plugins can refuse a prompt, refuse or rewrite a tool call,{asks} and change a tool's output.",
        "They can add rules and context, and keep the model working.",
        "If a plugin is broken or too slow, or its process dies, the call is refused.",
    ]
    _section(f"Enforced in {limits.host}", enforced)
    _section("Not enforced, or only in part", [*explain({**limits.partly, **limits.lacks}), *limits.notes])
    off = [
        f"Remove {setting} from {file}: it turns these hooks off." for setting, file in switches_off(agent, shared.cwd)
    ]
    private = [] if user else [f"Do not commit these hooks in {host.settings_file}: they hold this machine's paths."]
    _section("Still to do", [*off, *host.steps, *private])


@hook.command()
@_agent_argument
@_user_option
@cwd_option
def uninstall(agent: str, user: bool, cwd: Path) -> None:
    """Take the hooks out of the agent's settings, and leave all else."""
    path = _settings_path(agent, cwd, user)
    say(f"Removed from {path}" if put_hooks(path, {}) else f"There is nothing to remove in {path}")


def _settings_path(agent: str, project: Path, user: bool) -> Path:
    return AGENTS[agent].user_settings() if user else project / AGENTS[agent].settings_file


async def _try_loading(shared: Shared, limits: HostLimits, accept: Sequence[str]) -> list[str]:
    """Fail now, rather than at every call."""
    async with open_site(PluginContext()) as site:
        site.cleanup.push_async_callback(
            (keeper := Keeper(site, shared.gate_config(dry_run=False), limits, accept)).aclose
        )
        gate = await keeper.gate("install", may_lose_guards=True)
        return [f"{plugin.name} (observed, not obeyed)" if plugin.observed else plugin.name for plugin in gate.plugins]


def _section(heading: str, items: Iterable[str]) -> None:
    say(f"\n{heading}:", "bold")
    for item in items:
        say(textwrap.fill(item, 100, initial_indent="- ", subsequent_indent="  ", break_long_words=False))
