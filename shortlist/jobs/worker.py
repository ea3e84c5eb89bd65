"""Running one job, and what becomes of its work when the step ends, waits, fails or crashes."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet, Value
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from shortlist.jobs import control, health, sweep
from shortlist.jobs.kinds import PLANS, RESCUES, STEPS, TABLES, jobs_of, lock
from shortlist.jobs.leases import JobLease, LeaseLostError
from shortlist.jobs.long_steps import claim_within_limit
from shortlist.jobs.models import Job
from shortlist.platform.erasing import erasures
from shortlist.platform.errors import DISK_FULL, InputError, is_disk_full
from shortlist.platform.llm import servers
from shortlist.platform.models import Status, Work
from shortlist.platform.work import NeedsInputError, WaitingError

logger = logging.getLogger(__name__)
MOST_ATTEMPTS = 3
DATABASE_PATIENCE_SECONDS = 120
CRASHED = (
    f"The worker stopped {MOST_ATTEMPTS} times on the same step. "
    "It may have run out of memory; the worker's log says more."
)
# For each queue, the project whose job this process took last.
_last_project: dict[str, int] = {}


def work_once(queue: str) -> bool:
    """Run the queue's next job. Says whether there was one."""
    try:
        health.report_for_duty(queue)
        sweep.sweep_when_due()
        with claim_within_limit(_claimable(queue), _last_project.get(queue, -1)) as job:
            if job:
                _last_project[queue] = job.project_id
                _run(job)
    except (OperationalError, InterfaceError):
        logger.warning("PostgreSQL does not answer. Jobs go on when it is back.")
        connection.close()
        return False
    return job is not None


def _claimable(queue: str) -> QuerySet[Job]:
    jobs = Job.objects.filter(queue=queue)
    # One call in flight and one ready for each slot keeps the servers busy. More would only
    # lengthen the line that `classify` and small runs have to join.
    if queue == "llm":
        running = jobs.filter(health.RUNNING)
        other = ["delivery", "pull"]
        if running.exclude(kind__in=other).count() >= 2 * max(1, servers.total_slots()):
            return jobs.filter(kind__in=other)
    return jobs


def _run(job: Job) -> None:
    # The work is read after this, so a status of "queued" from here on says that there is news.
    row = TABLES[job.kind]._default_manager.filter(pk=job.work_id)
    row.filter(status=Status.QUEUED).update(
        status=Status.RUNNING, started_at=Coalesce("started_at", Value(timezone.now()))
    )
    work = row.first()
    if work is None or not work.is_active:
        Job.objects.filter(pk=job.pk).delete()
        return
    lease = JobLease(job, work)
    try:
        with lease.kept():
            outcome = _attempt(lease)
    except LeaseLostError:
        return
    except Exception as error:
        outcome = _outcome_of(lease, error)
    _record(lease, outcome)


def _attempt(lease: JobLease) -> Callable[[], None]:
    """Run the job, and return what is to be written once it is over."""
    job, work = lease.job, lease.work
    erasures.give_way(work)
    if job.attempts > MOST_ATTEMPTS:
        if job.step not in RESCUES:
            raise InputError(CRASHED)
        parts = RESCUES[job.step](work, lease, **job.arguments)
        return partial(control.add_steps, work, parts, turn=job.turn, attempts=1)
    if job.step:
        STEPS[job.step](work, lease, **job.arguments)
        return lease.stop_waiting
    if steps := PLANS[type(work)](work):
        return partial(control.add_steps, work, steps)
    return partial(_succeed, work)


def _succeed(work: Work) -> None:
    """Work that was requeued while its plan was being asked is planned once more instead."""
    if lock(work) != Status.QUEUED:
        control.end(work, Status.SUCCEEDED)


def _outcome_of(lease: JobLease, error: Exception) -> Callable[[], None]:
    fail = partial(control.end, lease.work, Status.FAILED)
    if isinstance(error, WaitingError):
        return partial(_wait, lease, error)
    if isinstance(error, NeedsInputError):
        return partial(control.end, lease.work, Status.NEEDS_INPUT, str(error))
    if isinstance(error, InputError):
        return partial(fail, str(error))
    if is_disk_full(error):
        return partial(fail, DISK_FULL)
    logger.error("%s raised an error", lease.job, exc_info=error)
    if connection.connection is None or not connection.is_usable():
        return partial(_wait, lease, WaitingError("PostgreSQL was out of reach.", seconds=1))
    if lease.job.attempts > MOST_ATTEMPTS or (
        lease.job.attempts == MOST_ATTEMPTS and lease.job.step not in RESCUES
    ):
        return partial(
            fail,
            f"Shortlist met an unexpected {type(error).__name__}. The worker's log says where.",
        )
    return partial(_put_back, lease, lease.job.attempts)


def _wait(lease: JobLease, waiting: WaitingError) -> None:
    """Waiting costs no attempt, and the work's other jobs would only meet the same outage."""
    _put_back(lease, lease.job.attempts - 1)
    later = Now() + timedelta(seconds=waiting.seconds)
    jobs_of(lease.work).filter(lease=None, ready_at__lte=Now()).update(ready_at=later)
    lease.work.store(status=Status.WAITING, error=str(waiting), paced_from=F("done"))


def _put_back(lease: JobLease, attempts: int) -> None:
    lease.row.update(lease=None, ready_at=Now(), attempts=attempts)


def _record(lease: JobLease, outcome: Callable[[], None]) -> None:
    """Write the outcome. A restart of PostgreSQL is sat out, or it would count as a crash."""
    deadline = time.monotonic() + DATABASE_PATIENCE_SECONDS
    while True:
        try:
            with _closing(lease):
                outcome()
        except LeaseLostError:
            return
        except (OperationalError, InterfaceError):
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(1)
        else:
            return


@contextmanager
def _closing(lease: JobLease) -> Iterator[None]:
    """Remove the job, unless it was put back. After the last one the plan is asked again."""
    with transaction.atomic():
        lock(lease.work)
        if not lease.row.select_for_update().exists():
            raise LeaseLostError
        yield
        lease.row.delete()
        control.start(lease.work)
