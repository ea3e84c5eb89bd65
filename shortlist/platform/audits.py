"""The random audit of a run's accepted rows, which measures whether the promise holds."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet

from shortlist.platform import activity
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.labels import current_labels, labels_by_snapshot_name
from shortlist.platform.models import AuditRow, Origin, Prediction, Role, Run, User
from shortlist.platform.scores import share

DEFAULT_ROWS = 100
MAX_ROWS = 5000
# Accepting a list in bulk is not checking its rows.
UNCHECKED = Q(review=None) | Q(review__origin=Origin.BULK)


@dataclass(frozen=True)
class Audit:
    drawn: int
    checked: int
    accuracy: float | None
    interval: list[float] | None
    promised_accuracy: float | None
    # "kept" or "broken" once the whole interval lies above or below the promise, else "open".
    verdict: str


@transaction.atomic
def draw_audit(user: User, run: Run, rows: int = DEFAULT_ROWS) -> int:
    """Add accepted rows to the audit at random, and say how many there were."""
    require(user, run.project, Role.REVIEWER)
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"An audit draws 1 to {MAX_ROWS:,} rows at a time.", "rows")
    if not run.is_ready:
        raise ConflictError("An audit samples all accepted rows, so the run has to finish first.")
    Run.objects.select_for_update(no_key=True).values("pk").get(pk=run.pk)
    fresh = run.predictions.filter(needs_review=False, audit_row=None).order_by("?")
    drawn = AuditRow.objects.bulk_create(
        AuditRow(run=run, prediction_id=pk) for pk in fresh.values_list("pk", flat=True)[:rows]
    )
    if not drawn:
        raise ConflictError("This run has no accepted rows left to audit.")
    activity.record(user, run.project, "drew", f"{len(drawn):,} rows to audit {run}")
    return len(drawn)


def open_rows(run: Run) -> QuerySet[Prediction]:
    return run.predictions.filter(UNCHECKED, audit_row__run=run).order_by("audit_row")


def audit_of(run: Run) -> Audit:
    drawn = list(
        run.audit_rows.values_list(
            "prediction__predicted_label", "prediction__review__label", "prediction__review__origin"
        )
    )
    # A row that somebody corrected before it was drawn counts only once the audit has come as far:
    # counted at once, such rows would outweigh the unchecked ones beside them.
    origins = [origin for _, _, origin in drawn]
    reached = max((n + 1 for n, origin in enumerate(origins) if origin == Origin.AUDIT), default=0)
    if not {None, Origin.BULK} & set(origins):
        reached = len(drawn)
    checked = [row for row in drawn[:reached] if row[2] not in (None, Origin.BULK)]
    labels, predicted = current_labels(run.project), labels_by_snapshot_name(run.model)
    measured = share(
        sum(labels.get(pk) == predicted[name] for name, pk, _ in checked), len(checked)
    )
    promised, verdict = run.metrics.get("promised_accuracy"), "open"
    if promised and checked:
        low, high = measured["interval"]
        verdict = "broken" if high < promised else "kept" if low >= promised else "open"
    return Audit(
        len(drawn), len(checked), measured["accuracy"], measured["interval"], promised, verdict
    )
