"""Taking rows out of runs, so that their counts, audits and themes describe the rest."""

import numpy as np
from django.db.models import F

from shortlist.platform.annotations import annotations
from shortlist.platform.audits import audits
from shortlist.platform.erasing.finding import among
from shortlist.platform.models import AuditRow, Hold, Prediction, Run, ThemeScan
from shortlist.platform.models.runs import PENDING
from shortlist.platform.runs import acceptance, metrics, themes
from shortlist.platform.runs.reopening import leave_bulk_accepts
from shortlist.platform.work import Lease

# The metrics that do not rest on the file's labels, besides those that `metrics.recount` gives.
WITHOUT_LABELS = ("promised_accuracy", "drift", "llm", "seconds")


def remove_rows(run: Run, ids: list[int], keys: set[int]) -> None:
    """Call with the decisions locked."""
    for part in run.parts:
        _shrink_audit(part, ids)
    _remove_predictions(run, ids)
    for part in run.parts:
        if not run.is_live:
            part.store(total=F("total") - len(ids))
        _forget_themes(part, keys)


def classify_again_what_waits(run: Run) -> None:
    """The rows that wait for the LLM hold shortlists of a fit that is being replaced."""
    waiting = Prediction.objects.filter(PENDING, run__in=run.parts)
    _remove_predictions(run, list(waiting.values_list("row", flat=True).distinct()))


def recount(part: Run, lease: Lease) -> None:
    """Call within a commit, with the decisions locked."""
    part.refresh_from_db(fields=["metrics"])
    if not part.metrics:
        return
    if not part.labelled_count:
        kept = {name: part.metrics[name] for name in WITHOUT_LABELS if name in part.metrics}
        part.metrics = dict.fromkeys(("accuracy", "macro_f1", "coverage")) | kept
    part.store(metrics=metrics.recount(part))
    if audit := audits.audit_of(part):
        audits.advance(audit)
        if audit.is_active:
            lease.restart(audit)


def _remove_predictions(run: Run, ids: list[int]) -> None:
    going = Prediction.objects.filter(run__in=run.parts, row__in=among(ids))
    settled = going.filter(run=run).count() - going.filter(PENDING).values("row").distinct().count()
    for part in run.parts:
        leave_bulk_accepts(part, going.filter(run=part))
    annotations.decisions(run.project).filter(prediction__in=going).update(prediction=None)
    Hold.objects.filter(run=run, prediction__in=going).delete()
    AuditRow.objects.filter(run__in=run.parts, prediction__in=going).delete()
    going.delete()
    if not run.is_live:
        run.store(done=F("done") - settled)


def _shrink_audit(part: Run, ids: list[int]) -> None:
    """The rest of a shuffled order is a shuffled order of the rest, so their checks still count."""
    if not (audit := audits.audit_of(part)):
        return
    going = set(part.predictions.filter(row__in=among(ids)).values_list("pk", flat=True))
    drawable = dict(zip(audit.order, audit.tiers, strict=True))
    if not (left := {pk: tier for pk, tier in drawable.items() if pk not in going}):
        audit.delete()
        part.store(certified_accuracy=None)
        return
    cuts = -np.array(audit.design["thresholds"])
    others = acceptance.certifiable(part, audit.last_decision).filter(row__in=among(ids))
    scores = [score for pk, score in others.values_list("pk", "score") if pk not in drawable]
    tiers = [drawable[pk] for pk in going & drawable.keys()]
    tiers += np.searchsorted(cuts, -np.array(scores)).tolist()
    lost = np.bincount(np.array(tiers, int), minlength=len(cuts)).cumsum()[: len(cuts)]
    fewest = np.bincount(list(left.values()), minlength=len(cuts)).cumsum()
    sizes = np.maximum(audit.design["sizes"] - lost, fewest).tolist()
    audit.store(order=list(left), tiers=list(left.values()), design=audit.design | {"sizes": sizes})


def _forget_themes(part: Run, keys: set[int]) -> None:
    """A theme's words come from its texts. One that has become a label keeps that name instead."""
    for theme in part.themes.all():
        if keys.isdisjoint(theme.text_keys):
            continue
        if theme.label_today is None:
            theme.delete()
            ThemeScan.objects.filter(run=part).update(newest_none=None)
            continue
        rows = themes.rows_of(theme)
        theme.estimated_rows -= theme.rows - (count := rows.count())
        theme.words, theme.rows = [theme.label_today.name], count
        theme.text_keys = list(rows.values_list("row__text_key", flat=True).distinct())
        theme.save()
