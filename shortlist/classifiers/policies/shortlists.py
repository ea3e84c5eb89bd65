"""Choosing how wide a model's shortlists are, and reporting what they cover."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.model.fitted import Fitted
from shortlist.classifiers.model.policy import count_choices, shortlists_of
from shortlist.classifiers.presets import PRESETS
from shortlist.classifiers.presets.settings import Settings
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.reporting.reports import ShortlistsReport
from shortlist.classifiers.scores.conformal import covered, shortlist_limits, tag_limits
from shortlist.classifiers.scores.scores import TagScores

COVERAGES = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995)
MAX_SHARE_OF_ERRORS_MISSED = 0.2
MAX_MEAN_CHOICES = 6
FEWEST_ROWS_BEYOND_LIMIT = 3


def calibrate_shortlists(
    fitted: Fitted, settings: Settings
) -> tuple[list[float], ShortlistsReport]:
    """Each label's conformal limit, and a report."""
    preset = PRESETS[fitted.preset]
    # Shortlists decide a row's route, so the rows that certify the routes must not set them.
    setting = fitted.tuning if preset.promises else fitted.reference
    wanted = settings.target_coverage or preset.default_coverage
    coverage = wanted or _choose_coverage(setting)
    (limits,) = _limits(setting, [coverage], settings.per_class)
    rows = fitted.reference
    members = shortlists_of(rows.scores, limits)
    choices = count_choices(rows.scores, members)
    return limits.tolist(), ShortlistsReport(
        target_coverage=coverage,
        chosen_from_data=wanted is None,
        per_class=settings.per_class,
        measured_coverage=rows.mean(_covered(rows, members)),
        mean_size=rows.mean(members.sum(axis=1)),
        single_share=rows.mean(choices == 1),
        empty_share=rows.mean(choices == 0),
        always_shortlisted=[fitted.labels[label] for label in np.flatnonzero(limits >= 1)],
    )


def _limits(rows: Evidence, coverages: Sequence[float], per_class: bool = False) -> np.ndarray:
    if isinstance(rows.scores, TagScores):
        return tag_limits(rows.scores, rows.truths, coverages, per_class)
    return shortlist_limits(rows.scores.probabilities, rows.truths, coverages, per_class)


def _covered(rows: Evidence, members: np.ndarray) -> np.ndarray:
    if isinstance(rows.scores, TagScores):
        return covered(rows.scores, rows.truths, members)
    return members[np.arange(len(rows)), rows.truths] & (rows.truths >= 0)


def _choose_coverage(rows: Evidence) -> float:
    """Wide enough that the right label is on the shortlist for most of the base's errors.

    Otherwise neither an LLM nor a reviewer could fix them from it. It stops widening when the
    shortlists get too long to read, or the rows too few to set the limit.
    """
    error_rate = (~rows.scores.right(rows.truths)).mean()
    chosen = COVERAGES[0]
    for coverage, limits in zip(COVERAGES, _limits(rows, COVERAGES), strict=True):
        sizes = count_choices(rows.scores, shortlists_of(rows.scores, limits))
        too_long = (sizes > 1).any() and sizes[sizes > 1].mean() > MAX_MEAN_CHOICES
        if too_long or (1 - coverage) * len(rows) < FEWEST_ROWS_BEYOND_LIMIT:
            break
        chosen = coverage
        if 1 - coverage <= MAX_SHARE_OF_ERRORS_MISSED * error_rate:
            break
    return chosen
