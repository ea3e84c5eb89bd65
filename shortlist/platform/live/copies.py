"""Closing the copies of decided texts that came while the decisions were locked.

A caller never waits for that lock. Its rows are stored open, and are matched here soon after.
"""

from collections import Counter

from django.db import transaction
from django.db.models.functions import TruncDate

from shortlist.platform.annotations import annotations
from shortlist.platform.live import telling
from shortlist.platform.live.rows import runs_of
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Annotation, LiveRow, Prediction, Project, Run, Tally
from shortlist.platform.runs import pairs

ROWS_AT_ONCE = 1000


def match_all() -> None:
    unmatched = LiveRow.objects.filter(is_unmatched=True)
    for project in Project.objects.filter(pk__in=unmatched.values("project")):
        for _ in range(0, unmatched.filter(project=project).count(), ROWS_AT_ONCE):
            with transaction.atomic():
                lock_decisions(project.pk)
                match(project)


def match(project: Project) -> None:
    """Call with the decisions locked."""
    unmatched = project.live_rows.filter(is_unmatched=True).order_by("pk")
    if not (keys := dict(unmatched.values_list("pk", "row__text_key")[:ROWS_AT_ONCE])):
        return
    LiveRow.objects.filter(pk__in=keys).update(is_unmatched=False)
    if not (decisions := annotations.standing(project).filter(text_key__in=set(keys.values()))):
        return
    for run in runs_of(project):
        closed: set[int] = set()
        for part in run.parts:
            standing = {x.text_key: x for x in decisions if x.field_id == part.field_id}
            decided = {row: standing[key] for row, key in keys.items() if key in standing}
            closed.update(keys[row] for row in _close(part, decided))
        if run.part_count > 1:
            pairs.review_clashes(run, closed)


def _close(run: Run, decided: dict[int, Annotation]) -> list[int]:
    """Gives the rows that were still open."""
    rows = run.predictions.filter(row__in=decided, annotation=None)
    found = list(rows.annotate(day=TruncDate("row__live__created_at")))
    waiting = [each.pk for each in found if each.review_reason]
    for each in found:
        each.annotation = decided[each.row_id]
    Prediction.objects.bulk_update(found, ["annotation"])
    labelled = Counter(each.day for each in found if decided[each.row_id].ids is not None)
    Tally.objects.bulk_create(
        Tally(field_id=run.field_id, day=day, labelled=count) for day, count in labelled.items()
    )
    telling.tell(run.project_id, waiting)
    return [each.row_id for each in found]
