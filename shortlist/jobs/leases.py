"""Claiming a job, and keeping it for as long as its step runs."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from shortlist.jobs import health
from shortlist.jobs.kinds import jobs_of, lock, row_of
from shortlist.jobs.models import Job
from shortlist.platform.models import ACTIVE, Status, Work

logger = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The work was cancelled, or another worker has the job now."""


@transaction.atomic
def claim(jobs: QuerySet[Job], after_project: int = -1) -> Job | None:
    """Take the next of `jobs` that is ready. That includes one whose lease has run out.

    Projects take turns in the order of their ids, and `after_project` is the one that had the last.
    So the number of a project's jobs makes no difference to any other project.
    """
    ready = jobs.filter(ready_at__lte=Now()).order_by("project_id", "turn", "id")
    ready = ready.select_for_update(skip_locked=True)
    job = ready.filter(project_id__gt=after_project).first() or ready.first()
    if job:
        job.lease = uuid.uuid4()
        job.attempts += 1
        job.ready_at = Now() + timedelta(seconds=settings.LEASE_SECONDS)
        job.save(update_fields=["lease", "attempts", "ready_at"])
    return job


class JobLease:
    """The `Lease` that steps are given. A thread renews it and writes their progress."""

    def __init__(self, job: Job, work: Work) -> None:
        self.job = job
        self.work = work
        self._lost = False
        self._progress: tuple[str, int, int] | None = None
        self._written: tuple[str, int, int] | None = None

    @property
    def row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, lease=self.job.lease)

    def progress(self, stage: str, done: int, total: int) -> None:
        self._progress = (stage, done, total)
        self.check()

    def check(self) -> None:
        if self._lost:
            raise LeaseLostError

    @contextmanager
    def commit(self) -> Iterator[None]:
        with transaction.atomic():
            yield
            self._progress = None
            self.stop_waiting()
            # This locks the job, so nobody can claim or cancel it before the commit is through.
            self._renew()
            self.check()

    def restart(self, other: Work) -> None:
        status = lock(other)
        jobs_of(other).delete()
        if status in ACTIVE:
            Job.of(other).save()

    def stop_waiting(self) -> None:
        row_of(self.work).filter(status=Status.WAITING).update(
            status=Status.RUNNING, error="", paced_since=timezone.now(), paced_from=F("done")
        )

    @contextmanager
    def kept(self) -> Iterator[None]:
        over = threading.Event()
        keeper = threading.Thread(target=self._keep, args=(over,), name="lease", daemon=True)
        keeper.start()
        try:
            yield
        finally:
            over.set()
            keeper.join()

    def _keep(self, over: threading.Event) -> None:
        while not self._lost and not over.wait(min(1, settings.LEASE_SECONDS / 4)):
            try:
                self._renew()
                self._write_progress()
                health.report_for_duty(self.job.queue)
            except (DatabaseError, InterfaceError):
                logger.warning("Could not renew the lease on %s", self.job)
                connection.close()
        connection.close()

    def _renew(self) -> None:
        if not self.row.update(ready_at=Now() + timedelta(seconds=settings.LEASE_SECONDS)):
            self._lost = True

    def _write_progress(self) -> None:
        progress = self._progress
        if progress is None or progress == self._written or self._lost:
            return
        stage, done, total = progress
        fields: dict[str, object] = {"stage": stage[:200], "done": done, "total": total}
        before = self._written
        # A stage that stood still, such as a download, says nothing of the pace of the next.
        if before is None or done <= before[1] or total != before[2]:
            fields |= {"paced_since": timezone.now(), "paced_from": done}
        with transaction.atomic():
            # The step itself may hold this row; waiting for it would let the lease run out.
            free = row_of(self.work).select_for_update(no_key=True, skip_locked=True)
            if free.filter(status__in=ACTIVE).exists():
                row_of(self.work).update(**fields)
                self._written = progress
