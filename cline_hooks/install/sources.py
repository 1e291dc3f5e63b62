"""What the SOURCE of `plugin install` means. `str()` of the result means the same from any directory."""

from __future__ import annotations

import re
from pathlib import Path

import attrs
from packaging.requirements import InvalidRequirement, Requirement

from ..data.errors import ConfigError
from ..loading.paths import real_path
from .programs import redact

_PLACE = r"(?:@(?P<ref>\w[\w./+-]*))?(?:#subdirectory=(?P<subdirectory>[^&]+))?"
_GIT = re.compile(r"(?P<url>(?:(?:https?|ssh|git)://(?:[^/\s]*@)?[\w\[][^/@\s]*|file://)/[^@#?]+)" + _PLACE)
# `name@file:path` is a requirement.
_USER_AT_HOST = re.compile(r"\w[\w.-]*@(?!file:)(?:\w[\w.-]*|\[[\w:.]+\]):(?!//)")
# With no user, `host:8443/path` and `name:password@host/path` are https, and `helper::address` would run a program.
_HOST = r"\w[\w.-]*:(?!//|\d+/|[^/]*@)"
_SCP = re.compile(rf"(?P<url>(?:{_USER_AT_HOST.pattern}|{_HOST})[^@#?:-][^@#?]*){_PLACE}")
_PATH = re.compile(r"[.~/].*|[^@]*(/.*|\.(py|whl|zip|gz))", re.IGNORECASE)
_KINDS = "Give a .py file, a folder, a wheel, git+URL, --git host/owner/repo, or a requirement such as my-guard>=1.2."


@attrs.frozen
class Repository:
    """A git repository. Without a `ref`, its default branch."""

    url: str = attrs.field(repr=False)
    ref: str | None
    subdirectory: str | None

    @property
    def name(self) -> str:
        """What git would call the folder of a clone."""
        path = redact(self.url) if "://" in self.url else self.url.rpartition(":")[2]
        return Path(path).name.removesuffix(".git")

    def __str__(self) -> str:
        ref = f"@{self.ref}" if self.ref else ""
        return f"git+{self.url}{ref}" + (f"#subdirectory={self.subdirectory}" if self.subdirectory else "")


def parse_source(text: str, *, git: bool = False) -> Path | Repository | Requirement:
    """Tell the kinds of source apart by spelling alone, so that no folder can pose as a package from the index."""
    text = text.strip()
    if not text or text.startswith("-"):
        raise ConfigError(f'"{redact(text)}" is not a source. {_KINDS}')
    if git or text.startswith("git+") or _USER_AT_HOST.match(text):
        return _repository(text.removeprefix("git+"))
    if "://" not in text and _PATH.fullmatch(text):
        if (path := real_path(Path(text).expanduser())).exists():
            return path
        raise ConfigError(f"There is nothing at {path}. Check the path, or for a git repository add --git.")
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise ConfigError(f'"{redact(text)}" is not a source. {_KINDS}') from None


def _repository(text: str) -> Repository:
    # Kept as typed: as an ssh:// URL its path would be absolute, and the user's insteadOf rules would miss it.
    if match := _SCP.fullmatch(text):
        return Repository(**match.groupdict())
    if "://" not in text and not _USER_AT_HOST.match(text):
        is_local = text.startswith((".", "/", "~"))
        text = f"file://{real_path(Path(text).expanduser())}" if is_local else f"https://{text}"
    if match := _GIT.fullmatch(text):
        return Repository(**match.groupdict())
    raise ConfigError(f'"{redact(text)}" is not a git URL. Write git+https://host/owner/repo, with @REF if you like.')
