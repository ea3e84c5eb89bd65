"""Handing out rows to review, each to one reviewer at a time."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from shortlist.classifiers.llm import Example
from shortlist.platform.audits import audits, checks
from shortlist.platform.errors import InputError
from shortlist.platform.live import copies
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Hold, Prediction, Role, Run, User
from shortlist.platform.models.states import OPEN, QUEUE_ORDER, REOPENED
from shortlist.platform.projects.access import require
from shortlist.platform.runs import acceptance, pairs
from shortlist.platform.runs.predictions import hidden_keys, is_hidden
from shortlist.platform.training import model_files
from shortlist.platform.work import WaitingError

HOLD = timedelta(minutes=10)
SKIP = timedelta(hours=12)


def queue_of(run: Run) -> QuerySet[Prediction]:
    """The rows that need review and have none, the most useful first."""
    return run.predictions.filter(OPEN).order_by(QUEUE_ORDER, "row_id")


@dataclass(frozen=True)
class Handed:
    # For each row, that of the first field to answer.
    predictions: list[Prediction]
    # Whether they are an audit's checks, whose answers the reviewer must not see.
    blind: bool


@transaction.atomic
def hand_out(user: User, run: Run, count: int = 1, *, audit: bool = False) -> Handed:
    """The rows that this reviewer holds, and then the best ones that nobody does, in any field.

    An audit's checks come before the queue, even those that were skipped. With `audit`, nothing
    else is handed out. Among live rows the queue comes first, since callers wait for it.
    """
    require(user, run.project, Role.REVIEWER)
    # Reviewers take turns here, or two could both find the same row free.
    lock_decisions(run.project_id)
    run = run.whole
    run.holds.filter(until__lte=timezone.now()).delete()
    if run.is_live:
        copies.match(run.project)
    parts = pairs.runs_downward(run)
    found = _unsure(user, parts, count) if run.is_live and not audit else []
    if not found:
        found = [check for part in parts for check in _free_checks(user, part, count)]
        blind = bool(found)
    elif blind := bool(drawn := asked(found[0], blind=True)):
        found = drawn  # A review would show the model's answer, in the other fields too.
    if blind and run.part_count > 1 and not run.is_live:
        lots = audits.lots_of(run)
        found.sort(key=lambda check: lots[check.row.position])
    if not (found or audit or run.is_live or _has_skipped_checks(user, run)):
        found = _unsure(user, parts, count)
    held = _held(user, run)
    rows = {each.row_id: each for each in sorted(found, key=lambda each: each.row_id not in held)}
    found = list(rows.values())[:count]
    if run.part_count > 1:
        found = [asked(each, blind=blind)[0] for each in found]
    hold(user, run, found)
    return _showing(user, run, Handed(found, blind))


@transaction.atomic
def hand_out_while_learning(user: User, run: Run, count: int, most_checks: int) -> Handed:
    """Give some of a labelling's early checks, then its queue, and more checks if that runs out."""
    lock_decisions(run.project_id)
    run.holds.filter(until__lte=timezone.now()).delete()
    drawn, held = _free(user, run, checks.open_checks(run), count), _held(user, run)
    kept = checks.open_checks(run).values("row__text_key")
    others = _free(user, run, queue_of(run).exclude(row__text_key__in=kept), count)
    found = [*drawn[:most_checks], *others, *drawn[most_checks:]]
    found = sorted(found, key=lambda each: each.row_id not in held)[:count]
    hold(user, run, found)
    return _showing(user, run, Handed(found, blind=any(each in drawn for each in found)))


def hand_back(user: User, prediction: Prediction) -> Handed | None:
    """Hand out this very row, or its check if it has one. None if it is the copy of a check."""
    run = prediction.run
    if drawn := asked(prediction, blind=True):
        return _showing(user, run, Handed([prediction if prediction in drawn else drawn[0]], True))
    if is_hidden(prediction):
        return None
    return _showing(user, run, Handed([prediction], blind=False))


def _showing(user: User, run: Run, handed: Handed) -> Handed:
    if handed.blind:
        checks.on_rows(run, handed.predictions).filter(was_shown=False).update(was_shown=True)
    else:
        checks.seal(user)
    return handed


def is_blind(user: User, prediction: Prediction) -> bool:
    """Say whether the user holds this row as a check, and so has not been shown its label."""
    shown = checks.on_rows(prediction.run, [prediction]).filter(was_shown=True)
    return holds_on(prediction).filter(user=user).exists() and shown.exists()


def asked(prediction: Prediction, *, blind: bool) -> list[Prediction]:
    """The checks of its row, or else what the queue holds of it. Upper fields come first."""
    waiting = checks.open_checks if blind else queue_of
    parts = pairs.runs_downward(prediction.run)
    return [each for part in parts for each in waiting(part).filter(row=prediction.row_id)]


def _unsure(user: User, parts: list[Run], count: int) -> list[Prediction]:
    found = [each for part in parts for each in _free(user, part, _sure_to_need_one(part), count)]
    return sorted(found, key=lambda each: -each.urgency)


def _sure_to_need_one(run: Run) -> QuerySet[Prediction]:
    """While others hold an audit's last checks, the rows that it may yet accept are kept back."""
    rows = queue_of(run)
    if run.is_live:
        return rows
    audit = audits.audit_of(run)
    goes_on = audit and audit.checks_left and (audit.steers or checks.open_checks(run).exists())
    if audit and (goes_on or run.moved_to is not None):
        rows = rows.filter(REOPENED | ~acceptance.is_certifiable(run, audit))
    return rows.exclude(row__text_key__in=hidden_keys(run.parts))


def _free_checks(user: User, run: Run, count: int) -> list[Prediction]:
    found = _free(user, run, checks.open_checks(run), count)
    while len(found) < count and (under_way := audits.audit_of(run)) and under_way.checks_left:
        drawn = under_way.checks.count()
        audits.advance(under_way, wanted=count - len(found))
        found = _free(user, run, checks.open_checks(run), count)
        # A new check may be a copy of a text that is already checked, or held by somebody else.
        if found or run.field.checks.filter(audit__run=run).count() == drawn:
            break
    return found


def _has_skipped_checks(user: User, run: Run) -> bool:
    skipped = run.holds.filter(user=user, skipped=True).values("prediction__row")
    return any(checks.open_checks(part).filter(row__in=skipped).exists() for part in run.parts)


def _held(user: User, run: Run) -> list[int]:
    """The ids of rows, since a row is held in all its fields."""
    own = run.whole.holds.filter(user=user, skipped=False)
    return list(own.values_list("prediction__row", flat=True))


def _free(user: User, run: Run, rows: QuerySet[Prediction], count: int) -> list[Prediction]:
    """One decision closes every copy of a text, so copies are held and skipped together."""
    taken = run.whole.holds.filter(Q(user=user, skipped=True) | (~Q(user=user) & Q(skipped=False)))
    keys = set(taken.values_list("prediction__row__text_key", flat=True))
    rows = rows.select_related("row").defer("row__cells")
    found: list[Prediction] = []
    for source in (rows.filter(row__in=_held(user, run)), rows):
        while len(found) < count and (
            more := source.exclude(row__text_key__in=keys)[: count - len(found)]
        ):
            for prediction in more:
                if prediction.row.text_key not in keys:
                    keys.add(prediction.row.text_key)
                    found.append(prediction)
    return found


def holds_on(prediction: Prediction) -> QuerySet[Hold]:
    return prediction.run.whole.holds.filter(prediction__row=prediction.row_id)


def hold(user: User, run: Run, predictions: list[Prediction]) -> None:
    run.whole.holds.filter(user=user, skipped=False).delete()
    until = timezone.now() + HOLD
    Hold.objects.bulk_create(
        Hold(run=run.whole, prediction=p, user=user, until=until) for p in predictions
    )


def let_go(prediction: Prediction) -> None:
    """Call after a decision. A row stays held for its other fields, and for its open check."""
    if prediction.run.part_count == 1 or not any(
        asked(prediction, blind=blind) for blind in (True, False)
    ):
        holds_on(prediction).exclude(prediction__checks__is_open=True).delete()


@transaction.atomic
def skip(user: User, prediction: Prediction) -> None:
    """Leave the row to the other reviewers."""
    require(user, prediction.run.project, Role.REVIEWER)
    holds_on(prediction).filter(user=user).delete()
    prediction.holds.create(
        run=prediction.run.whole, user=user, skipped=True, until=timezone.now() + SKIP
    )
    checks.on_rows(prediction.run, [prediction]).update(was_skipped=True)


def forget_skips(user: User, run: Run) -> None:
    require(user, run.project, Role.REVIEWER)
    run.whole.holds.filter(user=user, skipped=True).delete()


def similar_examples(prediction: Prediction, count: int = 5) -> list[Example]:
    """Labelled training rows like this one. None if the model cannot load: reviewing goes on."""
    model = prediction.run.model
    if not (prediction.base_label and model and model.is_ready):
        return []  # This text has brought workers down, or a labelling has no model yet.
    try:
        with model_files.encoder_errors():
            return model_files.classifier_of(model).similar(prediction.row.text, count)
    except (WaitingError, InputError):
        return []
