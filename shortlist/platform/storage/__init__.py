"""File storage whose every failure, bar a missing file or a full disk, is an outage."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage, default_storage
from django.db import transaction

from shortlist.platform import lanes
from shortlist.platform.errors import is_disk_full
from shortlist.platform.work import WaitingError

logger = logging.getLogger(__name__)
RETRY_SECONDS = 10


def remove_files(names: Iterable[str | None]) -> None:
    """Delete these files once the transaction has been committed."""
    for name in set(filter(None, names)):
        # Not a partial: Django asks a callback that fails for its name.
        transaction.on_commit(lambda name=name: default_storage.delete(name), robust=True)  # type: ignore[misc]


class Guarded(Storage):
    """Goes before a backend in a class's bases."""

    failures: tuple[type[Exception], ...] = (OSError,)

    def open(self, name: str, mode: str = "rb") -> File:
        with self._outages():
            return super().open(name, mode)

    def save(self, name: str | None, content: IO[Any], max_length: int | None = None) -> str:
        with self._outages():
            return super().save(name, content, max_length)

    def delete(self, name: str) -> None:
        with self._outages():
            super().delete(name)

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        with self._outages():
            return super().listdir(path)

    def cause_of(self, error: Exception) -> str:
        """Name the cause for users, without the addresses and paths in the error's message."""
        return getattr(error, "strerror", None) or type(error).__name__

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            with lanes.aside():
                yield
        except self.failures as error:
            if isinstance(error, FileNotFoundError) or is_disk_full(error):
                raise
            message = f"The file storage is out of reach ({self.cause_of(error)})."
            logger.warning(message)
            raise WaitingError(message, RETRY_SECONDS) from error


class Folder(Guarded, FileSystemStorage):
    def _save(self, name: str, content: File) -> str:
        try:
            return str(super()._save(name, content))  # type: ignore[misc]
        except OSError:
            with suppress(OSError):
                FileSystemStorage.delete(self, name)  # The part that was written.
            raise
