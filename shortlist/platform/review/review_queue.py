"""Handing out rows to review, each to one reviewer at a time."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from shortlist.classifiers.llm import Example
from shortlist.platform.errors import InputError
from shortlist.platform.locks import lock_decisions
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


@dataclass(frozen=True)
class Handed:
    predictions: list[Prediction]
    # Whether they are an audit's checks, whose answers the reviewer must not see.
    blind: bool


@transaction.atomic
def hand_out(user: User, run: Run, count: int = 1, *, audit: bool = False) -> Handed:
    """The rows that this reviewer holds, and then the best ones that nobody does.

    An audit's checks come before the queue, even those that were skipped. With `audit`, nothing
    else is handed out.
    """
    require(user, run.project, Role.REVIEWER)
    # Reviewers take turns here, or two could both find the same row free.
    lock_decisions(run.project_id)
    run.holds.filter(until__lte=timezone.now()).delete()
    found = _free(user, run, audits.open_checks(run), count)
    under_way = audits.audit_of(run) if len(found) < count else None
    while under_way and under_way.checks_left:
        drawn = run.audit_rows.count()
        audits.advance(under_way, wanted=count - len(found))
        found = _free(user, run, audits.open_checks(run), count)
        # A new check may be a copy of a text that is already checked, or held by somebody else.
        if found or run.audit_rows.count() <= drawn:
            break
    blind = bool(found)
    skipped = run.holds.filter(user=user, skipped=True).values("prediction")
    if not (blind or audit or audits.open_checks(run).filter(pk__in=skipped).exists()):
        found = _free(user, run, queue_of(run), count)
    hold(user, run, found)
    return Handed(found, blind)


def _free(user: User, run: Run, rows: QuerySet[Prediction], count: int) -> list[Prediction]:
    """One decision closes every copy of a text, so copies are held and skipped together."""
    taken = run.holds.filter(Q(user=user, skipped=True) | (~Q(user=user) & Q(skipped=False)))
    keys = set(taken.values_list("prediction__row__text_key", flat=True))
    held = list(run.holds.filter(user=user, skipped=False).values_list("prediction_id", flat=True))
    rows = rows.select_related("row").defer("row__cells")
    found: list[Prediction] = []
    for source in (rows.filter(pk__in=held), rows):
        while len(found) < count and (
            more := source.exclude(row__text_key__in=keys)[: count - len(found)]
        ):
            for prediction in more:
                if prediction.row.text_key not in keys:
                    keys.add(prediction.row.text_key)
                    found.append(prediction)
    return found


def hold(user: User, run: Run, predictions: list[Prediction]) -> None:
    run.holds.filter(user=user, skipped=False).delete()
    until = timezone.now() + HOLD
    Hold.objects.bulk_create(
        Hold(run=run, prediction=p, user=user, until=until) for p in predictions
    )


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
    if not prediction.base_label or not prediction.run.model.is_ready:
        return []  # This text has brought workers down, or a labelling has no model yet.
    try:
        with model_files.encoder_errors():
            return model_files.classifier_of(prediction.run.model).similar(
                prediction.row.text, count
            )
    except (WaitingError, InputError):
        return []
