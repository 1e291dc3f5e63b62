"""Chooses the program that runs a script, as Cline does."""

from __future__ import annotations

import codecs
import os
import shlex
from pathlib import Path

_SHELLS = {"bash", "sh", "zsh", "dash", "ksh"}
_FROM_PATH = {"bash", "sh", "zsh", "python", "python3"}
_BY_SUFFIX = {
    **dict.fromkeys([".js", ".mjs", ".cjs"], ("node",)),
    **dict.fromkeys([".ts", ".mts", ".cts"], ("bun", "run")),
    ".py": ("python3",),
    ".ps1": ("pwsh", "-File"),
}


def command_for(path: Path, content: bytes) -> list[str]:
    """The command that runs the script at `path`. Raises `ValueError` if its shebang cannot be split."""
    fixed = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    interpreter = _shebang(fixed) or _BY_SUFFIX.get(path.suffix.lower(), ("bash",))
    if fixed != content and Path(interpreter[0]).name in _SHELLS:
        # Shells choke on a BOM or CRLF. Unlike a fixed copy, this leaves `$0` pointing at the script's own folder.
        return [*interpreter, "-c", os.fsdecode(fixed), str(path)]
    return [*interpreter, str(path)]


def _shebang(content: bytes) -> list[str]:
    if not content.startswith(b"#!"):
        return []
    match shlex.split(os.fsdecode(content[2:].partition(b"\n")[0])):
        case [env, "-S", *words] | [env, *words] if Path(env).name == "env":
            # Without `env`, a missing interpreter is a failure to start. Options and variables still need it.
            return [env, *words] if words and (words[0].startswith("-") or "=" in words[0]) else words
        case [program, *arguments]:
            name = Path(program).name
            return [name if name in _FROM_PATH else program, *arguments]
    return []
