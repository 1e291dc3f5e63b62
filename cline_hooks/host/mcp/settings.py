"""Checks a server's `transport` and resolves its `env`. No message here quotes a value, as any may be a secret."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import attrs

from ..._util.spelling import suggest
from ...data.errors import ConfigError
from ...data.frozen import EMPTY, Json
from ...data.toml import check_keys
from ...registry.contributions import McpServer

_TRANSPORT_KEYS = {
    "stdio": ("type", "command", "args", "cwd", "env"),
    "streamableHttp": ("type", "url", "headers"),
    "sse": ("type", "url", "headers"),
}
_VARIABLE_KEYS = {"fromEnv": str, "value": str, "required": bool}


@attrs.frozen(repr=False)
class Local:
    """A server that runs as a child process."""

    command: str
    args: list[str]
    cwd: Path
    env: dict[str, str]

    @property
    def secrets(self) -> list[str]:
        """The values to keep out of messages."""
        return list(self.env.values())


@attrs.frozen(repr=False)
class Remote:
    """A server that is reached over HTTP."""

    url: str
    headers: dict[str, str]
    sse: bool

    @property
    def secrets(self) -> list[str]:
        """The values to keep out of messages."""
        url = urlsplit(self.url)
        return [*self.headers.values(), url.query, url.password or ""]


def read_settings(server: McpServer, plugin_path: Path | None) -> Local | Remote:
    """How to reach `server`. Raises `ConfigError` if its settings are wrong, or a required variable is unset."""
    kind = server.transport.get("type")
    if not isinstance(kind, str) or kind not in _TRANSPORT_KEYS:
        raise ConfigError(f'its transport needs a known "type". {suggest(kind, _TRANSPORT_KEYS)}')
    check_keys(server.transport, _TRANSPORT_KEYS[kind], f"its {kind} transport")
    if kind == "stdio":
        return _local(server.transport, server.env, plugin_path or Path.cwd())
    if server.env:
        raise ConfigError('env is only for stdio servers. Put credentials in the transport\'s "headers".')
    return _remote(server.transport)


def _local(transport: Json, env: Json, home: Path) -> Local:
    command, args, cwd = transport.get("command"), transport.get("args", []), transport.get("cwd", ".")
    if not isinstance(command, str) or not command.strip():
        raise ConfigError('its "command" must be the name or path of a program.')
    if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
        raise ConfigError('its "args" must be a list of strings.')
    if not isinstance(cwd, str):
        raise ConfigError('its "cwd" must be the path of a folder.')
    folder = (home if home.is_dir() else home.parent) / cwd
    return Local(command, list(args), folder, _resolve(transport.get("env", EMPTY)) | _resolve(env))


def _remote(transport: Json) -> Remote:
    url, headers = transport.get("url"), transport.get("headers", EMPTY)
    if not _is_http_url(url):
        raise ConfigError('its "url" must be a URL that starts with http:// or https://.')
    if not isinstance(headers, dict):
        raise ConfigError('its "headers" must be a dict of names and values.')
    for name, value in headers.items():
        # Checked here because the HTTP library would quote the value in its error.
        if not isinstance(value, str) or not re.fullmatch(r"[\t -~]*", value.strip()):
            raise ConfigError(f'its header "{name}" must be one line of ASCII text.')
    return Remote(url, {name: value.strip() for name, value in headers.items()}, sse=transport["type"] == "sse")


def _is_http_url(url: Json) -> bool:
    try:
        return isinstance(url, str) and (parts := urlsplit(url)).scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        return False


def _resolve(env: Json) -> dict[str, str]:
    if not isinstance(env, dict):
        raise ConfigError("its env must be a dict of names and values.")
    return {name: value for name, entry in env.items() if (value := _variable(name, entry)) is not None}


def _variable(name: str, entry: Json) -> str | None:
    if isinstance(entry, str):
        return entry
    if not isinstance(entry, dict):
        raise ConfigError(f'env "{name}" must be a string, or a dict such as {{"fromEnv": "{name}"}}.')
    check_keys(entry, _VARIABLE_KEYS, f'env "{name}"')
    for key, expected in _VARIABLE_KEYS.items():
        if key in entry and not isinstance(entry[key], expected):
            raise ConfigError(f'the "{key}" of env "{name}" must be a {expected.__name__}.')
    source = entry.get("fromEnv") or name
    value: str | None = os.environ.get(source) or entry.get("value")
    if not value and entry.get("required"):
        raise ConfigError(f"it requires the environment variable {source}. Set it, and start a new session.")
    return value
