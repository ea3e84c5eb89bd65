"""Which workers are at work, and how long the queues are."""

import socket
import time
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now

from shortlist.jobs.models import Job, Worker

QUEUES = ("cpu", "llm")
REPORT_SECONDS = 4
SILENCE = timedelta(seconds=20)
_reported: dict[str, float] = {}


@dataclass(frozen=True)
class QueueState:
    name: str
    waiting: int
    running: int
    workers: int


def report_for_duty(queue: str) -> None:
    now = time.monotonic()
    if now - _reported.get(queue, -REPORT_SECONDS) >= REPORT_SECONDS:
        _reported[queue] = now
        Worker.objects.update_or_create(
            host=socket.gethostname(), queue=queue, defaults={"seen_at": Now()}
        )


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gte=Now() - SILENCE)


def queue_states() -> list[QueueState]:
    running = Q(lease__isnull=False, ready_at__gt=Now())
    return [
        QueueState(
            name=queue,
            workers=live_workers().filter(queue=queue).count(),
            **Job.objects.filter(queue=queue).aggregate(
                waiting=Count("pk", filter=~running), running=Count("pk", filter=running)
            ),
        )
        for queue in QUEUES
    ]


def unattended_queues() -> list[str]:
    """The queues that have jobs and no worker."""
    attended = set(live_workers().values_list("queue", flat=True))
    return [q for q in QUEUES if q not in attended and Job.objects.filter(queue=q).exists()]
