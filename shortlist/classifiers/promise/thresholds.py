"""Certifying that the rows above a confidence threshold reach a target accuracy.

This is fixed-sequence testing, as in Angelopoulos et al., "Learn then Test": exact binomial tests
of ever lower thresholds, stopping at the first that fails. The sequence is planned on other rows
than the ones it is tested on, so the chance of certifying a bad threshold is at most the risk.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

RISK = 0.1
FINEST_STEP = 0.005
ROWS_A_STEP = 8  # finer steps give a chance error more places to stop the sequence


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The rows of one route that could be accepted."""

    confidence: np.ndarray
    right: np.ndarray

    def __len__(self) -> int:
        return len(self.right)

    def counts(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many rows each threshold accepts, and how many of those are wrong."""
        wrong = self.confidence[~self.right]
        return (
            len(self) - np.searchsorted(np.sort(self.confidence), thresholds),
            len(wrong) - np.searchsorted(np.sort(wrong), thresholds),
        )


def certify(planning: Outcomes, testing: Outcomes, target: float, risk: float) -> float | None:
    """The lowest threshold that is certified, or None."""
    if not len(planning) or not len(testing):
        return None
    thresholds = _thresholds(planning, len(testing))
    accepted, wrong = testing.counts(thresholds)
    allowed = errors_allowed(accepted, target, risk)
    # Start where the test is likeliest to pass. That reads no label of the testing rows.
    start = np.argmin(binom.sf(allowed, accepted, _error_rates(planning, thresholds)))
    passed = int(np.cumprod(wrong[start:] <= allowed[start:]).sum())
    return float(thresholds[start + passed - 1]) if passed else None


def errors_allowed(rows: np.ndarray, target: float, risk: float) -> np.ndarray:
    """The most errors among so many rows that still certify the target; -1 if even none do not."""
    return binom.ppf(risk, rows, 1 - target) - 1


def is_within_reach(planning: Outcomes, target: float) -> bool:
    """Whether the surest rows look accurate enough, so that only more evidence is missing."""
    if not len(planning):
        return False
    return bool(_error_rates(planning, _thresholds(planning, len(planning))).min() < 1 - target)


def _thresholds(planning: Outcomes, testing_rows: int) -> np.ndarray:
    """From the strictest down to 0, each accepting about the same number of further rows."""
    steps = max(1, round(1 / max(FINEST_STEP, ROWS_A_STEP / testing_rows)))
    quantiles = np.quantile(planning.confidence, np.arange(1, steps) / steps, method="lower")
    return np.unique(np.append(quantiles, 0.0))[::-1]


def _error_rates(planning: Outcomes, thresholds: np.ndarray) -> np.ndarray:
    accepted, wrong = planning.counts(thresholds)
    return (wrong + 0.5) / (accepted + 1)
