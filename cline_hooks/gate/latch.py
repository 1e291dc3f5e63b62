"""Makes a stop or a failure final."""

from __future__ import annotations

from ..data.errors import ClineHooksError, HookError, RunStopped
from ..hooks.answers import Answer


class Latch:
    """Each step of a run is a `with latch:` block. Once one has raised a stop or a failure, all the others do.

    Frameworks catch exceptions and go on with sibling calls, so raising once would stop nothing.
    """

    cause: RunStopped | HookError | None = None
    _foreseen: RunStopped | HookError | None = None
    closed: str | None = None
    """Why no step can be taken, if that is so for another reason."""

    def check(self) -> None:
        """Raise unless the run may go on."""
        if self.cause is not None:
            raise self.cause
        if self.closed is not None:
            raise ClineHooksError(self.closed)

    def foresee(self, cause: RunStopped | HookError) -> None:
        """Close on what a step is about to raise, in case it is slow to, or is cancelled first."""
        if self.cause is None:
            self.cause = self._foreseen = cause

    __enter__ = check

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.check()  # A sibling may have stopped the run while this step waited.
        elif self.cause is self._foreseen and isinstance(error, RunStopped | HookError):
            self.cause = error


def raise_if_stopped(answer: Answer | None) -> None:
    """End the run if the combined answer says so."""
    if answer is not None and answer.stop:
        raise RunStopped(answer.decided_by or "", answer.reason)
