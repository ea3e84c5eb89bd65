"""Sharing one risk among all audits of a file, so that trying again cannot flatter a certificate.

A file is known by its texts. So it is the same file in a new run, after a new upload, and with a
few rows changed.
"""

from shortlist.classifiers.promise import auditing
from shortlist.platform.models import Audit, Dataset

# As keys are hashes, the smallest are a random sample that two files draw alike.
SAMPLED_TEXTS, KEPT_BITS = 64, 20


def fingerprint_of(dataset: Dataset) -> list[int]:
    keys = dataset.rows.order_by("text_key").values_list("text_key", flat=True).distinct()
    return [key % 2**KEPT_BITS for key in keys[:SAMPLED_TEXTS]]


def risk_of(audit: Audit) -> float:
    """An audit claims its share with its first answer, so one that nobody answers costs nothing.

    Call with the decisions locked.
    """
    if audit.attempt is not None:
        return float(audit.design["risk"])
    own = set(audit.fingerprint)
    others = Audit.objects.filter(
        field=audit.field_id, attempt__isnull=False, fingerprint__overlap=audit.fingerprint
    )
    earlier = [
        number
        for number, theirs in others.values_list("attempt", "fingerprint")
        if number is not None and 2 * len(own.intersection(theirs)) > min(len(own), len(theirs))
    ]
    attempt = max(earlier, default=-1) + 1
    risk = auditing.risk_of_attempt(attempt)
    if audit.checks.filter(is_open=False).exists():
        audit.store(attempt=attempt, design=audit.design | {"risk": risk})
    return risk


def retire(audit: Audit) -> None:
    """Part an audit from its run, and keep only that it has spent a share of the risk."""
    if audit.attempt is None:
        audit.delete()
    else:
        audit.checks.all().delete()
        audit.store(run=None, order=[], tiers=[], checks_left=0)
