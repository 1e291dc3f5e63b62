"""The disk. Writes are staged and renamed, so that a reader or a crash sees all of the old or all of the new."""

from __future__ import annotations

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def staged_file(target: Path, data: bytes) -> Iterator[None]:
    """Write `data` beside `target`, and put it in its place unless the block raises. Mode and owner are kept."""
    old = target.stat() if target.exists() else None
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".{os.urandom(8).hex()}.tmp")
    # Private from the start if it replaces a file, which may have been private.
    descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                with contextlib.suppress(OSError):  # Only root may give a file away.
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        yield
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)


@contextlib.contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Yield a folder to fill, which takes the place of `target` unless the block raises."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        staged, aside = Path(scratch, "new"), Path(scratch, "old")
        staged.mkdir()
        yield staged
        try:
            if target.exists():
                target.rename(aside)
            staged.rename(target)
        except BaseException:
            if aside.exists() and not target.exists():
                aside.rename(target)
            raise


def is_repository(folder: Path) -> bool:
    """As git sees it: an empty `.git` folder is none. Unlike `Path`, these do not raise for a name that is too long."""
    return os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD")  # noqa: PTH110, PTH113
