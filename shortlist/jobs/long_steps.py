"""Keeps one process of each CPU worker free of the steps that can take an hour.

A long step holds one of its worker's advisory locks, which a killed process frees at once.
"""

import os
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet

from shortlist.jobs.kinds import LONG_STEPS
from shortlist.jobs.leases import claim
from shortlist.jobs.models import Job


@contextmanager
def claim_within_limit(jobs: QuerySet[Job]) -> Iterator[Job | None]:
    """The next job, or the next short one if this worker has no room for a long one."""
    with transaction.atomic():
        job = claim(jobs)
        is_long = job is not None and job.queue == "cpu" and job.step in LONG_STEPS
        is_passed_over = is_long and not _take_room()
        transaction.set_rollback(is_passed_over)
    try:
        yield claim(jobs.exclude(step__in=LONG_STEPS)) if is_passed_over else job
    finally:
        if is_long and not is_passed_over:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock_all()")


def _take_room() -> bool:
    # A worker's processes have the same parent.
    worker = zlib.crc32(f"{socket.gethostname()} {os.getppid()}".encode()) >> 1
    with connection.cursor() as cursor:
        for number in range(max(1, settings.WORKER_TASKS - 1)):
            cursor.execute("SELECT pg_try_advisory_lock(%s, %s)", [worker, number])
            if cursor.fetchone()[0]:
                return True
    return False
