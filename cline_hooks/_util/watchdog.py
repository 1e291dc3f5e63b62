"""One small process that kills our process groups when we die, however that happens."""

from __future__ import annotations

import contextlib
import os
import subprocess
import threading

# Each line lists all the groups, and the pipe closes when we die. The `&` leaves us no child to wait for.
_PROGRAM = "exec 3<&0; { while read -r line; do last=$line; done; kill -s KILL -- $last; } <&3 &"

_leaders: set[int] = set()
_lifeline: int | None = None
_lock = threading.Lock()


def watch(leader: int) -> None:
    """Have the group of `leader` killed if we die."""
    _leaders.add(leader)
    _report()


def release(leader: int) -> None:
    """Forget a group that is to live on, or that has ended, since its number may pass to a stranger."""
    _leaders.discard(leader)
    _report()


def _report() -> None:
    global _lifeline
    # If no watchdog can start, commands still run, and the next report tries again.
    with _lock, contextlib.suppress(OSError):
        line = " ".join(f"-{leader}" for leader in _leaders.copy()).encode() + b"\n"
        if _lifeline is not None:
            with contextlib.suppress(BrokenPipeError):  # Somebody killed it.
                os.write(_lifeline, line)
                return
            os.close(_lifeline)
        reader, _lifeline = os.pipe()
        with os.fdopen(reader, "rb") as stdin:
            os.write(_lifeline, line)
            # It holds neither our folder nor our output, and a signal to our group misses it.
            null = subprocess.DEVNULL
            subprocess.call(
                _PROGRAM, shell=True, stdin=stdin, stdout=null, stderr=null, cwd="/", env={}, start_new_session=True
            )


def _start_afresh() -> None:
    """A forked copy of us must not keep the pipe open, nor speak for our groups."""
    global _lifeline, _lock
    if _lifeline is not None:
        os.close(_lifeline)
    _lifeline, _lock = None, threading.Lock()
    _leaders.clear()


os.register_at_fork(after_in_child=_start_afresh)
