"""Temporary folders that do not outlive a killed process for long.

A folder is locked while it is in use. The system lifts the lock however its process ends.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "shortlist-scratch-"


@contextmanager
def folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder in `parent`, by default the system's temporary folder."""
    sweep(parent)
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as name,
        _locked(Path(name), fcntl.LOCK_SH),
    ):
        yield Path(name)


def sweep(parent: Path | None = None) -> None:
    """Remove the folders that killed processes have left."""
    for path in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            # An empty one may be so new that it is not locked yet.
            if any(path.iterdir()):
                shutil.rmtree(path)


@contextmanager
def _locked(path: Path, how: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
