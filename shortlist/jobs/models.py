from typing import Any, Self

from django.db import models
from django.db.models.functions import Now

from shortlist.platform.models import Work


class Job(models.Model):
    """One step of some work, waiting or running. A finished job is deleted."""

    kind = models.CharField(max_length=30)
    work_id = models.BigIntegerField()
    # A name from `kinds.STEPS`. A job without one asks the work's plan for the next steps.
    step = models.CharField(max_length=200, blank=True)
    arguments = models.JSONField(default=dict)
    queue = models.CharField(max_length=3, default="cpu")
    # Projects take turns at the workers. Work that belongs to no project has 0 here.
    project_id = models.BigIntegerField(default=0)
    # The step's place in its plan. Within a project low turns go first, so that new work passes a
    # long backlog.
    turn = models.IntegerField(default=0)
    # When a worker may claim it; while it runs, when its lease ends. By the database's clock.
    ready_at = models.DateTimeField(db_default=Now())
    lease = models.UUIDField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        indexes = (
            models.Index(fields=["queue", "project_id", "turn", "id"], name="job_order"),
            models.Index(fields=["kind", "work_id"], name="job_work"),
            models.Index(
                fields=["queue"], condition=models.Q(lease__isnull=False), name="job_leased"
            ),
        )

    def __str__(self) -> str:
        return f"{self.step or 'plan'} of {self.kind} {self.work_id}"

    @classmethod
    def of(cls, work: Work, **fields: Any) -> Self:
        """Returns a job of this work that is not yet saved."""
        return cls(kind=work.work_kind, work_id=work.pk, project_id=_project_id_of(work), **fields)


def _project_id_of(work: Any) -> int:
    """Some work belongs to its project through a run or a webhook."""
    if hasattr(work, "project_id"):
        return int(work.project_id)
    holder = getattr(work, "run", None) or getattr(work, "webhook", None)
    return holder.project_id if holder else 0


class Worker(models.Model):
    """When a machine last took a message from a queue or renewed a lease on it."""

    host = models.CharField(max_length=255)
    queue = models.CharField(max_length=3)
    seen_at = models.DateTimeField()

    class Meta:
        ordering = ("host", "queue")
        constraints = (
            models.UniqueConstraint(fields=["host", "queue"], name="one_worker_a_queue"),
        )

    def __str__(self) -> str:
        return f"{self.queue}@{self.host}"
