"""Describes what the figures were measured on, without naming the machine."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from .peers import PEERS, node_version


def hardware() -> str:
    """The processor, its cores and the operating system."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", info.read_text(), re.MULTILINE) if info.exists() else None
    processor = model[1] if model else platform.processor() or "Unknown processor"
    return f"{processor}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}"


def versions() -> dict[str, str]:
    """The runtimes, and the packages that are installed."""
    found = {
        platform.python_implementation(): platform.python_version(),
        "Node": node_version(),
        **{package: metadata.version(package) for package in ("cline-hooks", "anyio", "trio")},
        **{peer.package: peer.version() for peer in PEERS},
    }
    return {name: version for name, version in found.items() if version}
