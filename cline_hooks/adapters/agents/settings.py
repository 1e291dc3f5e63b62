"""Our hooks in an agent's settings file, among the user's own."""

from __future__ import annotations

import contextlib
import json
import math
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...data.errors import ConfigError, WireError
from ...data.files import parse_json, read_text, write_text
from ...loading.paths import real_path
from .client import SPARE_SECONDS, UNREFUSABLE, seconds_for
from .known import AGENTS

_MODULE = "cline_hooks.external.hook"
# Most failures, such as a Python that is no longer there, would otherwise let the call run.
_OR_REFUSE = "|| { echo 'cline-hooks did not let this through.' >&2; exit 2; }"
_OR_WARN = "|| exit 1"
_END_SECONDS = 3  # Codex allows no more. The server needs nobody to wait for it.


def hooks_for(name: str, options: Sequence[str], timeout: float) -> dict[str, dict[str, Any]]:
    """For each of the agent's events, the hook that runs the client. With `-P`, it imports no file of the project."""
    agent, command = AGENTS[name], shlex.join([sys.executable, "-P", "-m", _MODULE, name, *options])
    return {
        event: agent.entry(
            f"{command} {_OR_WARN if event in UNREFUSABLE else _OR_REFUSE}",
            _END_SECONDS if event == "SessionEnd" else math.ceil(seconds_for(event, timeout)) + 2 * SPARE_SECONDS,
            strict=event not in UNREFUSABLE,
        )
        for event in agent.events
    }


def read_settings(path: Path) -> dict[str, Any]:
    """An agent's settings. Raises `WireError` for a file that could not be written back as it is meant."""
    text = read_text(path) if path.exists() else ""
    settings = parse_json(text, str(path)) if text.strip() else {}
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise WireError(f'{path} must hold an object, in which "hooks" is an object too. Fix it, and try again.')
    return settings


def switches_off(name: str, project: Path) -> Iterator[tuple[str, Path]]:
    """Each setting that keeps the hooks from running in `project`, and its file."""
    agent = AGENTS[name]
    files = [agent.user_settings(), *(project / file for file in (agent.settings_file, agent.local_file) if file)]
    for file in dict.fromkeys(files):
        with contextlib.suppress(ConfigError):  # These are not ours to complain of.
            if setting := agent.turned_off(read_settings(file)):
                yield setting, file


def put_hooks(path: Path, ours: Mapping[str, dict[str, Any]]) -> bool:
    """Make these the only hooks of ours in the file, and keep all else. Returns whether the file has changed."""
    settings = read_settings(path)
    before = settings.get("hooks", {})
    after = dict(before)
    for event in [*before, *(event for event in ours if event not in before)]:
        groups = before.get(event, [])
        if not isinstance(groups, list):
            if event in ours:
                raise WireError(f'{path}: "{event}" under "hooks" must be a list. Fix it, and try again.')
            continue
        after[event] = _replaced(groups, ours.get(event))
        if groups and not after[event]:
            del after[event]
    if after == before:
        return False
    changed = {key: value for key, value in (settings | {"hooks": after}).items() if key != "hooks" or after}
    try:
        text = json.dumps(changed, indent=2, ensure_ascii=False, allow_nan=False)
    except ValueError:
        raise WireError(f"{path} holds a number that is too large to write back. Fix it, and try again.") from None
    write_text(real_path(path), text.encode(errors="backslashreplace").decode() + "\n")  # Half a pair stays an escape.
    return True


def _replaced(groups: list[Any], hook: dict[str, Any] | None) -> list[Any]:
    """Ours keeps its place, since Codex knows a trusted hook by that."""
    kept, waiting = [], [{"hooks": [hook]}] if hook else []
    for group in groups:
        match group:
            case {"hooks": list(hooks)} if any(map(_is_ours, hooks)):
                others = [each for each in hooks if not _is_ours(each)]
                kept += [group | {"hooks": others}] if others else []
                kept, waiting = kept + waiting, []
            case _:
                kept.append(group)
    return kept + waiting


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and f" -m {_MODULE} " in str(hook.get("command"))
