"""Shows that the work being timed is really done."""

import sys
from collections.abc import Callable, Iterable
from types import FrameType

SECRET = "DB_PASSWORD=" + "Marmalade42"
"""A made-up secret, to show that a redactor is at work."""
MASKED = "DB_PASSWORD=[redacted]"


class WorkNotDoneError(Exception):
    """A subject did not do the work, so its time would mean nothing."""


def expect(what: str, actual: object, expected: object) -> None:
    """Like `assert`, but `python -O` cannot remove it."""
    if actual != expected:
        raise WorkNotDoneError(f"{what}: expected {expected!r}, got {actual!r}.")


def count_calls(hooks: Iterable[Callable[..., object]], work: Callable[[], object]) -> int:
    """Do `work` under a profiler and count its calls of `hooks`, which can thus stay empty for the timed runs."""
    codes = {hook.__code__ for hook in hooks}
    frames: set[FrameType] = set()  # The profiler reports each resumption of a coroutine as a call.

    def note(frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and frame.f_code in codes:
            frames.add(frame)

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(previous)
    return len(frames)
