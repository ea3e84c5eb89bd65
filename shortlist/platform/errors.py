"""What operations raise. Each message is written for the user."""

import errno

from psycopg.errors import DiskFull

DISK_FULL = "The disk is full. Nothing stored was harmed: free some space, then try again."


class InputError(Exception):
    """The request is wrong, or the work it started cannot be done. `field` names the option."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class ConflictError(InputError):
    """The request is sound, but clashes with the present state of things."""


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, DiskFull) or isinstance(error.__cause__, DiskFull)
