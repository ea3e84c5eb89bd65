"""Making a run accept the rows that its audit certifies, and no others."""

from typing import Any

from django.db.models import ExpressionWrapper, F, FloatField, Q, QuerySet

from shortlist.classifiers.promise.auditing import score_of
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Audit, Run, Status
from shortlist.platform.models.runs import CLASHED
from shortlist.platform.runs.metrics import recount
from shortlist.platform.runs.predictions import has_label
from shortlist.platform.training.label_targets import as_learnt
from shortlist.platform.work import Lease, Step

SCORE = ExpressionWrapper(score_of(F("confidence"), F("novelty")), FloatField())
# These are held back for a reason that a run's overall accuracy does not answer.
KEPT_FOR_REVIEW = ("failed", "rare_label", "label_target", "theme", "pair")
ROWS_AT_ONCE = 20_000


def certifiable(run: Run, last_decision: int, reason: str = "review_reason") -> QuerySet[Any]:
    """The rows that an audit is about, each with its `score`. `reason` names a column."""
    undecided = Q(annotation=None) | Q(annotation__gt=last_decision)
    rows = run.predictions.filter(undecided, novelty__lt=1).alias(reason=F(reason))
    # More rows under a label would void the precision that the model has certified for it.
    precise = [name for name, goals in as_learnt(run.model).items() if "precision" in goals]
    for name in precise:
        held = ~Q(reason__in=("", "audit"))
        rows = rows.exclude(has_label(run, "predicted_label", name) & held)
    return rows.exclude(reason__in=KEPT_FOR_REVIEW).annotate(score=SCORE)


def accept_from(audit: Audit, threshold: float | None) -> None:
    """Accept the rows from this score on; none for None. Call with the decisions locked.

    A large run is left to the workers, and is not certified until they are done.
    """
    if audit.decides and audit.threshold == threshold:
        return
    audit.store(decides=True, threshold=threshold)
    if audit.run.total <= ROWS_AT_ONCE:
        _move(audit, None)
        _conclude(audit)
    else:
        audit.run.store(certified_accuracy=None)
        queued = {} if audit.is_active else {"status": Status.QUEUED}
        audit.store(done=0, total=audit.run.dataset.positions, **queued)


def plan(audit: Audit) -> list[Step]:
    return [Step(move_rows)] if audit.done < audit.total else []


def move_rows(audit: Audit, lease: Lease) -> None:
    """One stretch of the run. A new threshold starts again from the first."""
    with lease.commit():
        lock_decisions(audit.run.project_id)
        audit.refresh_from_db(fields=["done", "threshold"])
        _move(audit, audit.done)
        audit.store(done=min(audit.done + ROWS_AT_ONCE, audit.total))
        if audit.done == audit.total:
            audit.run.refresh_from_db(fields=["metrics"])
            _conclude(audit)


def _move(audit: Audit, start: int | None) -> None:
    run = audit.run
    stretch = Q()
    if start is not None:
        within = run.dataset.rows.filter(position__gte=start, position__lt=start + ROWS_AT_ONCE)
        ids = within.order_by("position").values_list("pk", flat=True)
        if (first := ids.first()) is None:
            return
        stretch = Q(row__gte=first, row__lte=ids.last())
    # The audit says nothing of rows that people had decided before it, or that are wholly new.
    outside = Q(annotation__lte=audit.last_decision) | Q(novelty__gte=1)
    accepted = run.predictions.filter(stretch, needs_review=False)
    accepted.filter(outside).update(needs_review=True, review_reason="audit")
    rows = certifiable(run, audit.last_decision).filter(stretch)
    if audit.threshold is not None:
        newly = rows.filter(needs_review=True, score__gte=audit.threshold)
        newly.update(needs_review=False, review_reason="")
        rows = rows.filter(score__lt=audit.threshold)
    rows.filter(needs_review=False).update(needs_review=True, review_reason="audit")
    if run.part_count > 1:
        _move_clashed(audit, stretch & CLASHED)


def _move_clashed(audit: Audit, clashed: Q) -> None:
    """They stay in review, but how they would stand without the clash follows the audit."""
    run = audit.run
    run.predictions.filter(clashed, reason_before_clash="").update(reason_before_clash="audit")
    if audit.threshold is not None:
        rows = certifiable(run, audit.last_decision, "reason_before_clash")
        rows.filter(clashed, score__gte=audit.threshold).update(reason_before_clash="")


def _conclude(audit: Audit) -> None:
    certified = None if audit.threshold is None else audit.design["target"]
    audit.run.store(metrics=recount(audit.run), certified_accuracy=certified)
