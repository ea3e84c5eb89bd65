"""Reviewing a run's predictions, one at a time or a whole list at once."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Q, QuerySet

from shortlist.platform.annotations import annotations
from shortlist.platform.audits import audits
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
    Status,
    User,
)
from shortlist.platform.models.annotations import BY_REVIEWERS
from shortlist.platform.models.label_values import Names, in_words
from shortlist.platform.models.runs import CLASHED, CLOSED, UNCLOSED
from shortlist.platform.projects import activity, fields
from shortlist.platform.projects.access import require
from shortlist.platform.projects.labels import find_ids
from shortlist.platform.review import review_queue
from shortlist.platform.runs import pairs
from shortlist.platform.runs.predictions import Filters, find_predictions, listed

MAX_BULK_ROWS = 10_000
ACCEPTABLE = UNCLOSED & ~CLASHED & ~Q(review_reason=pairs.REASON)


@transaction.atomic
def review_prediction(
    user: User,
    prediction: Prediction,
    label: Names,
    *,
    replaces: int | None = None,
    blind: bool = True,
) -> Annotation:
    """Record the right label or tags for the row's text; None says that none fits.

    Overruling somebody else's decision takes its id as `replaces`, which shows that it was seen.
    For a row that an audit has drawn, this is its check, unless the model's answer was in sight.
    """
    run = prediction.run
    require(user, run.project, Role.REVIEWER)
    lock_decisions(run.project_id)
    prediction.annotation = _decide(user, run, prediction.pk, label, replaces, blind)
    _after(user, run, [prediction.annotation])
    return prediction.annotation


@transaction.atomic
def review_many(user: User, run: Run, answers: Mapping[int, Names]) -> list[int]:
    """Record a label for each prediction's id. Gives those that somebody else had decided first."""
    require(user, run.project, Role.REVIEWER)
    lock_decisions(run.project_id)
    decisions, too_late = [], []
    for pk, label in answers.items():
        try:
            decisions.append(_decide(user, run, pk, label, None, blind=True))
        except ConflictError:
            too_late.append(pk)
    _after(user, run, decisions)
    return too_late


@transaction.atomic
def review_fields(
    user: User, prediction: Prediction, answers: Mapping[str, Names], *, blind: bool
) -> list[Annotation]:
    """Record an answer for each of the named fields of the row, or else for none."""
    return [
        review_prediction(user, fields.part_named(prediction, name, "fields"), label, blind=blind)
        for name, label in answers.items()
    ]


def _decide(
    user: User, run: Run, pk: int, label: Names, replaces: int | None, blind: bool
) -> Annotation:
    chosen = find_ids(run.field, label)
    prediction = listed(run.predictions.filter(pk=pk)).first()
    if prediction is None:
        raise InputError(f"{run} has no row with the id {pk}.", "id")
    standing = prediction.annotation
    # A check is made even of a text that was reviewed meanwhile, and may not see the review.
    is_check = blind and audits.open_checks(run).filter(pk=pk).exists()
    is_anothers = standing and standing.source != Source.FEEDBACK and standing.user_id != user.pk
    if standing and is_anothers and not is_check and standing.pk != replaces:
        who, what = standing.user or "Somebody", in_words(standing.label_name) or "none of these"
        raise ConflictError(
            f"{who} has already chosen “{what}” for this text, in review {standing.pk}.",
            "replaces",
        )
    source = Source.AUDIT if is_check else Source.QUEUE
    decision = annotations.record(user, run.field, prediction.row, chosen, source, prediction)
    pairs.review_clashes_with(decision)
    review_queue.let_go(prediction)
    return decision


def _after(user: User, run: Run, decisions: list[Annotation]) -> None:
    if any(each.source == Source.AUDIT for each in decisions) and (audit := audits.audit_of(run)):
        run.refresh_from_db(fields=["metrics"])
        audits.advance(audit)
    activity.record_once(
        user, run.project, "reviewed", "live rows" if run.is_live else f"rows of {run}"
    )


@transaction.atomic
def undo_review(user: User, decision: Annotation) -> None:
    """The row goes back to the person who undoes it."""
    annotations.undo(user, decision)
    pairs.review_clashes_with(decision)
    if prediction := decision.prediction:
        _after(user, prediction.run, [decision])
        review_queue.hold(user, prediction.run, [prediction])


def last_review(user: User, run: Run, *, audit: bool = False) -> Annotation | None:
    """What undo would take back in the run, or in its audit: one's latest that still stands."""
    own = annotations.standing(run.project).filter(user=user, prediction__run__in=run.parts)
    # A checker may own the token that sends feedback, and must not see that.
    own = own.filter(source=Source.AUDIT) if audit else own.filter(BY_REVIEWERS)
    return own.first()


def acceptable(run: Run, filters: Filters) -> QuerySet[Prediction]:
    """The matching rows, without those that are closed, wait for the LLM or belong to the audit.

    Nor those that another field's answer sent to review: their label is ruled out, or a mere guess.
    """
    matching = find_predictions(run, filters).select_related(None)
    return matching.filter(ACCEPTABLE, audit_row=None).exclude(predicted_label="")


@transaction.atomic
def accept_all(user: User, run: Run, filters: Filters) -> BulkAccept | None:
    """Close each acceptable row with its predicted label. None if there was no such row."""
    require(user, run.project, Role.REVIEWER)
    if run.whole.status == Status.NEEDS_INPUT:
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
    waiting = rows.filter(needs_review=True, annotation=None)
    return list(waiting.values_list("pk", flat=True)) if run.is_live else []
