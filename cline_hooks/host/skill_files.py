"""Finding and reading `SKILL.md` files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from .._util.callables import file_of
from ..data.errors import ConfigError
from ..loading.paths import cline_dir, entries, real_path, workspaces
from ..registry.reports import PluginInfo, PluginWarning, warn

FILE_NAME = "SKILL.md"
MAX_BYTES = 1024 * 1024
"""The largest skill. The model gets a skill whole, so a larger one is refused before it is read."""

_WORKSPACE_FOLDERS = (".clinerules", ".cline", ".claude", ".agents")
_KEYS = ("name", "description", "disabled", "enabled", "disable-model-invocation")
_NAME = re.compile(r"\w[\w.:-]{0,63}")
_PROJECT_LEVELS = 3


@attrs.frozen
class Root:
    """A folder of skills. Warnings name its `owner`; its files must resolve to somewhere in `workspace`, if set."""

    folder: Path
    owner: str = "skills"
    workspace: Path | None = None


@attrs.frozen
class Skill:
    """What is known of a skill until it is used. `folder` has its links resolved."""

    name: str
    description: str
    enabled: bool
    path: Path
    root: Root
    folder: Path
    user_only: bool


def find_skills(
    plugins: Sequence[PluginInfo], workspace: Path | None, *, discover: bool
) -> tuple[list[Skill], list[PluginWarning]]:
    """The enabled skills by name, and what was wrong with others. Of two with one name, the later root's wins."""
    roots = _discovered_roots(workspace) if discover else []
    skills: dict[str, Skill] = {}
    warnings = []
    for plugin in plugins:
        if "skills" not in plugin.manifest.capabilities:
            continue
        folders = _plugin_folders(plugin)
        if folder := next(filter(_may_hold_skills, folders), None):
            roots.append(Root(folder, plugin.name, workspaces(workspace)[0] if plugin.origin == "workspace" else None))
        else:
            fix = f"Add {folders[0] / '<name>' / FILE_NAME}" if folders else "Make it a module or a class in a file"
            problem = f'it declares "skills" but has none. {fix}, or drop the capability.'
            warnings.append(warn("no_skills", plugin.name, problem, plugin.path))
    for root in roots:
        for found in _read_root(root):
            if isinstance(found, Skill):
                skills[found.name] = found
            else:
                warnings.append(found)
    return [skill for _, skill in sorted(skills.items()) if skill.enabled], warnings


def read_skill(path: Path, root: Root) -> tuple[Skill, str]:
    """A skill and its instructions, as they are now. Raises `ConfigError` if the file is refused or wrong."""
    from ..data.front_matter import read_document  # YAML is slow to import, and most searches find no skill.

    folder = real_path(path.parent)
    # The folder counts too, since tools may read it: a link could lead out, and the file's own link back in.
    if root.workspace and not all(each.is_relative_to(real_path(root.workspace)) for each in (folder, real_path(path))):
        raise ConfigError(f"{path} leads outside the workspace. Copy the skill in, or to {cline_dir() / 'skills'}.")
    if path.name != FILE_NAME:
        raise ConfigError(f"{path} has the wrong name. Rename it to {FILE_NAME}.")
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} must be a file of at most 1 MiB. Restore it, or shorten it.")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    document = read_document(path)
    document.refuse_near_misses(_KEYS)
    name = "-".join((document.get("name", "").strip() or path.parent.name).lower().split())
    if not _NAME.fullmatch(name):
        raise document.error("name", f'{name!r} cannot name a skill. Set "name" to 1-64 letters, digits or "_.:-".')
    description = " ".join(document.get("description", "").split())
    enabled = document.get("enabled", True) and not document.get("disabled", False)
    if enabled and not document.body:
        raise ConfigError(f"{path} has no instructions. Write them below the front matter.")
    user_only = document.get("disable-model-invocation", False)
    return Skill(name, description, enabled, path, root, folder, user_only), document.body


def _discovered_roots(workspace: Path | None) -> list[Root]:
    user = [Root(cline_dir() / "skills"), Root(Path.home() / ".agents" / "skills")]
    if workspace is None:
        return user
    # In a workspace that is the user's home, the user's folders are still the user's.
    users_own = {real_path(root.folder) for root in user}
    owners = workspaces(workspace)
    folders = (owner / name / "skills" for owner in owners for name in _WORKSPACE_FOLDERS)
    return [Root(folder, workspace=owners[0]) for folder in folders if real_path(folder) not in users_own] + user


def _plugin_folders(plugin: PluginInfo) -> list[Path]:
    """Where a plugin's skills may be, the likeliest first."""
    if (file := plugin.path or file_of(plugin.plugin)) is None:
        return []
    path = Path(file)
    home = path if path.is_dir() else path.parent
    projects = [up for up in (home, *home.parents[:_PROJECT_LEVELS]) if os.path.lexists(up / "pyproject.toml")]
    return [folder / "skills" for folder in (home, *projects[:1])]


def _may_hold_skills(folder: Path) -> bool:
    try:
        return any(_files_in(place) for place in _places(folder))
    except ConfigError:
        return True  # Reading it will say what is wrong.


def _places(folder: Path) -> list[Path]:
    return [folder, *(path for path in entries(folder, frozenset()) if not path.name.startswith("."))]


def _files_in(place: Path) -> list[Path]:
    # Any case, so that a `skill.md` is reported, and alike on every file system.
    return [path for path in entries(place, frozenset()) if path.name.lower() == FILE_NAME.lower()]


def _read_root(root: Root) -> Iterator[Skill | PluginWarning]:
    def left_out(problem: object, path: Path) -> PluginWarning:
        return warn("invalid_skill", root.owner, f"a skill was left out. {problem}", path)

    try:
        places = _places(root.folder)
    except ConfigError as error:
        yield left_out(error, root.folder)
        return
    seen: dict[str, Path] = {}
    for place in places:
        try:
            for path in _files_in(place):
                skill, _ = read_skill(path, root)
                if (first := seen.setdefault(skill.name, path)) != path:
                    yield left_out(f'{first} and {path} are both named "{skill.name}". Rename the first.', first)
                yield skill
        except ConfigError as error:
            yield left_out(error, place / FILE_NAME)
