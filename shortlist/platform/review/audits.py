"""The random audit of a run's accepted rows, which measures whether the promise holds."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import AuditRow, Prediction, Role, Run, Source, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.runs.accuracy import share

DEFAULT_ROWS = 100
MAX_ROWS = 5000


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
def draw_audit(user: User, run: Run, rows: int = DEFAULT_ROWS, *, seen: int | None = None) -> int:
    """Add accepted rows to the audit at random, and say how many there were.

    `seen` is how many were drawn when the user looked. If more are now, nothing is added.
    """
    require(user, run.project, Role.REVIEWER)
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"An audit draws 1 to {MAX_ROWS:,} rows at a time.", "rows")
    if not run.is_ready:
        raise ConflictError("An audit samples all accepted rows, so the run has to finish first.")
    Run.objects.select_for_update(no_key=True).values("pk").get(pk=run.pk)
    if seen not in (None, run.audit_rows.count()):
        return 0
    fresh = run.predictions.filter(needs_review=False, audit_row=None).order_by("?")
    drawn = AuditRow.objects.bulk_create(
        AuditRow(run=run, prediction_id=pk) for pk in fresh.values_list("pk", flat=True)[:rows]
    )
    if not drawn:
        raise ConflictError("This run has no accepted rows left to audit.")
    activity.record(user, run.project, "drew", f"{len(drawn):,} rows to audit {run}")
    return len(drawn)


def open_rows(run: Run) -> QuerySet[Prediction]:
    """Accepting a list in bulk is not checking its rows."""
    return run.predictions.filter(annotation=None, audit_row__run=run).order_by("audit_row")


def audit_of(run: Run) -> Audit:
    drawn = list(
        run.predictions.filter(audit_row__run=run)
        .select_related("annotation")
        .only(
            "run",
            "predicted_label",
            "annotation__label",
            "annotation__source",
            "annotation__prediction",
        )
        .order_by("audit_row")
    )
    # A row whose text somebody decided elsewhere counts only once the audit has come as far:
    # counted at once, such rows would outweigh the unchecked ones beside them.
    asked = [
        place
        for place, row in enumerate(drawn, start=1)
        if (said := row.annotation) and (said.source, said.prediction_id) == (Source.AUDIT, row.pk)
    ]
    reached = len(drawn) if all(row.annotation for row in drawn) else max(asked, default=0)
    labels = run.project.current_labels() if reached else {}
    checked = [
        labels.get(row.annotation.label_id or 0) == run.labels_today[row.predicted_label]
        for row in drawn[:reached]
        if row.annotation
    ]
    measured = share(sum(checked), len(checked))
    promised = run.metrics.get("promised_accuracy")
    verdict = _verdict(measured["interval"], promised) or "open"
    return Audit(
        len(drawn), len(checked), measured["accuracy"], measured["interval"], promised, verdict
    )


def verdict_of_labels(run: Run) -> str:
    """What a labelled file's own labels say of the promise; empty if they say nothing."""
    new_texts = run.metrics.get("accuracy_of", {}).get("accepted_new_texts", {})
    return _verdict(new_texts.get("interval"), run.metrics.get("promised_accuracy"))


def broken_runs(runs: QuerySet[Run]) -> list[Run]:
    """Those of `runs` whose labels or audit show that the promise does not hold."""
    low = Q(
        metrics__accuracy_of__accepted_new_texts__interval__1__lt=F("metrics__promised_accuracy")
    )
    audited = Exists(AuditRow.objects.filter(run=OuterRef("pk")))
    return [
        run
        for run in runs.filter(low | audited, metrics__promised_accuracy__gt=0)
        if "broken" in (verdict_of_labels(run), audit_of(run).verdict)
    ]


def _verdict(interval: list[float] | None, promised: float | None) -> str:
    """Kept or broken only if the whole interval lies on one side."""
    if not (interval and promised):
        return ""
    return "broken" if interval[1] < promised else "kept" if interval[0] >= promised else "open"
