"""Whether a run's rows differ from the calibration rows enough to void the promise.

On a large run any difference is statistically significant. So each check asks for a difference
that matters, on top of what sampling noise could explain.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from shortlist.classifiers.bases.novelty import UNFAMILIAR
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.reports import DriftCheck, DriftReport

FEWEST_ROWS = 20
STANDARD_ERRORS = 3
MAX_UNFAMILIAR_RISE = 0.05
MAX_CONFIDENCE_SHIFT = 0.10
MAX_LABEL_SHIFT = 0.20


def measure_drift(
    reference: Sequence[Prediction], run: Sequence[Prediction], promised: bool
) -> DriftReport:
    if len(run) < FEWEST_ROWS:
        message = "This run has too few rows to compare with the training data."
        return {"drifted": False, "message": message, "rows": len(run), "checks": []}
    noise = math.sqrt(1 / len(reference) + 1 / len(run))
    checks = [check(reference, run, noise) for check in (_unfamiliar, _confidence, _label_mix)]
    findings = [check["finding"] for check in checks if check["drifted"]]
    if findings:
        message = f"These rows differ from the training data: {'; '.join(findings)}. "
        message += (
            "The accuracy promise does not cover this run. "
            if promised
            else "The accuracy measured in training may not hold. "
        )
        message += "Audit a random sample, and retrain with rows like these."
    else:
        message = "These rows look like the training data."
    return {"drifted": bool(findings), "message": message, "rows": len(run), "checks": checks}


def _check(name: str, shift: float, limit: float, finding: str) -> DriftCheck:
    shift, limit = float(shift), float(limit)
    return {
        "name": name,
        "shift": shift,
        "limit": limit,
        "drifted": shift > limit,
        "finding": finding,
    }


def _unfamiliar(
    reference: Sequence[Prediction], run: Sequence[Prediction], noise: float
) -> DriftCheck:
    before, now = (fmean(each.novelty > UNFAMILIAR for each in rows) for rows in (reference, run))
    usual = max(before, 1 - UNFAMILIAR)
    limit = MAX_UNFAMILIAR_RISE + STANDARD_ERRORS * noise * math.sqrt(usual * (1 - usual))
    finding = f"{now:.0%} of them are unfamiliar, against {before:.0%} in training"
    return _check("Unfamiliar texts", now - before, limit, finding)


def _confidence(
    reference: Sequence[Prediction], run: Sequence[Prediction], noise: float
) -> DriftCheck:
    """The one-sided Kolmogorov-Smirnov distance: being surer than in training is no alarm."""
    before, now = (
        np.sort([each.probabilities[each.base_label] for each in rows]) for rows in (reference, run)
    )
    share_before = np.searchsorted(before, now, side="right") / len(before)
    share_now = np.searchsorted(now, now, side="right") / len(now)
    limit = MAX_CONFIDENCE_SHIFT + STANDARD_ERRORS * noise / 2
    finding = (
        f"the model's mean confidence is {now.mean():.0%}, against {before.mean():.0%} in training"
    )
    return _check("Lower confidence", (share_now - share_before).max(), limit, finding)


def _label_mix(
    reference: Sequence[Prediction], run: Sequence[Prediction], noise: float
) -> DriftCheck:
    """The share of rows that would have to change label for the two mixes to agree."""
    counts = [Counter(each.base_label for each in rows) for rows in (reference, run)]
    labels = sorted(counts[0] | counts[1])
    before, now = (np.array([count[label] for label in labels]) / count.total() for count in counts)
    overall = (before * len(reference) + now * len(run)) / (len(reference) + len(run))
    by_chance = noise * np.sqrt(overall * (1 - overall) / (2 * math.pi)).sum()
    grown = int(np.argmax(now - before))
    finding = (
        f"“{labels[grown]}” is predicted for {now[grown]:.0%} of them, "
        f"against {before[grown]:.0%} in training"
    )
    limit = MAX_LABEL_SHIFT + by_chance + noise
    return _check("Mix of labels", np.abs(now - before).sum() / 2, limit, finding)
