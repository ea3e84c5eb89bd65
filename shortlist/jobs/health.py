"""Which workers are at work, and how long the queues are."""

import socket
import time
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now
from django.utils.text import get_text_list

from shortlist.jobs.kinds import LONG_STEPS, jobs_of
from shortlist.jobs.models import Job, Worker
from shortlist.platform.models import Work

QUEUES = ("cpu", "llm")
REPORT_SECONDS = 4
SILENCE = timedelta(seconds=20)
RUNNING = Q(lease__isnull=False, ready_at__gt=Now())
NOUNS = {"dataset": "import", "model": "training", "pull": "LLM download", "delivery": "webhook"}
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
    return [
        QueueState(
            name=queue,
            workers=live_workers().filter(queue=queue).count(),
            **Job.objects.filter(queue=queue).aggregate(
                waiting=Count("pk", filter=~RUNNING), running=Count("pk", filter=RUNNING)
            ),
        )
        for queue in QUEUES
    ]


def held_up_by(work: Work) -> str:
    """What the workers do instead, if this work is ready for one. It names no other project."""
    job = jobs_of(work).filter(ready_at__lte=Now()).order_by("turn", "id").first()
    if job is None or jobs_of(work).filter(RUNNING).exists():
        return ""
    others, rule = Job.objects.filter(RUNNING, queue=job.queue), ""
    if job.queue == "cpu" and job.step in LONG_STEPS:
        rule = " Trainings and experiments take turns, so that imports and runs can go on."
    counts = others.values_list("kind").annotate(n=Count("work_id", distinct=True)).order_by("kind")
    busy = [f"{count} {NOUNS.get(kind, kind)}{'s' * (count > 1)}" for kind, count in counts]
    return f"The workers are busy with {get_text_list(busy, 'and')}.{rule}" if busy else ""


def unattended_queues() -> list[str]:
    """The queues that have jobs and no worker."""
    attended = set(live_workers().values_list("queue", flat=True))
    return [q for q in QUEUES if q not in attended and Job.objects.filter(queue=q).exists()]
