"""Keeps room in each worker beside the steps that can hold it for long.

A training can take an hour, and a webhook's receiver can be slow to answer each of many messages.
Such a step needs a room, which is an advisory lock that a killed process frees at once. There are
fewer rooms than the worker has processes or threads.
"""

import os
import socket
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q, QuerySet

from shortlist.jobs.kinds import LONG_STEPS, LONGEST_STEPS
from shortlist.jobs.leases import claim
from shortlist.jobs.models import Job
from shortlist.platform.llm import servers
from shortlist.platform.models import Delivery

DELIVERIES_A_WEBHOOK, DELIVERIES_A_PROJECT = 2, 4


@contextmanager
def claim_within_limit(jobs: QuerySet[Job], after_project: int = -1) -> Iterator[Job | None]:
    """The next job that this worker has room for."""
    while True:
        with transaction.atomic():
            job = claim(jobs, after_project)
            if job is None or (crowded_out := _take_rooms(job)) is None:
                break
            transaction.set_rollback(True)
        _leave_rooms()
        jobs = jobs.exclude(crowded_out)
    try:
        yield job
    finally:
        if job and (_trains(job) or _delivers(job)):
            _leave_rooms()


def _trains(job: Job) -> bool:
    return job.queue == "cpu" and job.step in LONG_STEPS


def _delivers(job: Job) -> bool:
    return job.queue == "llm" and job.kind == Delivery.work_kind


def _take_rooms(job: Job) -> Q | None:
    """Returns None if the job has the rooms that it needs, or else which jobs have to wait."""
    # A worker's processes have the same parent, and its threads have the same process.
    if _trains(job):
        return _take_training_room(job, f"{socket.gethostname()} {os.getppid()}")
    if _delivers(job):
        return _take_delivery_rooms(job, f"{socket.gethostname()} {os.getpid()} deliveries")
    return None


def _take_training_room(job: Job, worker: str) -> Q | None:
    """The longest steps may take only half of the rooms, so that quick trainings go on."""
    rooms = range(max(1, settings.WORKER_TASKS - 1))
    if job.step in LONGEST_STEPS:
        half = rooms[: max(1, len(rooms) // 2)]
        return None if _take_one(worker, half) else Q(step__in=LONGEST_STEPS)
    return None if _take_one(worker, rooms[::-1]) else Q(step__in=LONG_STEPS)


def _take_delivery_rooms(job: Job, worker: str) -> Q | None:
    """A slow receiver leaves threads to other webhooks, to other projects and to the LLM."""
    tasks, deliveries = settings.WORKER_TASKS, Q(kind=Delivery.work_kind)
    spare = tasks - 2 * max(1, servers.total_slots())
    if not _take_one(worker, range(max(1, tasks // 4, spare))):
        return deliveries
    if not _take_one(f"project {job.project_id}", range(DELIVERIES_A_PROJECT)):
        return deliveries & Q(project_id=job.project_id)
    webhook = Delivery.objects.filter(pk=job.work_id).values_list("webhook", flat=True).first()
    if webhook and not _take_one(f"webhook {webhook}", range(DELIVERIES_A_WEBHOOK)):
        return deliveries & Q(work_id__in=Delivery.objects.filter(webhook=webhook).values("pk"))
    return None


def _take_one(holder: str, rooms: Sequence[int]) -> bool:
    key = zlib.crc32(holder.encode()) >> 1
    with connection.cursor() as cursor:
        for number in rooms:
            cursor.execute("SELECT pg_try_advisory_lock(%s, %s)", [key, number])
            if cursor.fetchone()[0]:
                return True
    return False


def _leave_rooms() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_unlock_all()")
