"""Choosing how wide a model's shortlists are, and reporting what they cover."""

from typing import Any

import numpy as np

from shortlist.classifiers.conformal import score_limits, shortlisted
from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.settings import Settings

PAPERS_COVERAGE = 0.95
COVERAGES = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995)
MAX_SHARE_OF_ERRORS_MISSED = 0.2
MAX_MEAN_CHOICES = 6
FEWEST_ROWS_BEYOND_LIMIT = 3


def calibrate_shortlists(fitted: Fitted, settings: Settings) -> tuple[np.ndarray, dict[str, Any]]:
    """Each label's conformal limit, and a report."""
    coverage = settings.target_coverage
    if coverage is None:
        coverage = _choose_coverage(fitted) if fitted.preset == "auto" else PAPERS_COVERAGE
    rows = fitted.reference
    limits = score_limits(rows.scores.probabilities, rows.truths, coverage, settings.per_class)
    members = shortlisted(rows.scores.probabilities, limits)
    sizes = members.sum(axis=1)
    covered = members[np.arange(len(rows)), rows.truths] & (rows.truths >= 0)
    return limits, {
        "target_coverage": coverage,
        "chosen_from_data": settings.target_coverage is None and fitted.preset == "auto",
        "per_class": settings.per_class,
        "measured_coverage": float(covered.mean()),
        "mean_size": float(sizes.mean()),
        "single_share": float((sizes == 1).mean()),
        "empty_share": float((sizes == 0).mean()),
        "always_shortlisted": [fitted.labels[label] for label in np.flatnonzero(limits >= 1)],
    }


def _choose_coverage(fitted: Fitted) -> float:
    """Wide enough that the right label is on the shortlist for most of the base's errors.

    Otherwise neither an LLM nor a reviewer could fix them from it. It stops widening when the
    shortlists get too long to read, or the calibration rows too few to set the limit.
    """
    probabilities, truths = fitted.tuning.scores.probabilities, fitted.tuning.truths
    error_rate = (probabilities.argmax(axis=1) != truths).mean()
    chosen = COVERAGES[0]
    for coverage in COVERAGES:
        sizes = shortlisted(probabilities, score_limits(probabilities, truths, coverage)).sum(1)
        too_long = (sizes > 1).any() and sizes[sizes > 1].mean() > MAX_MEAN_CHOICES
        if too_long or (1 - coverage) * len(fitted.reference) < FEWEST_ROWS_BEYOND_LIMIT:
            break
        chosen = coverage
        if 1 - coverage <= MAX_SHARE_OF_ERRORS_MISSED * error_rate:
            break
    return chosen
