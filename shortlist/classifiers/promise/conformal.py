"""Conformal shortlists: the labels whose unsmoothed p-value exceeds 1 - coverage.

A score is 1 minus a label's probability, and its p-value is (1 + calibration scores at least as
high) / (calibration scores + 1). That is crepes' definition, turned into one limit a label.
"""

import numpy as np


def score_limits(
    probabilities: np.ndarray, truths: np.ndarray, coverage: float, per_class: bool = False
) -> np.ndarray:
    """The highest score at which each label is shortlisted, from calibration rows.

    `probabilities` is (rows, labels). A truth of -1 is a label that the classifier does not have.
    """
    label_count = probabilities.shape[1]
    given = probabilities[np.arange(len(truths)), truths].astype(np.float64)
    scores = np.where(truths >= 0, 1 - given, 1.0)
    if per_class:
        return np.array([_limit(scores[truths == label], coverage) for label in range(label_count)])
    return np.full(label_count, _limit(scores, coverage))


def shortlisted(probabilities: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Whether each label is on each row's shortlist, shaped (rows, labels). A row may have none."""
    return 1 - probabilities.astype(np.float64, copy=False) <= limits


def _limit(scores: np.ndarray, coverage: float) -> float:
    alpha = round(1 - coverage, 12)  # 1 - 0.9 is just under 0.1
    p_values = (1 + np.arange(len(scores) + 1)) / (len(scores) + 1)
    needed = int(np.argmax(p_values > alpha))
    return float(np.sort(scores)[-needed]) if needed else 1.0
