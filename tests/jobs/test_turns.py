"""No project's jobs hold up another project's, however many or slow they are."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from django.db import connection

from shortlist.jobs import control
from shortlist.jobs.long_steps import claim_within_limit
from shortlist.jobs.models import Job
from shortlist.jobs.worker import work_once
from shortlist.platform.datasets import datasets
from shortlist.platform.models import Delivery, Pull, WebhookOrigin
from shortlist.platform.projects import projects, webhooks
from tests.fixtures import csv_file, sample

THREADS = 16


def upload(owner, project):
    return control.start(datasets.upload_dataset(owner, project, csv_file(sample("new")[:5]), {}))


def tell(project, messages, receivers=1):
    """Queues so many messages for each of so many new webhooks. No test here sends one."""
    origin, _ = WebhookOrigin.objects.get_or_create(origin="http://receiver.invalid")
    for _ in range(receivers):
        project.webhooks.create(origin=origin, url=origin.origin)
    for delivery in webhooks.send(project.pk, [{}] * messages):
        control.start(delivery)


@pytest.fixture
def hold(platform, settings):
    """Gives a function with which one more thread of an LLM worker takes a job and keeps it."""
    settings.WORKER_TASKS = THREADS

    def claim_in_a_thread():
        thread, held = threads.enter_context(ThreadPoolExecutor(1)), ExitStack()
        threads.callback(thread.submit, lambda: (held.close(), connection.close()))
        claiming = claim_within_limit(Job.objects.filter(queue="llm"))
        return thread.submit(held.enter_context, claiming).result()

    with ExitStack() as threads:
        yield claim_in_a_thread


@pytest.mark.parametrize("is_older", [True, False])
def test_an_import_passes_the_many_jobs_of_another_project(owner, project, is_older):
    other = projects.create_project(owner, "Other")
    calm, busy = (project, other) if is_older else (other, project)
    backlog = [upload(owner, busy) for _ in range(10)]
    dataset = upload(owner, calm)
    for _ in range(6):  # An import has three jobs, and the other project gets as many turns.
        work_once("cpu")
    for work in (dataset, *backlog):
        work.refresh_from_db()
    assert dataset.is_ready
    assert [work.status for work in backlog] == ["running"] * 3 + ["queued"] * 7


def test_a_hanging_receiver_leaves_threads_to_other_webhooks_and_projects(owner, project, hold):
    tell(project, 5)
    assert [bool(hold()) for _ in range(3)] == [True, True, False]
    tell(project, 5, receivers=3)
    taken = [hold() for _ in range(3)]
    assert taken.pop() is None
    assert project.webhooks.first() not in {
        Delivery.objects.get(pk=job.work_id).webhook for job in taken
    }
    tell(other := projects.create_project(owner, "Other"), 1)
    assert hold().project_id == other.pk


def test_hanging_receivers_of_many_projects_leave_threads_to_the_llm(owner, hold):
    for number in range(8):
        tell(projects.create_project(owner, f"Project {number}"), 2)
    assert sum(bool(hold()) for _ in range(THREADS - 1)) == THREADS - 2
    Job.objects.create(kind=Pull.work_kind, work_id=0, queue="llm", project_id=2**40)
    assert hold().kind == Pull.work_kind
