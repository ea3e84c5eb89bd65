"""Whether a candidate is better than a baseline, when both have answered the same rows.

`Changes` compares which rows each gets right. `Gains` compares any figure that each row has, such
as its log loss, and so can show a difference that changes few answers. How much evidence is enough
depends on what the candidate costs, so each caller sets its own bar.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

SIGNIFICANCE = 0.05  # of a verdict that people are shown
Verdict = Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Changes:
    """The rows on which the two differ. The others say nothing about which is better."""

    fixed: int  # rows that only the candidate gets right
    broken: int  # rows that only the baseline gets right

    @classmethod
    def between(cls, baseline: np.ndarray, candidate: np.ndarray) -> "Changes":
        """Each array says whether each row is right, or in what share of several tries."""
        return cls(int((candidate > baseline).sum()), int((candidate < baseline).sum()))

    @property
    def luck(self) -> float:
        """The chance that a candidate which is no better would do so well, by a sign test."""
        changed = self.fixed + self.broken
        return float(scipy.special.bdtr(self.broken, changed, 0.5)) if changed else 1.0

    @property
    def p_value(self) -> float:
        """The same test for a difference in either direction, which is McNemar's exact test."""
        return min(1.0, 2 * self.luck, 2 * Changes(self.broken, self.fixed).luck)

    @property
    def verdict(self) -> Verdict:
        """What can be said of the candidate."""
        if self.p_value >= SIGNIFICANCE:
            return "unclear"
        return "better" if self.fixed > self.broken else "worse"

    @property
    def standard_errors(self) -> float:
        """How far the candidate is ahead. It is negative if the candidate is behind."""
        return (self.fixed - self.broken) / math.sqrt(max(self.fixed + self.broken, 1))

    def interval(self, rows: int) -> list[float]:
        """A 90% interval for the gain in accuracy, if so many rows were compared in all.

        It is Agresti and Min's, which adds half a row to each of the four outcomes.
        """
        rows, net = rows + 2, self.fixed - self.broken
        margin = scipy.special.ndtri(0.95) * math.sqrt(self.fixed + self.broken + 1 - net**2 / rows)
        return [float((net + side * margin) / rows) for side in (-1, 1)]


@dataclass(frozen=True, eq=False)
class Gains:
    """How much better the candidate does on each row."""

    by_row: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.by_row.mean())

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return float(self.by_row.std() / math.sqrt(len(self.by_row)))

    @property
    def standard_errors(self) -> float:
        """How far the candidate is ahead. It is 0 if all rows gain the same."""
        return self.mean / self.error if self.error else 0.0

    @property
    def luck(self) -> float:
        """The chance that a candidate which is no better would do so well, by Student's t-test."""
        if (freedom := len(self.by_row) - 1) < 1:
            return 1.0
        error = max(float(self.by_row.std()) / math.sqrt(freedom), 1e-9)
        return float(scipy.special.stdtr(freedom, -self.mean / error))
