"""Locks on parts of a project, held to the end of the transaction.

They are advisory because some are held for long, and others need the project's row meanwhile.
"""

from django.db import connection

_LABELS, DECISIONS, _TALLIES = 1, 2, 101


def lock_labels(project_id: int) -> None:
    _lock("pg_advisory_xact_lock", _LABELS, project_id)


def lock_decisions(project_id: int, *, shared: bool = False) -> None:
    """Taken before any lock on a row, by all that writes decisions or predictions.

    The steps of runs share it. So a decision either finds a new prediction or is found by it.
    """
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    _lock(function, DECISIONS, project_id)


def try_tallies() -> bool:
    """One worker at a time folds the tallies of all projects."""
    return bool(_lock("pg_try_advisory_xact_lock", _TALLIES, 0))


def _lock(function: str, part: int, project_id: int) -> object:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", [part, project_id])
        return cursor.fetchone()[0]
