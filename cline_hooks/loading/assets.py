"""The three-layer lookup for a plugin's assets."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from ..data.errors import ConfigError
from ..data.files import read_text
from ..data.front_matter import read_document
from .paths import data_dir, entries, real_path


@attrs.frozen
class Asset:
    """A file that won the lookup, and the layer that it came from."""

    name: str
    path: Path
    layer: Literal["bundled", "user", "workspace"]

    def read_text(self) -> str:
        """Its text: UTF-8 or whatever its byte order mark says, with `\\n` line endings."""
        return read_text(self.path)

    def read_markdown(self) -> tuple[Mapping[str, Any], str]:
        """The fields of its YAML front matter, if it has any, and its trimmed body."""
        document = read_document(self.path)
        return document.fields, document.body


def find_assets(
    kind: str,
    *,
    bundled: str | os.PathLike[str] | None = None,
    workspace: str | os.PathLike[str] | None = None,
    pattern: str = "*",
) -> dict[str, Asset]:
    """Files that match `pattern`, by lower-case name without the suffix, a later layer winning.

    The layers are the folder `bundled`, then `~/.cline/data/settings/<kind>/`, then `<workspace>/.cline/<kind>/`.
    A workspace's files come from whoever wrote the repository: read them as data, and never run them. One that
    links to outside the workspace is refused.
    """
    if not re.fullmatch(r"\w[\w-]*", kind):
        raise ConfigError(f'The kind of asset must be a plain folder name, such as "agents", not {kind!r}.')
    root = real_path(Path(workspace)) if workspace is not None else None
    layers: dict[Literal["bundled", "user", "workspace"], Path | None] = {
        "bundled": Path(bundled) if bundled is not None else None,
        "user": data_dir() / "settings" / kind,
        "workspace": root / ".cline" / kind if root else None,
    }
    found = {}
    for layer, folder in layers.items():
        for path in entries(folder, frozenset()) if folder else ():
            if path.name.startswith(".") or not path.is_file() or not Path(path.name.lower()).match(pattern.lower()):
                continue
            if layer == "workspace" and root not in real_path(path).parents:
                raise ConfigError(
                    f"{path} links to a file outside the workspace. Copy the file in, or remove the link."
                )
            found[path.stem.lower()] = Asset(path.stem.lower(), path, layer)
    return dict(sorted(found.items()))
