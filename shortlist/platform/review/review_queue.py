"""Handing out rows to review, each to one reviewer at a time."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from shortlist.classifiers.llm import Example
from shortlist.platform.errors import InputError
from shortlist.platform.models import Hold, Prediction, Role, Run, User
from shortlist.platform.models.runs import IN_QUEUE
from shortlist.platform.projects.access import require
from shortlist.platform.review import audits
from shortlist.platform.training import model_files
from shortlist.platform.work import WaitingError

HOLD = timedelta(minutes=10)
SKIP = timedelta(hours=12)


def queue_of(run: Run) -> QuerySet[Prediction]:
    """The rows that need review and have none, the most useful first."""
    return run.predictions.filter(IN_QUEUE).order_by("-priority", "row_id")


@transaction.atomic
def next_prediction(user: User, run: Run, *, audit: bool = False) -> Prediction | None:
    """The row that this reviewer holds, or else the best one that nobody does."""
    require(user, run.project, Role.REVIEWER)
    # Reviewers take turns here, or two could both find the same row free.
    Run.objects.select_for_update(no_key=True).values("pk").get(pk=run.pk)
    run.holds.filter(until__lte=timezone.now()).delete()
    rows = audits.open_rows(run) if audit else queue_of(run)
    # One decision closes every copy of a text, so the copies are held and skipped together.
    taken = run.holds.filter(Q(user=user, skipped=True) | (~Q(user=user) & Q(skipped=False)))
    keys = list(taken.values_list("prediction__row__text_key", flat=True))
    rows = rows.exclude(row__text_key__in=keys).select_related("row").defer("row__cells")
    held = list(run.holds.filter(user=user, skipped=False).values_list("prediction_id", flat=True))
    prediction = rows.filter(pk__in=held).first() or rows.first()
    if prediction:
        hold(user, prediction)
    return prediction


def hold(user: User, prediction: Prediction) -> None:
    Hold.objects.filter(run=prediction.run_id, user=user, skipped=False).delete()
    prediction.holds.create(run_id=prediction.run_id, user=user, until=timezone.now() + HOLD)


@transaction.atomic
def skip(user: User, prediction: Prediction) -> None:
    """Leave the row to the other reviewers."""
    require(user, prediction.run.project, Role.REVIEWER)
    prediction.holds.filter(user=user).delete()
    prediction.holds.create(
        run=prediction.run, user=user, skipped=True, until=timezone.now() + SKIP
    )


def forget_skips(user: User, run: Run) -> None:
    require(user, run.project, Role.REVIEWER)
    run.holds.filter(user=user, skipped=True).delete()


def similar_examples(prediction: Prediction, count: int = 5) -> list[Example]:
    """Labelled training rows like this one. None if the model cannot load: reviewing goes on."""
    if not prediction.base_label:
        return []  # This text has brought workers down.
    try:
        with model_files.encoder_errors():
            return model_files.classifier_of(prediction.run.model).similar(
                prediction.row.text, count
            )
    except (WaitingError, InputError):
        return []
