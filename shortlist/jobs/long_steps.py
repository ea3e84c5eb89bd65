"""Keeps one process of each CPU worker free of the steps that can take an hour.

A long step holds one of its worker's advisory locks, which a killed process frees at once. The
longest steps may take only half of the locks, so that quick trainings go on beside them.
"""

import os
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet

from shortlist.jobs.kinds import LONG_STEPS, LONGEST_STEPS
from shortlist.jobs.leases import claim
from shortlist.jobs.models import Job


@contextmanager
def claim_within_limit(jobs: QuerySet[Job]) -> Iterator[Job | None]:
    """The next job that this worker has room for."""
    for passed_over in ((), LONGEST_STEPS, LONG_STEPS):
        with transaction.atomic():
            job = claim(jobs.exclude(step__in=passed_over))
            is_long = job is not None and job.queue == "cpu" and job.step in LONG_STEPS
            if not (job and is_long) or _take_room(job.step):
                break
            transaction.set_rollback(True)
    try:
        yield job
    finally:
        if is_long:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock_all()")


def _take_room(step: str) -> bool:
    # A worker's processes have the same parent.
    worker = zlib.crc32(f"{socket.gethostname()} {os.getppid()}".encode()) >> 1
    rooms = range(max(1, settings.WORKER_TASKS - 1))
    with connection.cursor() as cursor:
        for number in rooms[: max(1, len(rooms) // 2)] if step in LONGEST_STEPS else rooms[::-1]:
            cursor.execute("SELECT pg_try_advisory_lock(%s, %s)", [worker, number])
            if cursor.fetchone()[0]:
                return True
    return False
