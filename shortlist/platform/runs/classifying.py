"""The steps of a run: the base classifier on every row, the LLM on the unsure ones, the metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db import connection
from django.db.models import Count, Exists, F, OuterRef

from shortlist import classifiers
from shortlist.platform.errors import InputError
from shortlist.platform.llm import llm_calls
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Route, Run
from shortlist.platform.models.runs import PENDING
from shortlist.platform.review import annotations
from shortlist.platform.runs.metrics import measure
from shortlist.platform.runs.predictions import as_classified, columns_of
from shortlist.platform.training import model_files
from shortlist.platform.training.fitting import llm_of
from shortlist.platform.work import Lease, Step

CHUNK_ROWS = 2000
# The LLM's work is planned this many distinct texts at a time.
WAVE_TEXTS = 20_000
RESCUE_PARTS = 16
TOLERATED_FAILURES = 25

# The rows that wait for the LLM, copies of a text together, the most promising first.
PENDING_GROUPS = """
    SELECT array_agg(p.row_id ORDER BY p.row_id) AS row_ids
    FROM platform_prediction p JOIN platform_row r ON r.id = p.row_id
    WHERE p.run_id = %(run)s AND p.llm_gain IS NOT NULL
    GROUP BY md5(r.text) ORDER BY max(p.llm_gain) DESC, min(p.row_id)
"""


class NewRow(NamedTuple):
    id: int
    text: str
    text_key: int
    file_label: int | None


def plan(run: Run) -> list[Step]:
    if run.metrics:
        return []
    if run.predictions.count() < run.total:
        run.begin_stage("Classifying")
        return _base_steps(run)
    if run.total > 10 * CHUNK_ROWS:
        # Until autovacuum comes by, the planner would take this run for an empty one.
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE (SKIP_LOCKED) platform_prediction, platform_row")
    if run.predictions.filter(PENDING).exists():
        run.begin_stage("Asking the LLM")
        return _llm_steps(run)
    run.begin_stage("Measuring")
    return [Step(store_metrics)]


def _base_steps(run: Run) -> list[Step]:
    chunks = run.predictions.values_list(F("row__position") / CHUNK_ROWS).annotate(Count("pk"))
    whole = {chunk * CHUNK_ROWS for chunk, rows in chunks if rows == CHUNK_ROWS}
    return [
        _base_step(start, min(start + CHUNK_ROWS, run.total))
        for start in range(0, run.total, CHUNK_ROWS)
        if start not in whole
    ]


def _base_step(start: int, stop: int) -> Step:
    return Step(classify_rows, {"start": start, "stop": stop})


def classify_rows(run: Run, lease: Lease, start: int, stop: int) -> None:
    if not (rows := _unclassified(run, start, stop)):
        return
    classifier = model_files.classifier_of(run.model)
    with model_files.encoder_errors():
        predictions = classifier.predict([row.text for row in rows])
    splits = classifier.fitted.splits([row.text_key for row in rows]).tolist()
    store_predictions(run, lease, rows, predictions, splits)


def rescue_rows(run: Run, lease: Lease, start: int, stop: int) -> list[Step]:
    """Close in on the row that brings workers down, and record it as failed."""
    if stop - start > 1:
        size = -(-(stop - start) // RESCUE_PARTS)
        return [_base_step(at, min(at + size, stop)) for at in range(start, stop, size)]
    _stop_if_hopeless(run)
    if rows := _unclassified(run, start, stop):
        failed = classifiers.Prediction(
            label="",
            base_label="",
            confidence=0.0,
            probabilities={},
            shortlist=[],
            decided_by=Route.FALLBACK,
            review_reason="failed",
            priority=0.0,
            novelty=0.0,
            llm_gain=None,
        )
        store_predictions(run, lease, rows, [failed], [0])
    return []


def forget_failures(run: Run) -> None:
    """What stopped the workers may be over, so those rows get another try. Reviewed ones stay."""
    reviewed = annotations.decisions(run.project).filter(prediction=OuterRef("pk"))
    failed = run.predictions.filter(needs_review=True, review_reason="failed", bulk_accept=None)
    if count := failed.exclude(Exists(reviewed)).delete()[0]:
        run.store(done=F("done") - count, metrics={})


def _stop_if_hopeless(run: Run) -> None:
    failures = run.predictions.filter(needs_review=True, review_reason="failed").count()
    if failures >= max(TOLERATED_FAILURES, run.done / 2):
        raise InputError(
            f"{failures} rows in turn stopped their worker. The worker's log says why."
        )


def _unclassified(run: Run, start: int, stop: int) -> list[NewRow]:
    chunk = run.dataset.rows.filter(position__gte=start, position__lt=stop).order_by("position")
    chunk = chunk.annotate(file_label=annotations.file_label_of("pk"))
    rows = [NewRow(*values) for values in chunk.values_list(*NewRow._fields)]
    stored = run.predictions.filter(row_id__gte=rows[0].id, row_id__lte=rows[-1].id)
    classified = set(stored.values_list("row_id", flat=True))
    return [row for row in rows if row.id not in classified]


def store_predictions(
    run: Run,
    lease: Lease,
    rows: list[NewRow],
    predictions: "list[classifiers.Prediction]",
    splits: list[int],
    *,
    replaces: bool = False,
) -> None:
    names = run.label_names if run.dataset.labelled_count else {}
    records = [
        columns_of(prediction)
        | {
            "run_id": run.pk,
            "row_id": row.id,
            "in_training": split,
            "true_label": names.get(row.file_label, ""),
        }
        for row, prediction, split in zip(rows, predictions, splits, strict=True)
    ]
    with _writing(run, lease), connection.cursor() as cursor:
        keys = {row.text_key for row in rows}
        decisions = annotations.standing(run.project).filter(text_key__in=keys)
        decided = dict(decisions.values_list("text_key", "pk"))
        # A labelling replaces its guesses. They keep their ids, which people are answering by.
        earlier = run.predictions.filter(row__in=[row.id for row in rows] if replaces else [])
        ids = dict(earlier.values_list("row", "pk"))
        earlier.delete()
        for row, record in zip(rows, records, strict=True):
            record["annotation_id"] = decided.get(row.text_key)
            if ids:
                record["id"] = ids[row.id]
        with cursor.copy(f"COPY platform_prediction ({', '.join(records[0])}) FROM STDIN") as copy:
            for record in records:
                copy.write_row(list(record.values()))
        settled = sum(prediction.llm_gain is None for prediction in predictions)
        run.store(done=F("done") + settled - len(ids))


@contextmanager
def _writing(run: Run, lease: Lease) -> Iterator[None]:
    with lease.commit():
        lock_decisions(run.project_id, shared=True)
        yield


def _llm_steps(run: Run) -> list[Step]:
    with connection.cursor() as cursor:
        if run.max_llm_calls is not None:
            allowed = max(0, run.max_llm_calls - run.llm_calls)
            cursor.execute(
                f"{PENDING_GROUPS} LIMIT 1 OFFSET %(allowed)s", {"run": run.pk, "allowed": allowed}
            )
            if cursor.fetchone():
                return [Step(ration, {"allowed": allowed})]
        cursor.execute(f"{PENDING_GROUPS} LIMIT {WAVE_TEXTS}", {"run": run.pk})
        groups = [row_ids for (row_ids,) in cursor.fetchall()]
    rationed = run.predictions.filter(needs_review=True, review_reason="llm_budget").exists()
    size = llm_calls.calls_a_job(run.project_id, llm_of(run.model).digest)
    return [_llm_step(groups[at : at + size], rationed) for at in range(0, len(groups), size)]


def _llm_step(groups: list[list[int]], rationed: bool) -> Step:
    return Step(ask_llm, {"groups": groups, "rationed": rationed}, queue="llm")


def ration(run: Run, lease: Lease, allowed: int) -> None:
    """Leave the LLM the texts where it helps most. The rest keep the base label, for review."""
    with _writing(run, lease), connection.cursor() as cursor:
        cursor.execute(
            f"""
            UPDATE platform_prediction SET llm_gain = NULL, review_reason = 'llm_budget'
            WHERE run_id = %(run)s
            AND row_id IN (SELECT unnest(row_ids) FROM ({PENDING_GROUPS} OFFSET %(allowed)s) rest)
            """,
            {"run": run.pk, "allowed": allowed},
        )
        run.store(done=F("done") + cursor.rowcount)


def ask_llm(run: Run, lease: Lease, groups: list[list[int]], rationed: bool) -> None:
    copies = {group[0]: group for group in groups}
    firsts = list(run.predictions.filter(PENDING, row_id__in=copies).annotate(text=F("row__text")))
    predictions = [as_classified(first) for first in firsts]
    classifier, llm = model_files.classifier_of(run.model), llm_of(run.model)
    with model_files.encoder_errors():
        questions = classifier.questions([first.text for first in firsts], predictions)
    for first, prediction, question in zip(firsts, predictions, questions, strict=True):
        call = llm_calls.ask(run.project_id, llm, question, lease.check)
        settled = classifier.settle(prediction, llm_calls.answer_of(call), rationed=rationed)
        with _writing(run, lease):
            rows = run.predictions.filter(PENDING, row_id__in=copies[first.row_id])
            count = rows.update(llm_call=call, **columns_of(settled))
            # An answer from before this run cost it nothing.
            made = int(count > 0 and call.created_at >= run.created_at)
            run.store(done=F("done") + count, llm_calls=F("llm_calls") + made)


def rescue_groups(run: Run, lease: Lease, groups: list[list[int]], rationed: bool) -> list[Step]:
    if len(groups) > 1:
        return [_llm_step([group], rationed) for group in groups]
    _stop_if_hopeless(run)
    with _writing(run, lease):
        rows = run.predictions.filter(PENDING, row_id__in=groups[0])
        count = rows.update(llm_gain=None, decided_by=Route.FALLBACK, review_reason="failed")
        run.store(done=F("done") + count)
    return []


def store_metrics(run: Run, lease: Lease) -> None:
    metrics = measure(run)
    with lease.commit():
        run.store(metrics=metrics)
