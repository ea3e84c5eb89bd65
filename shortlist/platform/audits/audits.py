"""Auditing a run: people label random rows blind, and that certifies the rows which it accepts.

`classifiers/promise/auditing.py` holds the test. Here its checks are drawn and its answers read.
Each field has an audit of its own. They start together and share their order, so that one text
serves as a check for all of them.
"""

import secrets

import numpy as np
from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, QuerySet

from shortlist.classifiers.promise import auditing
from shortlist.classifiers.promise.auditing import Design, Finding
from shortlist.platform.annotations import annotations
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.live import rows as live_rows
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Audit, AuditRow, Prediction, Role, Run, Source, Status, User
from shortlist.platform.models.label_values import named
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.runs import acceptance
from shortlist.platform.runs.pairs import ACCEPTED_BUT_FOR_CLASHES

FIRST_CHECKS = 20
MAX_ROWS = 5000


@transaction.atomic
def draw_audit(user: User, run: Run, rows: int | None = None) -> None:
    """Start the run's audits, which then draw checks for as long as they are worth making.

    With `rows`, each draws so many more instead, and no others.
    """
    require(user, run.project, Role.REVIEWER)
    if rows is not None and not 1 <= rows <= MAX_ROWS:
        raise InputError(f"An audit draws 1 to {MAX_ROWS:,} rows at a time.", "rows")
    if run.is_live:
        raise ConflictError("Live rows are drawn for their audit as they come.")
    if not run.is_ready:
        raise ConflictError("An audit samples all of a run's rows, so the run has to finish first.")
    lock_decisions(run.project_id)
    if not (begun := _audits_of(run)):
        seed = secrets.randbits(63) if run.part_count > 1 else None
        begun = [audit for part in run.parts if (audit := begin_audit(part, user, seed=seed))]
        if not begun:
            raise ConflictError("This run has no rows left that an audit could certify.")
        activity.record(user, run.project, "started", f"the audit of {run}")
    if rows and not sum(_draw(audit, rows) for audit in begun):
        raise ConflictError("This audit has no rows left to draw.")
    for audit in begun:
        audit.store(steers=rows is None, is_stopped=False)
        advance(audit, wanted=0 if rows else max(0, FIRST_CHECKS - open_checks(audit.run).count()))


@transaction.atomic
def stop_audit(user: User, run: Run) -> None:
    """Settle for the rows that are certified now. The others go to review."""
    require(user, run.project, Role.REVIEWER)
    lock_decisions(run.project_id)
    if not (certifying := [audit for audit in _audits_of(run) if audit.certified_rows]):
        raise ConflictError(
            "The audit has certified no rows yet, so there is nothing to settle for."
        )
    for audit in certifying:
        audit.store(is_stopped=True)
        advance(audit)


def is_begun(run: Run) -> bool:
    return Audit.objects.filter(run__in=run.parts).exists()


def _audits_of(run: Run) -> list[Audit]:
    return [audit for part in run.parts if (audit := audit_of(part))]


def lots_of(run: Run) -> np.ndarray:
    """By position, each row's place in the order that the audits of several fields share."""
    seed = Audit.objects.filter(run__in=run.parts).values_list("design__seed", flat=True)[0]
    return _lots(run, seed)


def _lots(run: Run, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random(run.dataset.positions)


def audit_of(run: Run) -> Audit | None:
    audit = Audit.objects.filter(run=run).first()
    if audit:
        audit.run = run
    return audit


def begin_audit(
    run: Run,
    user: User | None,
    risk: float = auditing.RISK,
    check_cost: float = auditing.CHECK_COST,
    seed: int | None = None,
) -> Audit | None:
    """Fix the design. None if no row is left to certify. Call with the decisions locked."""
    last = annotations.decisions(run.field).aggregate(last=Max("pk", default=0))["last"]
    rows = acceptance.certifiable(run, last).order_by("pk")
    # Only a shared order needs the rows' positions, which take a join.
    listed = rows.values_list("pk", "score", "row" if seed is None else "row__position")
    found = np.fromiter(
        listed.iterator(50_000), [("id", np.int64), ("score", float), ("row", np.int64)]
    )
    if not len(found):
        return None
    lots = None if seed is None else _lots(run, seed)[found["row"]]
    design = auditing.design_audit(
        found["score"], run.model.target_accuracy, np.random.default_rng(), risk, check_cost, lots
    )
    return Audit.objects.create(
        run=run,
        design={
            "target": design.target,
            "seed": seed,
            "risk": design.risk,
            "check_cost": design.check_cost,
            "thresholds": design.thresholds.tolist(),
            "sizes": design.sizes.tolist(),
            "weights": design.weights.tolist(),
            "expected_errors": design.expected_errors.tolist(),
        },
        order=found["id"][design.order].tolist(),
        tiers=design.tiers.tolist(),
        last_decision=last,
        status=Status.SUCCEEDED,
        created_by=user,
    )


def advance(audit: Audit, wanted: int = 0) -> None:
    """Read the answers, and act on what they show. Call with the decisions locked.

    If the audit steers and goes on, up to `wanted` further checks are drawn.
    """
    run, design = audit.run, _design(audit)
    outcomes = _outcomes(audit)
    finding = auditing.judge(design, outcomes)
    unanswered = int((outcomes == auditing.UNANSWERED).sum())
    if finding.certified is None:
        audit.store(is_stopped=False)  # What people settled for has been undone.
    # Unanswered checks count as wrong, so the audit waits for them wherever they could matter.
    hoped = np.where(outcomes == auditing.UNANSWERED, auditing.RIGHT, outcomes)
    waits = unanswered and (
        finding.checks_left
        or not audit.steers
        or auditing.judge(design, hoped).certified != finding.certified
    )
    left = 0 if audit.is_stopped else max(finding.checks_left, unanswered if waits else 0)
    certified = 0 if finding.certified is None else int(design.sizes[finding.certified])
    audit.store(checks_left=left, certified_rows=certified)
    if left > unanswered and audit.steers and wanted:
        _draw(audit, min(wanted, left - unanswered), finding)
    # Until its end, an audit takes over only if that sends no more rows back than it accepts.
    if audit.decides or not left or certified >= max(1, run.metrics["accepted"]):
        tier = finding.certified
        acceptance.accept_from(audit, None if tier is None else float(design.thresholds[tier]))


def open_checks(run: Run) -> QuerySet[Prediction]:
    """In the order drawn. Neither a bulk accept nor a review that saw the answer is a check."""
    if run.is_live:
        return live_rows.open_checks(run)
    blind = annotations.decisions(run.field).filter(
        source=Source.AUDIT, undone_at=None, text_key=OuterRef("row__text_key")
    )
    over = Audit.objects.filter(run=run, checks_left=0)
    unanswered = run.predictions.filter(~Exists(blind), ~Exists(over), audit_row__run=run)
    return unanswered.order_by("audit_row")


def checked(run: Run) -> list[tuple[Prediction, bool | None]]:
    """Each drawn prediction, and whether its check found it right; None while it has none."""
    drawn = run.predictions.filter(audit_row__run=run).select_related("audit_row")
    rows = list(
        drawn.only("run", "predicted_label", "audit_row__was_accepted").annotate(
            key=F("row__text_key")
        )
    )
    if not rows:
        return []
    blind = annotations.decisions(run.field).filter(source=Source.AUDIT, undone_at=None)
    answers = blind.filter(text_key__in={row.key for row in rows}).order_by("pk")
    said, today = dict(answers.values_list("text_key", run.field.column)), run.field.current_names()
    return [
        (row, named(said[row.key], today) == run.as_today(row.predicted_label))
        if row.key in said
        else (row, None)
        for row in rows
    ]


def _design(audit: Audit) -> Design:
    stored = audit.design
    return Design(
        target=stored["target"],
        risk=stored["risk"],
        check_cost=stored["check_cost"],
        thresholds=np.array(stored["thresholds"]),
        sizes=np.array(stored["sizes"]),
        weights=np.array(stored["weights"]),
        expected_errors=np.array(stored["expected_errors"]),
        order=np.array(audit.order),
        tiers=np.array(audit.tiers),
    )


def _outcomes(audit: Audit) -> np.ndarray:
    codes = {True: auditing.RIGHT, False: auditing.WRONG, None: auditing.UNANSWERED}
    found = {row.pk: codes[is_right] for row, is_right in checked(audit.run)}
    return np.array([found.get(pk, auditing.UNDRAWN) for pk in audit.order])


def _draw(audit: Audit, count: int, finding: Finding | None = None) -> int:
    design, outcomes = _design(audit), _outcomes(audit)
    goal = (finding or auditing.judge(design, outcomes)).goal
    tier = len(design.sizes) - 1 if goal is None else goal
    ids = design.order[auditing.next_checks(design, outcomes, tier, count)].tolist()
    # Once the audit decides, what the model had accepted is no longer known.
    accepted = audit.run.predictions.filter(ACCEPTED_BUT_FOR_CLASHES, pk__in=ids)
    by_model = set() if audit.decides else set(accepted.values_list("pk", flat=True))
    AuditRow.objects.bulk_create(
        AuditRow(run=audit.run, prediction_id=pk, was_accepted=pk in by_model) for pk in ids
    )
    return len(ids)
