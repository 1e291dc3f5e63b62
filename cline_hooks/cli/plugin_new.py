"""`cline-hooks plugin new`."""

from __future__ import annotations

import contextlib
import keyword
import re
import string
import sys
from pathlib import Path

import click

from .._util.files import staged_folder
from ..data.errors import ConfigError
from ..data.files import write_text
from .terminal import say

_TEMPLATES = Path(__file__).with_name("templates")
_TAKEN = {*sys.stdlib_module_names, "cline_hooks", "conftest", "tests", "pytest", "pluggy", "attrs", "trio", "anyio"}


@click.command("new")
@click.argument("name")
@click.option("--package", is_flag=True, help="Write an installable project in place of one file.")
@click.option(
    "--dir",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="Where to write it. By default, the current directory.",
)
def plugin_new(name: str, package: bool, folder: Path) -> None:
    """Write a plugin called NAME, and a test that passes."""
    module = name.replace("-", "_")
    # The name goes into paths and source code, so nothing else may be in it.
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 48:
        raise ConfigError('A plugin\'s name is up to 48 lower-case letters, digits and hyphens, such as "my-guard".')
    if keyword.iskeyword(module) or module in _TAKEN or module.startswith("test_"):
        raise ConfigError(f'"{module}" would clash with another Python name. Choose another, such as "my-{name}".')

    def render(*templates: str) -> str:
        text = "".join((_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8") for template in templates)
        return string.Template(text).substitute(name=name, module=module, path=path_in_test)

    plugin_file = f"{module}/__init__.py" if package else f"{module}.py"
    path_in_test = "parent.parent" if package else f'with_name("{plugin_file}")'
    if package:
        files = {
            "pyproject.toml": render("pyproject"),
            plugin_file: render("plugin"),
            f"tests/test_{module}.py": render("test"),
        }
        _write(files, target := folder / name, whole=True)
        steps = [
            f"pytest {target}",
            f"cline-hooks plugin check {target}",
            f"cline-hooks plugin install {target.resolve()}",
        ]
    else:
        files = {plugin_file: render("plugin", "demo"), f"test_{module}.py": render("test")}
        _write(files, folder, whole=False)
        target, test = (folder / file for file in files)
        steps = [f"python {target}", f"pytest {test}", f"cline-hooks plugin check {target}"]
    say(f"Wrote {', '.join(str((target if package else folder) / file) for file in files)}. Next:")
    for step in steps:
        say(f"  {step}")


def _write(files: dict[str, str], folder: Path, *, whole: bool) -> None:
    """Write new files into `folder`, or the `whole` folder as a new one."""
    for path in [folder] if whole else [folder / file for file in files]:
        if path.exists() or path.is_symlink():
            raise ConfigError(f"{path} exists already. Choose another name, or another --dir.")
    try:
        with staged_folder(folder) if whole else contextlib.nullcontext(folder) as staged:
            for file, text in files.items():
                write_text(staged / file, text)
    except OSError as error:
        raise ConfigError(f"Cannot write {folder}: {error.strerror}. Check the folder and its permissions.") from None
