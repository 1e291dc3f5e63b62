"""Brings a source's code into a folder, and reads what it says of itself."""

from __future__ import annotations

import importlib.metadata
import platform
import re
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import attrs
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from ..data.errors import ConfigError
from ..data.toml import is_strings, read_toml
from ..loading.contracts import PROJECT_FILE, read_contract
from ..loading.paths import real_path
from ..loading.store import Layout
from .packages import HOST, install_packages
from .programs import Progress, redact, run
from .sources import Repository

_LEFT_BEHIND = shutil.ignore_patterns(
    ".git", ".hg", ".cline", ".env", ".tox", ".nox", ".*_cache", "__pycache__", "node_modules"
)


@attrs.frozen
class Fetched:
    """`name` is safe in a path. `resolved` is the version or the commit."""

    name: str
    layout: Layout
    resolved: str | None = None
    dependencies: Sequence[str] = ()


def fetch(source: Path | Repository | Requirement, code: Path, progress: Progress) -> Fetched:
    """Make the folder `code` from `source`."""
    if isinstance(source, Repository):
        return _clone(source, code, progress)
    if isinstance(source, Requirement):
        _declared_name(source.name)
        return _unpack(str(source), code, progress)
    if source.is_dir():
        return _copy_folder(source, code)
    if source.suffix == ".whl":
        _check_wheel(source)
        return _unpack(str(source), code, progress)
    if source.suffix.lower() != ".py":
        raise ConfigError(f"{source} is not a Python plugin. Name a .py file, a folder or a wheel.")
    if source.name == "__init__.py":
        return _copy_folder(source.parent, code)
    code.mkdir()
    for file in (source, *source.parent.glob("_[!_]*.py")):
        shutil.copyfile(file, code / file.name)
    return Fetched(_name_from(source.stem), "module")


def _copy_folder(folder: Path, code: Path) -> Fetched:
    contract = read_contract(folder)
    if contract is None and not (folder / "__init__.py").is_file():
        raise ConfigError(
            f"{folder.name} declares no plugin. Give its {PROJECT_FILE} a [[tool.cline.plugins]] table with paths "
            "and capabilities, or install one .py file or a wheel."
        )
    name = _declared_name(contract.name) if contract and contract.name else _name_from(folder.name)
    dependencies = _dependencies(folder / PROJECT_FILE)

    def ignore(parent: str, names: list[str]) -> set[str]:
        paths = (Path(parent, name) for name in names)
        bulky = {path.name for path in paths if (path / "pyvenv.cfg").exists() or path == code.parent.parent}
        return bulky | _LEFT_BEHIND(parent, names)

    shutil.copytree(folder, code if contract else code / folder.name, symlinks=True, ignore=ignore)
    for path in code.rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | (0o700 if path.is_dir() else 0o600))  # Or it could not be removed.
        elif not real_path(path).is_relative_to(real_path(code)):
            raise ConfigError(f"The link {path.relative_to(code)} points outside the plugin. Put a copy in its place.")
    code.chmod(0o755)
    return Fetched(name, "project" if contract else "module", contract.version if contract else None, dependencies)


def _dependencies(file: Path) -> Sequence[str]:
    project = read_toml(file).get("project") if file.is_file() else None
    if not isinstance(project, dict):
        return ()
    try:
        pythons = SpecifierSet(str(project.get("requires-python", "")))
    except InvalidSpecifier:
        raise ConfigError(f'{file}: requires-python is invalid. Write it like ">=3.11".') from None
    if not pythons.contains(here := platform.python_version().rstrip("+"), prereleases=True):
        raise ConfigError(
            f"The plugin needs Python {pythons}, but this is {here}. Run cline-hooks under one that fits."
        )
    dependencies: list[str] = project.get("dependencies", [])
    if not is_strings(dependencies) or "'dependencies'" in str(project.get("dynamic")):
        raise ConfigError(f"{file}: project.dependencies must be an array of strings. List them, or install a wheel.")
    return dependencies


def _clone(repository: Repository, code: Path, progress: Progress) -> Fetched:
    where = redact(repository.url)
    with tempfile.TemporaryDirectory() as directory:
        # The checkout's name is the plugin's, if it declares none.
        checkout = real_path(Path(directory)) / _name_from(repository.name)
        if not run(["git", "clone", "--no-checkout", "--", repository.url, checkout], checkout.parent, progress):
            raise ConfigError(f"git could not clone {where}. Check the URL, and that git has your credentials for it.")
        ref = repository.ref or "HEAD"
        lines: list[str] = []
        lookups = (["git", "rev-parse", "-q", "--verify", f"{each}^{{commit}}"] for each in (ref, f"origin/{ref}"))
        if not any(run(lookup, checkout, lines.append) for lookup in lookups):
            raise ConfigError(f'{where} has no "{ref}". Name a branch, a tag or a commit after the @.')
        commit = lines[-1]
        if not run(["git", "checkout", "--quiet", "--detach", commit], checkout, progress):
            raise ConfigError(f"git could not check out {commit}. Its lines above say why.")
        wanted = checkout / (repository.subdirectory or "")
        _fetch_submodules(checkout, real_path(wanted), progress)
        folder = real_path(wanted)  # Only now, as a submodule may have brought a link.
        if not folder.is_relative_to(checkout) or not folder.is_dir():
            raise ConfigError(f'{where} has no folder "{repository.subdirectory}". Name one inside the repository.')
        return attrs.evolve(_copy_folder(folder, code), resolved=commit)


def _fetch_submodules(checkout: Path, folder: Path, progress: Progress) -> None:
    """Fetch the submodules in `folder`, or the one that it lies in. The others are no part of the plugin."""
    if not (checkout / ".gitmodules").exists() or not folder.is_relative_to(checkout):
        return
    present = next(each for each in (folder, *folder.parents) if each.is_dir())
    # The repository's author chose these URLs, so git's own limits on their protocols are left as they are.
    command = ["git", "--literal-pathspecs", "submodule", "update", "--init", "--recursive", "--"]
    if not run([*command, present.relative_to(checkout)], checkout, progress):
        raise ConfigError("git could not fetch the plugin's submodules. Its lines above say why.")


def _check_wheel(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as wheel:
            names = wheel.namelist()
            for info in zipfile.Path(wheel).iterdir():
                if info.name.endswith(".dist-info"):  # A script's name becomes a path too.
                    names += importlib.metadata.PathDistribution(info).entry_points.names
    except (zipfile.BadZipFile, ValueError, TypeError):
        raise ConfigError(f"{path} is not a valid wheel. Download or build it again.") from None
    for name in names:
        if (member := PureWindowsPath(name)).anchor or ".." in member.parts:  # Windows' rules take either slash.
            raise ConfigError(f'{path} would write "{name}" outside its folder. Do not install it.')


def _unpack(requirement: str, code: Path, progress: Progress) -> Fetched:
    install_packages([requirement], code, progress, alone=True)
    found = list(importlib.metadata.distributions(path=[str(code)]))
    if len(found) != 1:
        raise ConfigError(f"{redact(requirement)} gave {len(found)} distributions, not one. Check it and its marker.")
    for note in code.glob("*.dist-info/direct_url.json"):
        note.unlink()  # It has the URL, query and all.
    return Fetched(_declared_name(found[0].name), "wheel", found[0].version, found[0].requires or ())


def _declared_name(text: str) -> str:
    try:
        name = canonicalize_name(text, validate=True)
    except InvalidName:
        raise ConfigError(f'"{text}" cannot name a plugin. Use letters, digits and hyphens.') from None
    if name == HOST:
        raise ConfigError(f"{HOST} is the host, not a plugin. Upgrade it the way that you installed it.")
    return name


def _name_from(file_name: str) -> str:
    return _declared_name("-".join(re.findall("[A-Za-z0-9]+", file_name)) or file_name)
