"""Sending rows of a run back to review, ahead of its queue."""

from collections import Counter

from django.db.models import Count, F, QuerySet

from shortlist.platform.models import Prediction, Run

# A model gives priorities up to 1.
FRONT = 2


def reopen(run: Run, rows: QuerySet[Prediction], reason: str) -> int:
    """Call with the decisions locked. It keeps the run's counts true, and gives the rows'."""
    run = Run.with_parts.select_for_update(no_key=True).get(pk=run.pk)
    reasons = Counter(run.metrics.get("review_reasons"))
    accepted = 0
    groups = rows.values_list("needs_review", "review_reason", "bulk_accept")
    for needs_review, before, bulk_accept, count in groups.annotate(Count("pk")):
        reasons[reason] += count
        if needs_review:
            reasons[before] -= count
        else:
            accepted += count
        if bulk_accept:
            run.bulk_accepts.filter(pk=bulk_accept).update(rows=F("rows") - count)
    if run.metrics:
        counts = {
            "accepted": run.metrics["accepted"] - accepted,
            "needs_review": run.metrics["needs_review"] + accepted,
            "review_reasons": dict(+reasons),
        }
        run.store(metrics=run.metrics | counts)
    return rows.update(
        needs_review=True, review_reason=reason, priority=FRONT, annotation=None, bulk_accept=None
    )
