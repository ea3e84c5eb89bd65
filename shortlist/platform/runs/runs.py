"""Asking for a run, and what to expect of one."""

import time
from dataclasses import dataclass

from django.db import transaction

from shortlist import classifiers
from shortlist.platform.datasets.rows import sample_rows
from shortlist.platform.llm import llm_calls, servers
from shortlist.platform.models import Dataset, Model, Project, Role, Run, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import next_number, require_ready
from shortlist.platform.training import model_files

ESTIMATE_ROWS = 400


@dataclass(frozen=True)
class Estimate:
    """What a sample suggests of a run. Copies share a call, so `llm_calls` is an upper estimate."""

    rows: int
    sampled_rows: int
    llm_calls: int
    # The rows that go to review for sure, and with those that the LLM may yet settle.
    review_rows_least: int
    review_rows_most: int
    # For one CPU core.
    base_seconds: float
    # None until the project has timed a call to this LLM.
    llm_seconds: float | None


@transaction.atomic
def create_run(
    user: User, project: Project, model: Model, dataset: Dataset, max_llm_calls: int | None = None
) -> Run:
    require(user, project, Role.EDITOR)
    number = next_number(project, "run")  # Its lock keeps both from being deleted meanwhile.
    require_ready(project, model, "model")
    require_ready(project, dataset, "dataset")
    dataset.refresh_from_db(fields=["row_count"])  # The lock may have waited for an erasure.
    run = None
    for part in model.parts:
        made = Run.objects.create(
            project=project,
            field_id=part.field_id,
            model=part,
            leader=run,
            part_count=model.part_count,
            dataset=dataset,
            number=number,
            max_llm_calls=max_llm_calls,
            total=dataset.row_count,
            created_by=user,
        )
        run = run or made
    assert run is not None
    activity.record(user, project, "started", f"{run}: {model} on “{dataset}”")
    return run


def estimate_run(
    user: User, project: Project, model: Model, dataset: Dataset, max_llm_calls: int | None = None
) -> Estimate:
    """Runs the base classifier on a sample, which takes about a second. No LLM is called."""
    require(user, project, Role.EDITOR)
    require_ready(project, model, "model")
    require_ready(project, dataset, "dataset")
    texts = list(sample_rows(dataset, ESTIMATE_ROWS).values_list("text", flat=True))
    loaded = [model_files.classifier_of(part) for part in model.parts]
    started = time.perf_counter()
    with model_files.encoder_errors():
        rows = list(zip(*classifiers.predict_fields(loaded, texts), strict=True))
    seconds = time.perf_counter() - started
    scale = dataset.row_count / len(texts)
    wanted = round(scale * sum(p.llm_gain is not None for row in rows for p in row))
    calls = wanted if max_llm_calls is None else min(wanted, max_llm_calls)
    unsure = round(scale * sum(any(p.review_reason for p in row) for row in rows))
    llm_seconds = None if calls else 0.0
    llm = next((part.llm for part in model.parts if part.llm), None)
    if llm and (pace := llm_calls.seconds_a_call(project.pk, llm["digest"])):
        llm_seconds = calls * pace / max(1, servers.total_slots())
    return Estimate(
        rows=dataset.row_count,
        sampled_rows=len(texts),
        llm_calls=calls,
        review_rows_least=max(0, unsure - calls),
        review_rows_most=unsure,
        base_seconds=seconds * scale,
        llm_seconds=llm_seconds,
    )
