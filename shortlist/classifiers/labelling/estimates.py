"""How right a file's labels are now, going by the checks so far.

Each unanswered text has a chance of being right. The checks show how far those chances are too high
or too low, and that correction is added up over the file. Answered texts count as right.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

FEWEST_CHECKS = 5
# The correction moves the log odds and tilts them. Its prior is wide, so that the checks decide.
SHIFTS = np.linspace(-9, 6, 151)[:, None, None]
TILTS = np.linspace(-1, 1, 9)[:, None]
LOG_PRIOR = -2 * np.log1p((SHIFTS / 0.6) ** 2 / 3) - (TILTS / 0.35) ** 2 / 2
BINS = np.linspace(-10, 10, 201)
DRAWS = 4000
# More than 90% of the draws lie in the range, as the correction's form is not exact.
TAIL = 0.025


class Estimate(NamedTuple):
    """The share of rows that are right, and a range that holds it nine times in ten."""

    estimate: float
    low: float
    high: float


class Outcomes(NamedTuple):
    """For each check, the chance that its guess was given, and whether that guess was right."""

    chances: np.ndarray
    right: np.ndarray


class Unanswered(NamedTuple):
    """Entries that each stand for some of a file's unanswered texts."""

    chances: np.ndarray
    copies: np.ndarray  # the rows of each of those texts
    texts: np.ndarray

    @property
    def errors(self) -> float:
        return float((self.texts * self.copies) @ (1 - self.chances))


def estimate(
    left: Unanswered, total_rows: int, checks: Outcomes, unseen_share: float = 0
) -> Estimate | None:
    """Give None with too few checks. `unseen_share` of the rows have no chances of their own."""
    if not (rows := left.texts * left.copies).any():
        return Estimate(1.0, 1.0, 1.0)
    if len(checks.right) < FEWEST_CHECKS:
        return None
    odds, checked = (logit(each.chances.clip(1e-4, 1 - 1e-4)) for each in (left, checks))
    middle = np.average(odds, weights=rows * (left.chances * (1 - left.chances) + 1e-9))

    def corrected(odds: np.ndarray) -> np.ndarray:
        return middle + SHIFTS + np.exp(TILTS) * (odds - middle)

    seen = log_expit(np.where(checks.right, 1, -1) * corrected(checked)).sum(axis=2)
    beliefs = softmax(LOG_PRIOR[:, :, 0] + seen).ravel()
    sizes, squares = (np.histogram(odds, BINS, weights=x)[0] for x in (rows, rows * left.copies))
    wrong = expit(-corrected((BINS[1:] + BINS[:-1]) / 2)).reshape(len(beliefs), -1)
    variances = (wrong * (1 - wrong)) @ squares + (0.015 * unseen_share * total_rows) ** 2
    random = np.random.default_rng(0)
    drawn = np.searchsorted(beliefs.cumsum(), (np.arange(DRAWS) + 0.5) / DRAWS)
    errors = random.normal((wrong @ sizes)[drawn], np.sqrt(variances[drawn])).clip(0, rows.sum())
    shares = np.quantile(1 - errors / total_rows, [0.5, TAIL, 1 - TAIL]).clip(0, 1)
    return Estimate(*shares.round(4).tolist())
