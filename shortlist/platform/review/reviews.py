"""Reviewing a run's predictions, one at a time or a whole list at once."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter

from django.db import transaction
from django.db.models import Q, QuerySet

from shortlist.platform.annotations import annotations
from shortlist.platform.annotations.annotations import Answer
from shortlist.platform.audits import checks
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.live import telling
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import (
    Annotation,
    BulkAccept,
    Prediction,
    Role,
    Run,
    Source,
    User,
)
from shortlist.platform.models.annotations import BY_REVIEWERS
from shortlist.platform.models.label_values import Ids, Names, in_words, named
from shortlist.platform.models.states import CLOSED, PENDING, SENT_TO_REVIEW
from shortlist.platform.projects import activity, fields
from shortlist.platform.projects.access import require
from shortlist.platform.projects.labels import find_ids
from shortlist.platform.review import decisions, review_queue
from shortlist.platform.runs.predictions import Filters, find_predictions, listed

MAX_BULK_ROWS = 10_000
ACCEPTABLE = (
    Q(annotation=None, bulk_accept=None, clashes=False) & ~PENDING & ~Q(model_reason="pair")
)


@transaction.atomic
def review_prediction(
    user: User,
    prediction: Prediction,
    label: Names,
    *,
    replaces: int | None = None,
    blind: bool = True,
    saw_own: bool = True,
) -> Annotation:
    """Record the right label or tags for the row's text; None says that none fits.

    Overruling somebody else's decision takes its id as `replaces`, which shows that it was seen.
    Without `saw_own`, so does overruling one's own, which may have come from another window.
    For a row that an audit has drawn, this is its check, unless the model's answer was in sight.
    """
    run = prediction.run
    require(user, run.project, Role.REVIEWER)
    lock_decisions(run.project_id)
    [(answer, is_check)] = _read(run, {prediction.pk: label}, blind=blind)
    if standing := _in_the_way(user, answer, is_check=is_check, saw_own=saw_own):
        if standing.user_id == user.pk and _is_same(run, standing.ids, answer.ids):
            return standing
        if standing.pk != replaces:
            who = (
                "You have" if standing.user_id == user.pk else f"{standing.user or 'Somebody'} has"
            )
            what = in_words(standing.label_name) or "none of these"
            raise ConflictError(
                f"{who} already chosen “{what}” for this text, in review {standing.pk}.", "replaces"
            )
    [decision] = _record(user, run, [(answer, is_check)])
    prediction.annotation, prediction.answer_is_outdated = decision, False
    return decision


@transaction.atomic
def review_many(
    user: User, run: Run, answers: Mapping[int, Names]
) -> tuple[list[Annotation], list[int]]:
    """Record a label for each prediction's id.

    Give the new decisions, and the ids of the rows that somebody else had decided first.
    """
    require(user, run.project, Role.REVIEWER)
    lock_decisions(run.project_id)
    in_time, too_late = [], []
    for pk, (answer, is_check) in zip(answers, _read(run, answers, blind=True), strict=True):
        if _in_the_way(user, answer, is_check=is_check, saw_own=True):
            too_late.append(pk)
        else:
            in_time.append((answer, is_check))
    return _record(user, run, in_time), too_late


@transaction.atomic
def review_fields(
    user: User, prediction: Prediction, answers: Mapping[str, Names], *, blind: bool
) -> list[Annotation]:
    """Record an answer for each of the named fields of the row, or else for none."""
    return [
        review_prediction(user, fields.part_named(prediction, name, "fields"), label, blind=blind)
        for name, label in answers.items()
    ]


def _read(run: Run, labels: Mapping[int, Names], *, blind: bool) -> list[tuple[Answer, bool]]:
    """Give each prediction's answer, and whether that is a check."""
    found = listed(run.predictions.all()).in_bulk(labels)
    if unknown := labels.keys() - found.keys():
        raise InputError(f"{run} has no row with the id {min(unknown)}.", "id")
    drawn = checks.open_checks(run).filter(pk__in=labels if blind else ())
    ids = set(drawn.values_list("pk", flat=True))
    return [
        (Answer(found[pk].row, find_ids(run.field, label), found[pk]), pk in ids)
        for pk, label in labels.items()
    ]


def _in_the_way(user: User, answer: Answer, *, is_check: bool, saw_own: bool) -> Annotation | None:
    """Give the standing decision, if it must have been seen before it is replaced.

    A check is made even of a text that was reviewed meanwhile, and may not see that review.
    """
    seen = answer.prediction
    standing = seen.annotation if seen and not seen.answer_is_outdated else None
    if standing is None or standing.source == Source.FEEDBACK or is_check:
        return None
    return None if saw_own and standing.user_id == user.pk else standing


def _is_same(run: Run, ids: Ids, others: Ids) -> bool:
    names = run.field.current_names()
    return named(ids, names) == named(others, names)


def _record(user: User, run: Run, answers: list[tuple[Answer, bool]]) -> list[Annotation]:
    made = []
    for is_check, group in groupby(answers, itemgetter(1)):
        source = Source.AUDIT if is_check else Source.QUEUE
        made += decisions.decide(user, run.field, [answer for answer, _ in group], source)
    for decision in made:
        assert decision.prediction is not None
        review_queue.let_go(decision.prediction)
        if decision.replaced:
            checks.seal(user)  # They are told the earlier answer, which may be the model's.
    if made:
        where = "live rows" if run.is_live else f"rows of {run if run.number else run.dataset}"
        activity.record_once(user, run.project, "reviewed", where)
    return made


@transaction.atomic
def undo_review(user: User, decision: Annotation) -> None:
    """The row goes back to the person who undoes it."""
    decisions.undo(user, decision)
    if prediction := decision.prediction:
        review_queue.hold(user, prediction.run, [prediction])


def last_review(user: User, run: Run, *, audit: bool = False) -> Annotation | None:
    """Give what undo would take back in the run or its audit: one's latest that still stands."""
    own = annotations.standing(run.project).filter(user=user, prediction__run__in=run.parts)
    # A checker may own the token that sends feedback, and must not see that.
    own = own.filter(source=Source.AUDIT) if audit else own.filter(BY_REVIEWERS)
    return own.first()


def acceptable(run: Run, filters: Filters) -> QuerySet[Prediction]:
    """The matching rows, without those that are closed, wait for the LLM or belong to the audit.

    Nor those that another field's answer sent to review: their label is ruled out, or a mere guess.
    """
    matching = find_predictions(run, filters).select_related(None)
    return (
        matching.filter(ACCEPTABLE).exclude(checks__audit__isnull=False).exclude(predicted_label="")
    )


@transaction.atomic
def accept_all(user: User, run: Run, filters: Filters) -> BulkAccept | None:
    """Close each acceptable row with its predicted label. None if there was no such row."""
    require(user, run.project, Role.REVIEWER)
    if run.is_guessing:
        raise ConflictError(
            "These are guesses that still change. The labelling accepts rows itself."
        )
    ids = list(acceptable(run, filters).values_list("pk", flat=True)[: MAX_BULK_ROWS + 1])
    if len(ids) > MAX_BULK_ROWS:
        raise InputError(f"More than {MAX_BULK_ROWS:,} rows match. Narrow the list first.")
    lock_decisions(run.project_id)
    rows = Prediction.objects.filter(ACCEPTABLE, pk__in=ids)
    if not (count := rows.count()):
        return None
    accept = run.bulk_accepts.create(rows=count, user=user)
    closed = _heard_of(run, rows)
    rows.update(bulk_accept=accept)
    telling.tell(run.project_id, closed)
    activity.record(user, run.project, "accepted", f"{count:,} rows of {run} at once")
    return accept


@transaction.atomic
def undo_accept(user: User, accept: BulkAccept) -> None:
    """Open its rows again. Undoing somebody else's takes an editor."""
    run = accept.run
    require(user, run.project, Role.REVIEWER if accept.user_id == user.pk else Role.EDITOR)
    lock_decisions(run.project_id)
    rows = run.predictions.filter(CLOSED, bulk_accept=accept)
    opened = _heard_of(run, rows)
    rows.update(bulk_accept=None)
    telling.tell(run.project_id, opened)
    if run.bulk_accepts.filter(pk=accept.pk).delete()[0]:
        activity.record(user, run.project, "reopened", f"{accept.rows:,} rows of {run}")


def _heard_of(run: Run, rows: QuerySet[Prediction]) -> list[int]:
    """The live ones whose callers wait for a decision."""
    waiting = rows.filter(SENT_TO_REVIEW, annotation=None)
    return list(waiting.values_list("pk", flat=True)) if run.is_live else []
