"""Changes a store so that a failure, a crash or a rival command leaves what was there working."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import attrs

from ..data.errors import ConfigError
from ..data.files import write_text
from ..loading.paths import real_path
from ..loading.store import Record, Store
from ..loading.trust import trusting


@contextlib.contextmanager
def changing(store: Store) -> Iterator[None]:
    """Be the only one to change `store`, and sweep it afterwards. Held for moments: never across a download."""
    if store.is_home:
        raise ConfigError(f"{store.workspace} is your home, not a project. Leave out --project.")
    if store.workspace and not real_path(store.records).is_relative_to(real_path(store.workspace)):
        raise ConfigError(f"{store.records} leads outside the workspace. Remove the link.")
    store.files.mkdir(parents=True, exist_ok=True)
    with _locked(store.files, fcntl.LOCK_EX):
        yield
        _sweep(store)


@contextlib.contextmanager
def staged(store: Store) -> Iterator[Path]:
    """A fresh folder, named by its id, that no sweep takes during the block. Rename it to keep it."""
    folder = store.files / os.urandom(6).hex()
    with contextlib.ExitStack() as stack:
        with changing(store):
            folder.mkdir()
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(_locked(folder, fcntl.LOCK_SH))
        yield folder


def switch(store: Store, name: str, record: Record | None) -> None:
    """In one step, make `name` stand for `record`, or for nothing. Call it while `changing` the store."""
    path = store.record_path(name)
    with trusting(store.workspace, path) if store.workspace else contextlib.nullcontext():
        if record is None:
            path.unlink(missing_ok=True)
        else:
            write_text(path, json.dumps(attrs.asdict(record), indent=2) + "\n")


def _sweep(store: Store) -> None:
    wanted: set[Path] = set()
    for name in store.names():
        try:
            wanted.add(store.folder(name, store.read(name)))
        except ConfigError:
            wanted.update(store.versions(name))
    for folder in set(store.files.iterdir()) - wanted:
        # A session or an install that still uses the folder holds a lock on it. A later sweep will get it.
        with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(folder)


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
