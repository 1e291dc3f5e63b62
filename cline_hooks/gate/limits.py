"""What another host cannot enforce, and the plugins that this leaves short."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import attrs

from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..hooks.impls import Impl
from ..registry.reports import PluginInfo, PluginWarning, warn

FEATURES = (
    *("before_run", "before_run.prompt"),
    *("before_model", "before_model.messages", "before_model.tools"),
    *("before_model.system_prompt", "before_model.options"),
    *("after_model", "after_model.message", "after_model.feedback"),
    *("before_tool", "before_tool.input", "before_tool.result", "after_tool", "after_tool.result"),
    *("after_run", "on_event", "deltas", "stop", "approval", "hold_stream"),
    *("tools", "completes_run", "rules", "messageBuilders", "commands", "mcp", "skills", "providers"),
    "automationEvents",
)
_PROTECTIVE = {
    "before_run",
    "before_model",
    "after_model",
    "before_tool",
    "after_tool",
    "messageBuilders",
    "hold_stream",
}


def _known(limits: object, field: object, reasons: Mapping[str, str]) -> None:
    for feature in reasons.keys() - FEATURES:
        raise ConfigError(f'HostLimits has no feature "{feature}". {suggest(feature, FEATURES)}')


@attrs.frozen
class HostLimits:
    """An adapter's account of its host, which the gate holds plugins to.

    `lacks` and `partly` give a sentence for each feature that the host does not serve, or serves with a hole. A feature
    is a hook, an answer such as `before_run.prompt`, a capability, or one of `stop`, `approval`, `deltas`,
    `hold_stream` and `completes_run`. `notes` say what gets past every plugin. `tools` names the host's own tools, if
    they are known before its first request.
    """

    host: str
    lacks: Mapping[str, str] = attrs.field(factory=dict, validator=_known)
    partly: Mapping[str, str] = attrs.field(factory=dict, validator=_known)
    notes: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None

    def gaps(self, plugin: PluginInfo, impls: Mapping[str, Sequence[Impl]]) -> dict[str, str]:
        """The features that `plugin` is seen to use and the host does not fully serve, each with the reason."""
        reasons = {**self.partly, **self.lacks}
        gaps = {feature: reasons[feature] for feature in _features(plugin, impls) if feature in reasons}
        for rule in plugin.contributions.rules if self.tools is not None else ():
            if rule.when_tool_available not in (None, *(self.tools or ())):
                gaps[f'rule "{rule.id}"'] = (
                    f'It waits for the tool "{rule.when_tool_available}", which is not known here.'
                )
        return gaps


def check_plugins(
    limits: HostLimits, plugins: Sequence[PluginInfo], impls: Mapping[str, Sequence[Impl]], accept: Collection[str]
) -> list[PluginWarning]:
    """Name each plugin that the host leaves short. Raise if that weakens a guard which is not accepted."""
    warnings, refusals = [], []
    for plugin in (plugin for plugin in plugins if plugin.name not in accept):
        gaps = limits.gaps(plugin, impls)
        listing = "".join(f"\n  {line}" for line in explain(gaps))
        if plugin.manifest.guard and not plugin.observed and not _PROTECTIVE.isdisjoint(gaps):
            fix = f'To run it all the same, pass --accept {plugin.name} (accept=["{plugin.name}"]).'
            refusals.append(f'The guard "{plugin.name}" cannot fully protect you in {limits.host}:{listing}\n{fix}')
        elif gaps:
            warnings.append(warn("host_limit", plugin.name, f"it is limited in {limits.host}:{listing}", plugin.path))
    if refusals:
        raise ConfigError("\n".join(refusals))
    return warnings


def explain(reasons: Mapping[str, str]) -> list[str]:
    """One line for each reason, with the features that it holds for."""
    return [
        f"{', '.join(feature for feature in reasons if reasons[feature] == reason)}: {reason}"
        for reason in dict.fromkeys(reasons.values())
    ]


def _features(plugin: PluginInfo, impls: Mapping[str, Sequence[Impl]]) -> Iterator[str]:
    yield from (hook for hook, chain in impls.items() if any(impl.plugin == plugin.name for impl in chain))
    yield from plugin.manifest.capabilities
    if plugin.manifest.hold_stream:
        yield "hold_stream"
    if any(type.endswith("-delta") for type in plugin.manifest.events):
        yield "deltas"
    if any(tool.completes_run for tool in plugin.contributions.tools):
        yield "completes_run"
