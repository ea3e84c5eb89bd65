"""What audits and files' own labels say of a run, for pages and REST."""

from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from shortlist.platform.audits.audits import checked, is_begun
from shortlist.platform.models import Audit, AuditRow, Run
from shortlist.platform.runs.accuracy import share
from shortlist.platform.runs.pairs import ACCEPTED_BUT_FOR_CLASHES


@dataclass(frozen=True)
class AuditState:
    is_started: bool
    drawn: int
    checked: int
    checks_left: int | None
    # Of the checked rows among those that are accepted now, or would be but for a clash.
    accuracy: float | None
    interval: list[float] | None
    promised_accuracy: float | None
    target_accuracy: float
    certified_rows: int
    # "open" while more checks are worth making, "kept" once the rows now accepted are certified,
    # and "broken" if none can be.
    verdict: str


def audit_state(run: Run) -> AuditState:
    audit = Audit.objects.filter(run=run).defer("order", "tiers").first()
    drawn = checked(run)
    answered = [(row, is_right) for row, is_right in drawn if is_right is not None]
    rows = run.predictions.filter(ACCEPTED_BUT_FOR_CLASHES, audit_row__run=run)
    accepted = set(rows.values_list("pk", flat=True)) if answered else set()
    of_accepted = [is_right for row, is_right in answered if row.pk in accepted]
    shown = of_accepted or [is_right for _, is_right in answered]
    measured = share(sum(shown), len(shown))
    verdict = "open"
    if audit and audit.decides and not audit.checks_left and not audit.is_active:
        verdict = "broken" if audit.threshold is None else "kept"
    elif audit is None and run.part_count > 1 and is_begun(run):
        verdict = "broken"  # Only the other fields had rows to certify.
    return AuditState(
        is_started=audit is not None,
        drawn=len(drawn),
        checked=len(answered),
        checks_left=audit.checks_left if audit else None,
        accuracy=measured["accuracy"],
        interval=measured["interval"],
        promised_accuracy=run.expected_accuracy,
        target_accuracy=run.model.target_accuracy,
        certified_rows=audit.certified_rows if audit else 0,
        verdict=verdict,
    )


def verdict_of_labels(run: Run) -> str:
    """What a labelled file's own labels say of its accepted rows; empty if they say nothing."""
    new_texts = run.metrics.get("accuracy_of", {}).get("accepted_new_texts", {})
    return _verdict(new_texts.get("interval"), run.expected_accuracy)


def broken_runs(runs: QuerySet[Run]) -> list[Run]:
    """The parts of `runs` in which the rows that were accepted clearly miss what is expected."""
    wholes = list(runs.values_list("pk", flat=True))
    runs = Run.with_parts.filter(Q(pk__in=wholes) | Q(leader__in=wholes))
    low = Q(
        metrics__accuracy_of__accepted_new_texts__interval__1__lt=F("metrics__promised_accuracy")
    )
    audited = Exists(AuditRow.objects.filter(run=OuterRef("pk")))
    return [
        run
        for run in runs.filter(low | audited, metrics__promised_accuracy__gt=0)
        if "broken" in (verdict_of_labels(run), _verdict_of_checks(run))
    ]


def _verdict_of_checks(run: Run) -> str:
    found = [ok for row, ok in checked(run) if ok is not None and row.audit_row.was_accepted]
    return _verdict(share(sum(found), len(found))["interval"], run.expected_accuracy)


def _verdict(interval: list[float] | None, expected: float | None) -> str:
    """Kept or broken only if the whole interval lies on one side."""
    if not (interval and expected):
        return ""
    return "broken" if interval[1] < expected else "kept" if interval[0] >= expected else "open"
