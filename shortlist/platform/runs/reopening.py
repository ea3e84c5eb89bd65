"""Sending rows of a run back to review, ahead of its queue."""

from collections import Counter

from django.db.models import Count, F, Q, QuerySet, Value

from shortlist.platform.models import Prediction, Run

# A model gives priorities up to 1.
FRONT = 2


def reopen(run: Run, rows: QuerySet[Prediction], reason: str) -> int:
    """Call with the decisions locked. It keeps the run's counts true, and gives the rows'."""
    _count_moves(run, rows, Value(reason))
    leave_bulk_accepts(run, rows)
    return rows.update(needs_review=True, review_reason=reason, priority=FRONT, annotation=None)


def put_back(run: Run, rows: QuerySet[Prediction]) -> None:
    """Rows that a clash reopened stand as they did before it. Call with the decisions locked."""
    _count_moves(run, rows, F("reason_before_clash"))
    rows.update(
        needs_review=Q(reason_before_clash__gt=""),
        review_reason=F("reason_before_clash"),
        priority=F("priority_before_clash"),
    )


def leave_bulk_accepts(run: Run, rows: QuerySet[Prediction]) -> None:
    accepted = rows.filter(bulk_accept__isnull=False)
    for pk, count in accepted.values_list("bulk_accept").annotate(Count("pk")):
        run.bulk_accepts.filter(pk=pk).update(rows=F("rows") - count)
    accepted.update(bulk_accept=None)


def _count_moves(run: Run, rows: QuerySet[Prediction], reason: F | Value) -> None:
    """Before the rows get this reason. An empty one accepts them."""
    run = Run.with_parts.select_for_update(no_key=True).get(pk=run.pk)
    if not run.metrics:
        return
    reasons = Counter(run.metrics.get("review_reasons"))
    groups = rows.annotate(after=reason).values_list("needs_review", "review_reason", "after")
    for needs_review, before, after, count in groups.annotate(Count("pk")):
        reasons[before if needs_review else ""] -= count
        reasons[after] += count
    gained = reasons.pop("", 0)
    counts = {
        "accepted": run.metrics["accepted"] + gained,
        "needs_review": run.metrics["needs_review"] - gained,
        "review_reasons": dict(+reasons),
    }
    run.store(metrics=run.metrics | counts)
