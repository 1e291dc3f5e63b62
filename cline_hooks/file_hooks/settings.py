"""The settings that all scripts share."""

from __future__ import annotations

from typing import Literal

import attrs

from ..data.errors import WireError
from ..data.wire import from_wire
from ..registry.manifest import is_duration


@attrs.frozen
class Settings:
    """What a tool script's failure does to the run, and the seconds that any script may take."""

    on_error: Literal["fail", "ignore"] = "fail"
    timeout: float = 120


def read_settings(given: object) -> Settings:
    """Check the user's settings, and fill in the defaults."""
    try:
        settings = from_wire(given, Settings) if given else Settings()
        if not is_duration(settings.timeout):
            raise WireError("timeout must be a number of seconds above zero.")
    except WireError as error:
        raise WireError(f'plugin_config["file-hooks"]: {error}') from None
    return settings
