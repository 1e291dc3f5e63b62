"""Runs git, uv and pip, showing their progress but no credentials."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..data.errors import ConfigError
from ..host.workspace import git_environment

Progress = Callable[[str], None]
"""Takes each line of progress."""

# Only ssh's user name is no secret, and is needed again. Elsewhere it may be a token, as may a query.
_USER = re.compile(r"(?<=://)(?<!ssh://)[^/\s]*@")
_SSH_PASSWORD = re.compile(r"(ssh://[^/\s:@]*):[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s#'\"]*")


def redact(text: str) -> str:
    """`text` without the credentials of any URL in it."""
    return _QUERY.sub(r"\1", _SSH_PASSWORD.sub(r"\1@", _USER.sub("", text)))


def run(command: Sequence[str | Path], cwd: Path, progress: Progress, env: Mapping[str, str] | None = None) -> bool:
    """Run a program to its end, and say whether it succeeded."""
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**git_environment(), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise ConfigError(f"Cannot run {command[0]}: {error.strerror}. Install it, or put it on PATH.") from None
    with process:
        try:
            for line in process.stdout or ():
                progress(redact(line.rstrip()))
        except BaseException:
            process.kill()
            raise
    return process.returncode == 0
