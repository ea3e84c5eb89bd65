"""The steps of a run: the base classifier on every row, the LLM on the unsure ones, the metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from shortlist import classifiers
from shortlist.platform.errors import InputError
from shortlist.platform.label_values import named
from shortlist.platform.llm import llm_calls
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Prediction, Route, Run, Source
from shortlist.platform.models.runs import PENDING
from shortlist.platform.review import annotations
from shortlist.platform.review.reopening import leave_bulk_accepts
from shortlist.platform.runs import pairs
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

# The rows that wait for the LLM, a field's copies of a text together, the most promising first.
PENDING_GROUPS = """
    SELECT array_agg(p.row_id ORDER BY p.row_id) AS row_ids, p.run_id
    FROM platform_prediction p JOIN platform_row r ON r.id = p.row_id
    WHERE p.run_id = ANY(%(runs)s) AND p.llm_gain IS NOT NULL
    GROUP BY p.run_id, md5(r.text) ORDER BY max(p.llm_gain) DESC, min(p.row_id), p.run_id
"""


class NewRow(NamedTuple):
    id: int
    text: str
    text_key: int


class Answers(NamedTuple):
    """What one part of a run says of some rows."""

    part: Run
    predictions: "list[classifiers.Prediction]"
    splits: list[int]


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
    # An upper field comes first, as its answer can make a question of the lower one pointless.
    for part in pairs.runs_downward(run):
        if part.predictions.filter(PENDING).exists():
            run.begin_stage("Asking the LLM")
            return _llm_steps(part)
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
    loaded = [model_files.classifier_of(part.model) for part in run.parts]
    with model_files.encoder_errors():
        by_field = classifiers.predict_fields(loaded, [row.text for row in rows])
    keys = [row.text_key for row in rows]
    answers = [
        Answers(part, predictions, classifier.fitted.splits(keys).tolist())
        for part, classifier, predictions in zip(run.parts, loaded, by_field, strict=True)
    ]
    store_predictions(run, lease, rows, answers)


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
        store_predictions(run, lease, rows, [Answers(part, [failed], [0]) for part in run.parts])
    return []


def forget_failures(run: Run) -> None:
    """What stopped the workers may be over, so those rows get another try. Reviewed ones stay."""
    of_run = Prediction.objects.filter(run__in=run.parts)
    failed = of_run.filter(needs_review=True, review_reason="failed").values_list("row", flat=True)
    of_failed = of_run.filter(row__in=list(failed))
    reviewed = Exists(annotations.decisions(run.project).filter(prediction=OuterRef("pk")))
    closed = of_failed.filter(reviewed | Q(bulk_accept__isnull=False)).values("row")
    going = of_failed.exclude(row__in=closed)
    settled = going.exclude(row__in=of_failed.filter(PENDING).values("row"))
    count = settled.filter(run=run).count()
    if going.delete()[0]:
        run.store(done=F("done") - count, metrics={})


def _stop_if_hopeless(run: Run) -> None:
    failures = run.predictions.filter(needs_review=True, review_reason="failed").count()
    if failures >= max(TOLERATED_FAILURES, run.whole.done / 2):
        raise InputError(
            f"{failures} rows in turn stopped their worker. The worker's log says why."
        )


def _unclassified(run: Run, start: int, stop: int) -> list[NewRow]:
    chunk = run.dataset.rows.filter(position__gte=start, position__lt=stop).order_by("position")
    rows = [NewRow(*values) for values in chunk.values_list(*NewRow._fields)]
    stored = run.predictions.filter(row_id__gte=rows[0].id, row_id__lte=rows[-1].id)
    classified = set(stored.values_list("row_id", flat=True))
    return [row for row in rows if row.id not in classified]


def store_predictions(
    run: Run, lease: Lease, rows: list[NewRow], answers: list[Answers], *, replaces: bool = False
) -> None:
    """All fields of a row come together, so the first field's tell which rows are classified."""
    by_part = {each.part: _records(rows, each) for each in answers}
    with _writing(run, lease), connection.cursor() as cursor:
        # A labelling replaces its guesses. They keep their ids, which people are answering by.
        earlier = run.predictions.filter(row__in=[row.id for row in rows] if replaces else [])
        ids = dict(earlier.values_list("row", "pk"))
        earlier.delete()
        keys = {row.text_key for row in rows}
        for part, records in by_part.items():
            decisions = annotations.standing(part.field).filter(text_key__in=keys)
            decided = dict(decisions.values_list("text_key", "pk"))
            for row, record in zip(rows, records, strict=True):
                record["annotation_id"] = decided.get(row.text_key)
                if ids:
                    record["id"] = ids[row.id]
            with cursor.copy(
                f"COPY platform_prediction ({', '.join(records[0])}) FROM STDIN"
            ) as copy:
                for record in records:
                    copy.write_row(list(record.values()))
        waiting = {
            record["row_id"]
            for records in by_part.values()
            for record in records
            if record["llm_gain"] is not None
        }
        run.store(done=F("done") + len(rows) - len(waiting) - len(ids))


def _records(rows: list[NewRow], answers: Answers) -> list[dict[str, Any]]:
    part, truths = answers.part, {}
    if part.labelled_count:
        # As one array: Django takes long over a list of thousands.
        found = part.field.annotations.filter(source=Source.FILE).extra(
            where=["row_id = ANY(%s)"], params=[[row.id for row in rows]]
        )
        said = found.order_by().values_list("row", part.field.column)
        truths = {pk: named(ids, part.label_names) for pk, ids in said}
    return [
        columns_of(prediction)
        | {
            "run_id": part.pk,
            "row_id": row.id,
            "in_training": split,
            "true_label": truths.get(row.id, ""),
        }
        for row, prediction, split in zip(rows, answers.predictions, answers.splits, strict=True)
    ]


@contextmanager
def _writing(run: Run, lease: Lease) -> Iterator[None]:
    with lease.commit():
        lock_decisions(run.project_id, shared=True)
        yield


def _llm_steps(part: Run) -> list[Step]:
    run = part.whole
    with connection.cursor() as cursor:
        if run.max_llm_calls is not None:
            allowed = max(0, run.max_llm_calls - run.llm_calls)
            cursor.execute(
                f"{PENDING_GROUPS} LIMIT 1 OFFSET %(allowed)s",
                {"runs": [each.pk for each in run.parts], "allowed": allowed},
            )
            if cursor.fetchone():
                return [Step(ration, {"allowed": allowed})]
        cursor.execute(f"{PENDING_GROUPS} LIMIT {WAVE_TEXTS}", {"runs": [part.pk]})
        groups = [row_ids for row_ids, _ in cursor.fetchall()]
    rationed = part.predictions.filter(needs_review=True, review_reason="llm_budget").exists()
    size, place = (
        llm_calls.calls_a_job(run.project_id, llm_of(part.model).digest),
        run.parts.index(part),
    )
    return [
        _llm_step(groups[at : at + size], rationed, place) for at in range(0, len(groups), size)
    ]


def _llm_step(groups: list[list[int]], rationed: bool, place: int) -> Step:
    return Step(ask_llm, {"groups": groups, "rationed": rationed, "place": place}, queue="llm")


def ration(run: Run, lease: Lease, allowed: int) -> None:
    """Leave the LLM the texts where it helps most. The rest keep the base label, for review."""
    with _writing(run, lease), connection.cursor() as cursor:
        cursor.execute(
            f"""
            UPDATE platform_prediction SET llm_gain = NULL, review_reason = 'llm_budget'
            WHERE run_id = ANY(%(runs)s) AND (run_id, row_id) IN (
                SELECT run_id, unnest(row_ids) FROM ({PENDING_GROUPS} OFFSET %(allowed)s) rest
            )
            """,
            {"runs": [part.pk for part in run.parts], "allowed": allowed},
        )
        run.store(done=run.total - _waiting_rows(run).count())


def _waiting_rows(run: Run) -> QuerySet[Any]:
    return Prediction.objects.filter(PENDING, run__in=run.parts).values("row").distinct()


def ask_llm(
    run: Run, lease: Lease, groups: list[list[int]], rationed: bool, place: int = 0
) -> None:
    """`place` is that of the field among the run's parts."""
    part, copies = run.parts[place], {group[0]: group for group in groups}
    firsts = list(part.predictions.filter(PENDING, row_id__in=copies).annotate(text=F("row__text")))
    predictions = [as_classified(first) for first in firsts]
    classifier, llm = model_files.classifier_of(part.model), llm_of(part.model)
    with model_files.encoder_errors():
        questions = classifier.questions([first.text for first in firsts], predictions)
    for first, prediction, question in zip(firsts, predictions, questions, strict=True):
        call = llm_calls.ask(run.project_id, llm, question, lease.check)
        settled = classifier.settle(prediction, llm_calls.answer_of(call), rationed=rationed)
        with _writing(run, lease):
            ids = copies[first.row_id]
            count = part.predictions.filter(PENDING, row_id__in=ids).update(
                llm_call=call, **columns_of(settled)
            )
            if count and settled.label != prediction.label:
                _move_lower_fields(part, settled.label, ids)
            # An answer from before this run cost it nothing.
            made = int(count > 0 and call.created_at >= run.created_at)
            run.store(done=F("done") + _done_of(run, ids, count), llm_calls=F("llm_calls") + made)


def _move_lower_fields(upper: Run, label: str, row_ids: list[int]) -> None:
    parts = {part.model: part for part in upper.parts}
    for model, moved in pairs.moved_under(list(parts), upper.model, label):
        rows = parts[model].predictions.filter(row_id__in=row_ids)
        leave_bulk_accepts(parts[model], rows)
        rows.update(**columns_of(moved), **pairs.NO_CLASH)


def _done_of(run: Run, row_ids: list[int], settled: int) -> int:
    """Of rows that were just settled in one field, those that wait in no other."""
    if run.part_count == 1 or not settled:
        return settled
    return settled - _waiting_rows(run).filter(row__in=row_ids).count()


def rescue_groups(
    run: Run, lease: Lease, groups: list[list[int]], rationed: bool, place: int = 0
) -> list[Step]:
    if len(groups) > 1:
        return [_llm_step([group], rationed, place) for group in groups]
    _stop_if_hopeless(part := run.parts[place])
    with _writing(run, lease):
        rows = part.predictions.filter(PENDING, row_id__in=groups[0])
        count = rows.update(llm_gain=None, decided_by=Route.FALLBACK, review_reason="failed")
        run.store(done=F("done") + _done_of(run, groups[0], count))
    return []


def store_metrics(run: Run, lease: Lease) -> None:
    if any(pairs.each_pair(run)):
        with lease.commit():
            lock_decisions(run.project_id)
            pairs.review_clashes(run)
    measured = [measure(part) for part in run.parts]
    with lease.commit():
        for part, metrics in zip(run.parts, measured, strict=True):
            part.store(metrics=metrics)
