"""The settings that all scripts share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..data.toml import check_keys
from ..registry.manifest import is_duration

_WHERE = 'plugin_config["file-hooks"]'
_ON_ERROR = ("fail", "ignore")


class Settings(NamedTuple):
    """What a tool script's failure does to the run, and the seconds that any script may take."""

    on_error: Literal["fail", "ignore"] = "fail"
    timeout: float = 120


def read_settings(given: object) -> Settings:
    """Check the user's settings, and fill in the defaults."""
    if not isinstance(given, Mapping):
        raise ConfigError(f'{_WHERE} must be a mapping, such as {{"timeout": 10}}.')
    check_keys(given, Settings._fields, _WHERE)
    settings = Settings(**given)
    if settings.on_error not in _ON_ERROR:
        raise ConfigError(
            f"{_WHERE}: on_error cannot be {settings.on_error!r}. {suggest(settings.on_error, _ON_ERROR)}"
        )
    if not is_duration(settings.timeout):
        raise ConfigError(f"{_WHERE}: timeout must be a number of seconds above zero, not {settings.timeout!r}.")
    return settings
