"""Reviewing predictions: deciding, undoing, and accepting a whole list."""

from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.utils import timezone

from shortlist.platform import activity, review_queue
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.labels import find_label
from shortlist.platform.models import AuditRow, Origin, Prediction, Review, Role, Run, User
from shortlist.platform.predictions import Filters, find_predictions

MAX_BULK_ROWS = 10_000


@transaction.atomic
def review_prediction(
    user: User, prediction: Prediction, label: str | None, *, replaces: int | None = None
) -> Review:
    """Record the right label; None says that none fits.

    Overruling somebody else's review takes its id as `replaces`, which shows that it was seen.
    """
    run = prediction.run
    require(user, run.project, Role.REVIEWER)
    chosen = None if label is None else find_label(run.project, label)
    standing = _lock(prediction).review
    if standing and standing.user_id != user.pk and standing.pk != replaces:
        who, what = standing.user or "Somebody", standing.label_name or "none of these"
        raise ConflictError(
            f"{who} has already chosen “{what}” for this row, in review {standing.pk}.",
            "replaces",
        )
    audited = AuditRow.objects.filter(prediction=prediction).exists()
    prediction.review = Review.objects.create(
        project=run.project,
        row_id=prediction.row_id,
        prediction=prediction,
        label=chosen,
        label_name=chosen.name if chosen else "",
        origin=Origin.AUDIT if audited else Origin.QUEUE,
        user=user,
    )
    prediction.save(update_fields=["review"])
    prediction.holds.all().delete()
    activity.record_once(user, run.project, "reviewed", f"rows of {run}")
    return prediction.review


@transaction.atomic
def undo_review(user: User, review: Review) -> None:
    """Take back one's own review or correction. The one before it stands again."""
    require(user, review.project, Role.REVIEWER)
    if review.user_id != user.pk:
        raise PermissionDenied("Only its author can undo a review. Review the row again instead.")
    if review.undone_at:
        return
    prediction = _lock(review.prediction) if review.prediction else None
    if prediction and prediction.review_id != review.pk:
        raise ConflictError("This row has been reviewed again since.")
    review.undone_at = timezone.now()
    review.save(update_fields=["undone_at"])
    if prediction:
        prediction.review = prediction.reviews.filter(undone_at=None).first()
        prediction.save(update_fields=["review"])
        review_queue.hold(user, prediction)


def last_review(user: User, run: Run) -> Review | None:
    """What undo would take back."""
    own = Review.objects.filter(user=user, prediction__run=run, undone_at=None)
    return own.exclude(origin=Origin.BULK).first()


@transaction.atomic
def accept_all(user: User, run: Run, filters: Filters) -> int:
    """Confirm the predicted label of each matching row, and say how many there were.

    Rows that have a review, wait for the LLM or belong to the audit are left alone.
    """
    require(user, run.project, Role.REVIEWER)
    matching = find_predictions(run, filters).select_related(None)
    unchecked = matching.filter(review=None, llm_gain=None, audit_row=None).exclude(
        predicted_label=""
    )
    locked = unchecked.select_for_update(of=["self"], no_key=True)
    rows = list(locked.values_list("pk", "row_id", "predicted_label")[: MAX_BULK_ROWS + 1])
    if len(rows) > MAX_BULK_ROWS:
        raise InputError(f"More than {MAX_BULK_ROWS:,} rows match. Narrow the list first.")
    labels = {name: find_label(run.project, name) for name in {name for _, _, name in rows}}
    reviews = Review.objects.bulk_create(
        Review(
            project=run.project,
            row_id=row_id,
            prediction_id=pk,
            label=labels[name],
            label_name=labels[name].name,
            origin=Origin.BULK,
            user=user,
        )
        for pk, row_id, name in rows
    )
    with connection.cursor() as cursor:
        cursor.execute(
            """
            UPDATE platform_prediction p SET review_id = r.id FROM platform_review r
            WHERE r.id = ANY(%s::bigint[]) AND p.id = r.prediction_id
            """,
            [[review.pk for review in reviews]],
        )
    if reviews:
        activity.record(user, run.project, "reviewed", f"{len(reviews):,} rows of {run} at once")
    return len(reviews)


def _lock(prediction: Prediction) -> Prediction:
    return Prediction.objects.select_for_update(no_key=True).get(pk=prediction.pk)
