"""The package's own log."""

from __future__ import annotations

import logging
from collections.abc import Callable

log = logging.getLogger("cline_hooks")


def harmless(function: Callable[..., object], what: str) -> Callable[..., None]:
    """A host's callback whose failure is no plugin's: it is logged, and only the first time."""
    has_failed = False

    def call(*args: object) -> None:
        nonlocal has_failed
        try:
            function(*args)
        except Exception as error:
            if not has_failed:
                has_failed = True
                log.warning("%s raised %r. Its later failures are not logged.", what, error, exc_info=error)

    return call
