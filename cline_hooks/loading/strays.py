"""Files, folders and links that nearly count as plugins, scripts or settings, and so would be inert in silence."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._util.spelling import closest
from ..data.files import spellings, text_if_any
from ..registry.plugin import Plugin
from ..registry.reports import PluginWarning, warn
from .contracts import PROJECT_FILE
from .paths import cline_dir, entries, is_passed_over, real_path, user_plugin_folders
from .scripts import EVENTS, SUFFIXES, event_of, hook_folders
from .settings_file import SETTINGS_FILE

_Stray = tuple[Path, str]

_MOST_BYTES = 1 << 20
_OTHER_EVENTS = {"BeforeTool", "AfterTool", "Stop", "SessionStart", "SessionEnd", "PermissionRequest"}
_DEFINES_PLUGIN = re.compile(r"^(?:name, )?(?:manifest|plugin)\b[\w ,:]*=", re.MULTILINE)
_DEFINES_TEST = re.compile(r"^\s*(?:async )?def test", re.MULTILINE)
# A copy, a note or a log, or a file that its owner has switched off by its name.
_SET_ASIDE = re.compile(
    r"^[._#]|~$|\.(bak|old|orig|swp|off|disabled?|sample|example|template|md|rst|log|jsonl?|pyi|pyc)(\.|$)",
    re.IGNORECASE,
)


def passed_over(owners: Iterable[Path | None], named: Iterable[Path], plugins: Sequence[Plugin]) -> list[PluginWarning]:
    """Warn of the strays of each workspace, `None` being the user, and of those in each `named` folder of plugins."""
    found = [stray for owner in owners for stray in _around(owner)]
    found += [stray for folder in named if not (folder / "__init__.py").exists() for stray in _among_plugins(folder)]
    loaded = {real_path(plugin.source.path) for plugin in plugins} if found else set()
    return [
        warn("passed_over", path.name, f"{path} has no effect: {why}", path)
        for path, why in dict(found).items()
        if real_path(path) not in loaded
    ]


def _around(owner: Path | None) -> Iterator[_Stray]:
    home = owner / ".cline" if owner else cline_dir()
    plugins, hooks = home / "plugins", hook_folders(owner)
    yield from _dangling([home, plugins, *hooks])
    if owner and real_path(home) == cline_dir():
        return
    for path in entries(home, frozenset()):
        meant = closest(path.name, ["plugins", "hooks"], cutoff=0.8)
        if path.is_dir() and meant and not _is_same(path, home / meant) and entries(path, frozenset()):
            if not re.search(r"[-_. ~\d]", path.name):  # As in hooks.old or plugins2, which are set aside.
                yield path, f'only a folder called "{meant}" is read. Rename it.'
        elif path.name == "hooks.json":
            yield path, f"a hook is a script in {home / 'hooks'} that is named after its event."
        elif _is_near_settings(path) and path not in spellings(home / SETTINGS_FILE):
            yield path, f"settings are read only from {SETTINGS_FILE}, in TOML. Rename it."
        else:
            yield from _misplaced(path, plugins, hooks[-1:])
    for folder in (plugins, *hooks):
        yield from (
            (path, f"settings are read only from {home}. Move it.") for path in spellings(folder / SETTINGS_FILE)
        )
    for folder in [plugins] if owner else user_plugin_folders():
        yield from _among_plugins(folder)
    for path in (path for folder in hooks for path in entries(folder, frozenset())):
        yield from _among_scripts(path, plugins)
    for path in entries(owner / ".clinerules" / "plugins", frozenset()) if owner else ():
        yield from _misplaced(path, plugins, [])
    for path in entries(plugins, frozenset()):
        yield from _misplaced(path, None, hooks[-1:])


def _among_plugins(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[_Stray]:
    for path in entries(folder, above) if not (folder / PROJECT_FILE).exists() else ():
        if _SET_ASIDE.search(path.name) or path.name == "node_modules":
            continue
        if path.suffix.lower() != ".py":
            yield from _dangling([path])  # A broken link to a module fails to load, which says more.
        if path.is_dir() and not is_passed_over(path):
            if not (path / "__init__.py").exists():
                yield from _among_plugins(path, above | {folder.resolve()})
        elif is_passed_over(path) and _holds_plugin(path / "__init__.py" if path.is_dir() else path):
            yield path, "it defines a plugin, but its name marks it as a test. Rename it."
        elif re.fullmatch(r"[^.]*(\.py.+)?", path.name, re.IGNORECASE) and _holds_plugin(path):
            yield path, 'it defines a plugin, but its name does not end in ".py". Rename it.'


def _among_scripts(path: Path, plugins: Path) -> Iterator[_Stray]:
    if event_of(path) or _SET_ASIDE.search(path.name):
        if path.is_dir() and event_of(path):
            yield path, "it is a folder, and a hook is one file. Put the script in its place."
        return
    yield from _dangling([path])
    if misplaced := list(_misplaced(path, plugins, [])):
        yield from misplaced
        return
    others = [each for each in entries(path.parent, frozenset()) if each != path]
    if re.search(r"(^|[._-])(tests?|spec)[._-]", path.name) or any(path.stem in _text(each) for each in others):
        return  # It is a test, or a helper.
    start = re.split(r"[.]|(?<=[a-z]Use)[-_]", path.name)[0]
    event, is_code = closest(start, EVENTS, cutoff=0.85), path.suffix.lower() in SUFFIXES
    if event and is_code and not path.is_dir():
        yield path, f'it is not named after an event, so it will never run. Did you mean "{event}{path.suffix}"?'
    elif event and (path.suffix.lower() != ".txt" or len(path.suffixes) > 1):
        yield path, f'it will never run. Make it one file called "{event}", with a #! line.'
    elif is_code and path.suffix and (start in _OTHER_EVENTS or not any(closest(each.stem, EVENTS) for each in others)):
        yield path, f"it is not named after an event, so it will never run. Choose from: {', '.join(EVENTS)}."


def _misplaced(path: Path, plugins: Path | None, hooks: Sequence[Path]) -> Iterator[_Stray]:
    if _SET_ASIDE.search(path.name) or not path.is_file():
        return
    if hooks and event_of(path):
        yield path, f"scripts are read from {hooks[0]}. Move it there."
    elif plugins and path.suffix.lower() == ".py" and _holds_plugin(path):
        yield path, f"plugins are read from {plugins}. Move it there."


def _dangling(paths: Iterable[Path]) -> Iterator[_Stray]:
    for path in paths:
        if path.is_symlink() and not os.path.exists(path):  # noqa: PTH110 (Path may raise at a loop)
            yield path, f"it is a link to {path.readlink()}, which does not exist. Repair it, or remove it."


def _is_same(path: Path, other: Path) -> bool:
    """Some disks ignore letter case."""
    return other.exists() and path.samefile(other)


def _is_near_settings(path: Path) -> bool:
    is_settings = path.suffix.lower() in (".toml", ".tml", ".yaml", ".yml", ".ini", ".cfg")
    return is_settings and bool(closest(path.name.removesuffix(path.suffix).removesuffix(".toml"), ["plugins"], 0.8))


def _holds_plugin(path: Path) -> bool:
    return bool(_DEFINES_PLUGIN.search(text := _text(path))) and not _DEFINES_TEST.search(text)


def _text(path: Path) -> str:
    return text_if_any(path) if path.is_file() and path.stat().st_size <= _MOST_BYTES else ""
