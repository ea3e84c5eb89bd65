"""Reviewing a run's predictions, one at a time or a whole list at once."""

from django.db import transaction
from django.db.models import QuerySet

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import (
    Annotation,
    AuditRow,
    BulkAccept,
    Prediction,
    Role,
    Run,
    Source,
    User,
)
from shortlist.platform.models.runs import CLOSED, UNCLOSED
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.labels import find_label
from shortlist.platform.review import annotations, review_queue
from shortlist.platform.runs.predictions import Filters, find_predictions

MAX_BULK_ROWS = 10_000


@transaction.atomic
def review_prediction(
    user: User, prediction: Prediction, label: str | None, *, replaces: int | None = None
) -> Annotation:
    """Record the right label for the row's text; None says that none fits.

    Overruling somebody else's decision takes its id as `replaces`, which shows that it was seen.
    """
    run = prediction.run
    require(user, run.project, Role.REVIEWER)
    lock_decisions(run.project_id)
    chosen = None if label is None else find_label(run.project, label)
    present = run.predictions.filter(pk=prediction.pk).first()
    if present is None:
        raise InputError(f"{run} has been deleted.")
    standing = present.annotation
    if standing and standing.user_id != user.pk and standing.pk != replaces:
        who, what = standing.user or "Somebody", standing.label_name or "none of these"
        raise ConflictError(
            f"{who} has already chosen “{what}” for this text, in review {standing.pk}.",
            "replaces",
        )
    audited = AuditRow.objects.filter(prediction=prediction).exists()
    source = Source.AUDIT if audited else Source.QUEUE
    prediction.annotation = annotations.record(user, prediction.row, chosen, source, prediction)
    prediction.holds.all().delete()
    activity.record_once(user, run.project, "reviewed", f"rows of {run}")
    return prediction.annotation


@transaction.atomic
def undo_review(user: User, decision: Annotation) -> None:
    """The row goes back to the person who undoes it."""
    annotations.undo(user, decision)
    if decision.prediction:
        review_queue.hold(user, decision.prediction)


def last_review(user: User, run: Run, *, audit: bool = False) -> Annotation | None:
    """What undo would take back in the run's queue or its audit: one's latest that still stands."""
    own = annotations.standing(run.project).filter(user=user, prediction__run=run)
    return own.filter(source=Source.AUDIT if audit else Source.QUEUE).first()


def acceptable(run: Run, filters: Filters) -> QuerySet[Prediction]:
    """The matching rows, without those that are closed, wait for the LLM or belong to the audit."""
    matching = find_predictions(run, filters).select_related(None)
    return matching.filter(UNCLOSED, audit_row=None).exclude(predicted_label="")


@transaction.atomic
def accept_all(user: User, run: Run, filters: Filters) -> BulkAccept | None:
    """Close each acceptable row with its predicted label. None if there was no such row."""
    require(user, run.project, Role.REVIEWER)
    ids = list(acceptable(run, filters).values_list("pk", flat=True)[: MAX_BULK_ROWS + 1])
    if len(ids) > MAX_BULK_ROWS:
        raise InputError(f"More than {MAX_BULK_ROWS:,} rows match. Narrow the list first.")
    lock_decisions(run.project_id)
    rows = Prediction.objects.filter(UNCLOSED, pk__in=ids)
    if not (count := rows.count()):
        return None
    accept = run.bulk_accepts.create(rows=count, user=user)
    rows.update(bulk_accept=accept)
    activity.record(user, run.project, "accepted", f"{count:,} rows of {run} at once")
    return accept


@transaction.atomic
def undo_accept(user: User, accept: BulkAccept) -> None:
    """Open its rows again. Undoing somebody else's takes an editor."""
    run = accept.run
    require(user, run.project, Role.REVIEWER if accept.user_id == user.pk else Role.EDITOR)
    lock_decisions(run.project_id)
    run.predictions.filter(CLOSED, bulk_accept=accept).update(bulk_accept=None)
    if run.bulk_accepts.filter(pk=accept.pk).delete()[0]:
        activity.record(user, run.project, "reopened", f"{accept.rows:,} rows of {run}")
