"""The LLM's part of a run: the rows that wait for it, the most promising first."""

from collections import defaultdict
from typing import Any

from django.db import connection
from django.db.models import F, Q, QuerySet

from shortlist import classifiers
from shortlist.classifiers.model.answering import apply_answer
from shortlist.platform.annotations import llm_labels
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import Prediction, Route, Run
from shortlist.platform.models.label_values import Ids
from shortlist.platform.models.queries import among
from shortlist.platform.models.states import PENDING
from shortlist.platform.runs import pairs
from shortlist.platform.runs.classifying import stop_if_hopeless, writing
from shortlist.platform.runs.predictions import as_classified, columns_of
from shortlist.platform.runs.removing import leave_bulk_accepts
from shortlist.platform.training import model_files
from shortlist.platform.training.fitting import llm_of
from shortlist.platform.work import Lease, Step

# The rows that wait for the LLM, a field's copies of a text together, the most promising first.
PENDING_GROUPS = """
    SELECT array_agg(p.row_id ORDER BY p.row_id) AS row_ids, p.run_id
    FROM platform_prediction p JOIN platform_row r ON r.id = p.row_id
    WHERE p.run_id = ANY(%(runs)s) AND p.llm_gain IS NOT NULL
    GROUP BY p.run_id, md5(r.text) ORDER BY max(p.llm_gain) DESC, min(p.row_id), p.run_id
"""


def llm_steps(part: Run, most_texts: int) -> list[Step]:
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
        cursor.execute(f"{PENDING_GROUPS} LIMIT %(most)s", {"runs": [part.pk], "most": most_texts})
        groups = [row_ids for row_ids, _ in cursor.fetchall()]
    size, place = (
        llm_calls.calls_a_job(run.project_id, llm_of(part.trained).digest),
        run.parts.index(part),
    )
    return [
        _llm_step(groups[at : at + size], part.rationed, place)
        for at in range(0, len(groups), size)
    ]


def _llm_step(groups: list[list[int]], rationed: bool, place: int) -> Step:
    return Step(ask_llm, {"groups": groups, "rationed": rationed, "place": place}, queue="llm")


def ration(run: Run, lease: Lease, allowed: int) -> None:
    """Leave the LLM the texts where it helps most. The rest keep the base label.

    What was tested with the LLM's help no longer holds, so the thresholds without it apply.
    """
    with writing(run, lease), connection.cursor() as cursor:
        cursor.execute(
            f"SELECT run_id, row_ids FROM ({PENDING_GROUPS} OFFSET %(allowed)s) rest",
            {"runs": [part.pk for part in run.parts], "allowed": allowed},
        )
        unasked = defaultdict[int, list[int]](list)
        for run_id, row_ids in cursor:
            unasked[run_id] += row_ids
        for part in run.parts:
            if part.pk in unasked:
                _go_without(part, unasked[part.pk])
        run.store(done=run.total - waiting_rows(run).count())


def _go_without(part: Run, row_ids: list[int]) -> None:
    policy = classifiers.Policy.from_json(part.trained.policy or {})
    if classifiers.PRESETS[policy.preset].promises:
        accepted = part.predictions.filter(model_reason="", llm_call=None)
        accepted.exclude(_sure_from(policy.unaided.base)).update(model_reason="llm_budget")
    unasked = part.predictions.filter(PENDING, row__in=among(row_ids))
    sure = unasked.filter(_sure_from(policy.unaided.llm), model_reason="unsure")
    sure.update(llm_gain=None, model_reason="")
    unasked.update(llm_gain=None, model_reason="llm_budget")
    part.store(rationed=True)


def _sure_from(threshold: float | None) -> Q:
    return Q(pk=None) if threshold is None else Q(confidence__gte=threshold)


def waiting_rows(run: Run) -> QuerySet[Any]:
    return Prediction.objects.filter(PENDING, run__in=run.parts).values("row").distinct()


def ask_llm(
    run: Run, lease: Lease, groups: list[list[int]], rationed: bool, place: int = 0
) -> None:
    """`place` is that of the field among the run's parts."""
    part, copies = run.parts[place], {group[0]: group for group in groups}
    waiting = part.predictions.filter(PENDING, row_id__in=copies)
    firsts = list(waiting.annotate(text=F("row__text"), text_key=F("row__text_key")))
    predictions = [as_classified(first) for first in firsts]
    classifier, llm = model_files.classifier_of(part.trained), llm_of(part.trained)
    with model_files.encoder_errors():
        questions = classifier.questions([first.text for first in firsts], predictions)
    links = pairs.links_of([each.trained for each in run.parts])
    for first, prediction, question in zip(firsts, predictions, questions, strict=True):
        call = llm_calls.ask(run.project_id, llm, question, lease.check)
        new = apply_answer(
            classifier, links, place, prediction, llm_calls.answer_of(call), rationed
        )
        settled = new.pop(place)
        with writing(run, lease):
            ids = copies[first.row_id]
            count = part.predictions.filter(PENDING, row_id__in=ids).update(
                llm_call=call, **columns_of(settled)
            )
            if count:
                _move_lower_fields(run, new, ids)
            if count and not first.true_label and classifier.policy.may_teach(settled):
                llm_labels.record(part.field, first.row_id, first.text_key, _ids(part, settled))
            # An answer from before this run cost it nothing.
            made = int(count > 0 and call.created_at >= run.created_at)
            run.store(done=F("done") + _done_of(run, ids, count), llm_calls=F("llm_calls") + made)


def _ids(part: Run, settled: "classifiers.Prediction") -> Ids:
    ids = sorted({part.labels_today[name].pk for name in classifiers.split_tags(settled.label)})
    return ids if part.field.takes_several else ids[0]


def _move_lower_fields(
    run: Run, moved: "dict[int, classifiers.Prediction]", row_ids: list[int]
) -> None:
    for place, prediction in moved.items():
        rows = run.parts[place].predictions.filter(row_id__in=row_ids)
        leave_bulk_accepts(rows)
        rows.update(**columns_of(prediction))  # Its clashes are looked for when the run ends.


def _done_of(run: Run, row_ids: list[int], settled: int) -> int:
    """Count the rows that were just settled in one field, and wait in no other."""
    if run.part_count == 1 or not settled:
        return settled
    return settled - waiting_rows(run).filter(row__in=row_ids).count()


def rescue_groups(
    run: Run, lease: Lease, groups: list[list[int]], rationed: bool, place: int = 0
) -> list[Step]:
    if len(groups) > 1:
        return [_llm_step([group], rationed, place) for group in groups]
    stop_if_hopeless(part := run.parts[place])
    with writing(run, lease):
        rows = part.predictions.filter(PENDING, row_id__in=groups[0])
        count = rows.update(llm_gain=None, decided_by=Route.FALLBACK, model_reason="failed")
        run.store(done=F("done") + _done_of(run, groups[0], count))
    return []
