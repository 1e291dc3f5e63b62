"""Has uv or pip put distributions in a folder, and never lets them fetch the host."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..data.errors import ConfigError
from .programs import Progress, redact, run

HOST = "cline-hooks"


def needed(dependencies: Iterable[str]) -> list[str]:
    """Those of a plugin's dependencies that apply to this Python, and that the host does not supply."""
    wanted = []
    for text in dependencies:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            raise ConfigError(f'The dependency "{redact(text)}" is invalid. Write it like "attrs>=24".') from None
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        requirement.marker = None
        if canonicalize_name(requirement.name) != HOST:
            wanted.append(str(requirement))
        elif not requirement.specifier.contains(version := importlib.metadata.version(HOST), prereleases=True):
            raise ConfigError(f"The plugin needs {redact(text)}, but this is {version}. Install versions that agree.")
    return wanted


def install_packages(requirements: Sequence[str], target: Path, progress: Progress, *, alone: bool = False) -> None:
    """Install into `target`, with all that they depend on unless `alone`."""
    # In an empty directory, no uv.toml or pip.py of a cloned repository has a say.
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        placeholder = f"{HOST} @ {_write_placeholder(scratch).as_uri()}"
        constraints = scratch / "constraints.txt"
        constraints.write_text(placeholder, encoding="utf-8")
        env = {}
        if uv := shutil.which("uv"):
            command = [str(Path(uv).absolute()), "pip", "install", "--python", sys.executable]
            if os.environ.get("UV_OFFLINE", "").lower() in ("", "0", "false", "no", "off"):
                command += ["--refresh"]  # To see a release of a moment ago. Offline, uv refuses the flag.
            command += ["--link-mode=copy", "--build-constraints", constraints.name]
        elif importlib.util.find_spec("pip"):
            command = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
            command += ["--no-warn-conflicts", "--no-compile"]
            command += ["--no-user"]  # The user's settings may ask for --user, which pip refuses beside --target.
            # Only the environment reaches the pip that builds a source distribution. An old pip knows only
            # PIP_CONSTRAINT, and with that it crashes on a dependency such as cline-hooks[testing].
            for name in ("PIP_BUILD_CONSTRAINT", *(["PIP_CONSTRAINT"] if alone else [])):
                env[name] = f"{os.environ.get(name, '')} {constraints.as_uri()}".strip()
        else:
            raise ConfigError("This needs uv or pip, and there is neither. Put uv on PATH.")
        command += ["--target", str(target), *(["--no-deps", "--"] if alone else ["--", placeholder]), *requirements]
        if not run(command, scratch, progress, env):
            what = redact(", ".join(requirements))
            raise ConfigError(f"{'uv' if uv else 'pip'} could not install {what}. Its lines above say why.")
    for leftover in target.glob("cline_hooks-*.dist-info"):
        shutil.rmtree(leftover)


def _write_placeholder(folder: Path) -> Path:
    """An empty wheel of our name and version. Given that, a resolver looks for the name nowhere else."""
    version = importlib.metadata.version(HOST)
    path = folder / f"cline_hooks-{version}-py3-none-any.whl"
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {HOST}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(f"cline_hooks-{version}.dist-info/{name}", text)
    return path
