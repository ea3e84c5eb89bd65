"""Repeated, lost and crashing jobs. tests/system does the same to real processes."""

import errno

import pytest
from django.urls import reverse

from shortlist import classifiers
from shortlist.jobs import control, health, sweep
from shortlist.jobs.leases import JobLease, LeaseLostError, claim
from shortlist.jobs.models import Job, Worker
from shortlist.jobs.worker import work_once
from shortlist.logs import PrivateFormatter
from shortlist.platform.runs import classifying, runs
from shortlist.platform.training import training
from tests.fixtures import finish, import_rows, sample, skip_waits, work_off


@pytest.fixture
def planned(owner, project, model, unseen, monkeypatch):
    """A run of six chunks, none of them begun."""
    monkeypatch.setattr(classifying, "CHUNK_ROWS", 20)
    run = control.start(runs.create_run(owner, project, model, unseen))
    work_once("cpu")
    assert Job.objects.count() == 6
    return run


def answers(run):
    return list(run.predictions.order_by("row").values_list("row", "predicted_label", "confidence"))


class Killed(BaseException):
    """Passes every handler, and so leaves the job as a killed worker would."""


def work_through_kills():
    while Job.objects.exists():
        try:
            work_off()
        except Killed:
            skip_waits()


def test_a_chunk_delivered_twice_is_stored_once(run, planned):
    for job in list(Job.objects.all()):
        job.pk = None
        job.save()
    work_once("cpu")
    work_once("cpu")
    planned.refresh_from_db()
    assert planned.done == 20
    assert answers(finish(planned)) == answers(run)


def test_a_worker_that_lost_its_lease_writes_nothing(planned):
    late = claim(Job.objects.all())
    assert claim(Job.objects.filter(pk=late.pk)) is None
    skip_waits()
    assert claim(Job.objects.all()).pk == late.pk
    with pytest.raises(LeaseLostError):
        classifying.classify_rows(planned, JobLease(late, planned), **late.arguments)
    assert not planned.predictions.exists()


def test_cancel_keeps_what_is_done_and_resume_does_the_rest(owner, run, planned):
    work_once("cpu")
    control.cancel(owner, planned)
    work_off()
    kept = set(planned.predictions.values_list("pk", flat=True))
    assert (planned.status, planned.done, len(kept)) == ("cancelled", 20, 20)
    assert answers(finish(control.resume(owner, planned))) == answers(run)
    assert kept < set(planned.predictions.values_list("pk", flat=True))


def test_a_small_job_passes_a_backlog(owner, project, model, planned):
    work_once("cpu")
    small = control.start(
        training.create_model(owner, project, [model.datasets.get()], preset="cicle")
    )
    while small.is_active:
        work_once("cpu")
        small.refresh_from_db()
    assert planned.predictions.count() == 20


@pytest.mark.parametrize("crash", [Killed, MemoryError])
def test_a_row_that_always_crashes_fails_alone(run, planned, monkeypatch, crash):
    poison, predict = sample("test")[33]["text"], classifiers.predict_fields

    def fragile(loaded, texts):
        if poison in texts:
            raise crash
        return predict(loaded, texts)

    monkeypatch.setattr(classifiers, "predict_fields", fragile)
    work_through_kills()
    planned.refresh_from_db()
    assert (planned.status, planned.metrics["review_reasons"]["failed"]) == ("succeeded", 1)
    assert [
        n for n, (a, b) in enumerate(zip(answers(planned), answers(run), strict=True)) if a != b
    ] == [33]


def test_a_run_whose_every_row_crashes_gives_up_and_resume_tries_them_again(
    owner, run, planned, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(classifiers, "predict_fields", lambda *_: 1 / 0)
        assert "stopped their worker" in finish(planned, "failed").error
    assert planned.predictions.count() == classifying.TOLERATED_FAILURES
    assert control.resume(owner, planned).done == 0
    assert answers(finish(planned)) == answers(run)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (Killed(), "stopped 3 times"),
        (OSError(errno.ENOSPC, "full"), "disk is full"),
        (KeyError("a user's secret text"), "unexpected KeyError"),
    ],
)
def test_training_that_always_crashes_fails_with_a_reason(
    owner, project, dataset, monkeypatch, caplog, error, cause
):
    def fit(*_, **__):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(classifiers, "fit_fields", fit)
        model = control.start(training.create_model(owner, project, [dataset], preset="cicle"))
        work_through_kills()
    model.refresh_from_db()
    assert (model.status, cause in model.error) == ("failed", True)
    assert "secret" not in "".join(
        PrivateFormatter().format(_unformatted(r)) for r in caplog.records
    )
    finish(control.resume(owner, model))


def _unformatted(record):
    record.exc_text = None
    return record


def test_the_sweep_starts_work_that_nobody_started(owner, project):
    dataset = import_rows(owner, project, sample("test"))
    model = training.create_model(owner, project, [dataset], preset="cicle")
    Worker.objects.all().delete()
    sweep.sweep()
    assert health.unattended_queues() == ["cpu"]
    work_off()
    model.refresh_from_db()
    assert model.is_ready


def test_the_progress_bar_says_what_queued_work_waits_for(owner, project, dataset, client):
    first, second = (control.start(training.create_model(owner, project, [dataset])) for _ in "12")
    claim(Job.objects.filter(work_id=first.pk))
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    bars = [
        client.get(reverse("work-progress", args=["model", m.pk])).text for m in (first, second)
    ]
    assert ["The workers are busy with 1 training." in bar for bar in bars] == [False, True]
