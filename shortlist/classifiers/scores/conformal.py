"""Conformal shortlists: the labels whose unsmoothed p-value exceeds 1 - coverage.

A label's nonconformity is 1 minus its probability. crepes gives the p-values. They fall as
nonconformity rises, so one limit for each label says the same, and serving needs only that.

In a field of tags, the shortlist holds the doubtful tags. The true set is covered if it has every
sure tag, and no other but doubtful ones. So a row's nonconformity is how sure the model is of its
worst mistake, and a tag is doubtful if the model is no surer of it than the limit.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.data.truths import UNKNOWN, having
from shortlist.classifiers.scores.scores import TagScores

MOST_DOUBTFUL = 50  # of one text. Nobody could judge more, and the report counts what this loses


def shortlist_limits(
    probabilities: np.ndarray,
    truths: np.ndarray,
    coverages: Sequence[float],
    per_class: bool = False,
) -> np.ndarray:
    """The highest nonconformity at which a label is shortlisted, shaped (coverages, labels).

    `probabilities` is (calibration rows, labels). A truth of -1 is a label that it does not have.
    """
    label_count = probabilities.shape[1]
    given = probabilities[np.arange(len(truths)), truths].astype(np.float64)
    nonconformity = np.where(truths >= 0, 1 - given, 1.0)
    if per_class:
        classes = (nonconformity[truths == label] for label in range(label_count))
        return np.column_stack([conformal_limits(each, coverages) for each in classes])
    return np.column_stack([conformal_limits(nonconformity, coverages)] * label_count)


def shortlisted(probabilities: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Whether each label is on each row's shortlist, shaped (rows, labels). A row may have none."""
    return 1 - probabilities.astype(np.float64, copy=False) <= limits


def conformal_limits(nonconformity: np.ndarray, coverages: Sequence[float]) -> list[float]:
    with warnings.catch_warnings():  # Importing crepes is slow, and changes the warning filters.
        from crepes import ConformalClassifier

    # A p-value changes only at these. Smoothing would give a text another shortlist every time.
    steps = np.unique(np.append(nonconformity, [0.0, 1.0]))
    calibrated = ConformalClassifier().fit(nonconformity)
    p_values = calibrated.predict_p(steps[:, None], smoothing=False)[:, 0]
    alphas = (round(1 - coverage, 12) for coverage in coverages)  # 1 - 0.9 is just under 0.1
    return [float(steps[p_values > alpha].max(initial=0)) for alpha in alphas]


def tag_limits(
    scores: TagScores, truths: np.ndarray, coverages: Sequence[float], per_class: bool
) -> np.ndarray:
    """The highest sureness at which a tag is doubtful, shaped (coverages, tags).

    `per_class` widens the limits until each tag's own rows keep the coverage too.
    """
    mistakes = scores.sureness.astype(np.float64) * scores.mistakes(truths)
    worst = np.where(having(truths, UNKNOWN), 1.0, mistakes.max(axis=1))
    limits = np.column_stack([conformal_limits(worst, coverages)] * mistakes.shape[1])
    if not per_class:
        return limits
    own = (mistakes[having(truths, tag), tag] for tag in range(mistakes.shape[1]))
    return np.maximum(limits, np.column_stack([conformal_limits(x, coverages) for x in own]))


def doubtful(scores: TagScores, limits: np.ndarray) -> np.ndarray:
    """Whether each tag is on each text's shortlist, shaped (texts, tags)."""
    sureness = scores.sureness
    found = sureness <= limits
    for row in np.flatnonzero(found.sum(axis=1) > MOST_DOUBTFUL):
        tags = np.flatnonzero(found[row])
        found[row, tags[np.argsort(sureness[row, tags], kind="stable")[MOST_DOUBTFUL:]]] = False
    return np.asarray(found)


def covered(scores: TagScores, truths: np.ndarray, shortlists: np.ndarray) -> np.ndarray:
    return ~(scores.mistakes(truths) & ~shortlists).any(axis=1) & ~having(truths, UNKNOWN)
