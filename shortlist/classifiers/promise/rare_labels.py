"""The guards that a model has by default.

A target for all rows can be met by giving up a label that few rows have. So the rows that are
likeliest to have such a label go to review. Tuning rows decide which, and nothing is claimed of it.
"""

from collections.abc import Collection

import numpy as np

from shortlist.classifiers.data.truths import having, pairs, untagged
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.guards import Guard, recall_limit

RARE_BELOW = 1 / 3  # of the rows of the commonest label
# Shares of a label's tuning rows. They are few, so on new rows it may well lose twice as much.
GUARDED_FROM_LOST, LOST_WITH_GUARD = 0.2, 0.1
# Under a higher target, an audit may yet accept rows that the model does not.
HIGHEST_TARGET = 0.95
FEWEST_GROUPS = 10
MAX_HELD = 0.42  # of all rows, for all rare labels together
MAX_HELD_A_ROW = 20  # rows that people review for each row of the label


def guard_rare_labels(
    tuning: Evidence, labels: list[str], target: float, but: Collection[str]
) -> list[Guard]:
    """A guard for each rare label that the target would give up, as far as reviews allow."""
    probabilities, weights = tuning.scores.probabilities, tuning.row_shares
    best, (rows, positions) = tuning.scores.best, pairs(tuning.truths)
    shares = np.bincount(positions, weights[rows], len(labels))
    commonest = max(shares.max(), weights[untagged(tuning.truths)].sum())
    acceptable = _acceptable(tuning, min(target, HIGHEST_TARGET))
    wanted = {}
    for position in np.flatnonzero(shares < RARE_BELOW * commonest).tolist():
        own = having(tuning.truths, position) & (weights > 0)
        if len(np.unique(tuning.groups[own])) < FEWEST_GROUPS or labels[position] in but:
            continue
        lost = own & acceptable & ~having(best, position)
        chances, of_label = probabilities[lost, position], weights[lost] / shares[position]
        limit = recall_limit(chances, of_label, LOST_WITH_GUARD)
        if limit is not None and of_label.sum() > GUARDED_FROM_LOST:
            wanted[position] = limit

    def guard(position: int, limit: float) -> Guard:
        return Guard(labels[position], position, "recall", limit, "rare_label")

    def cost(position: int) -> float:
        return float(weights[guard(position, wanted[position]).holds(tuning.scores, best)].sum())

    guards, held = [], np.zeros(len(tuning), dtype=bool)
    for position in sorted(wanted, key=cost):
        free = ~held & ~having(best, position)
        allowed = min(MAX_HELD - weights[held].sum(), MAX_HELD_A_ROW * shares[position])
        lowest = _lowest_limit(probabilities[free, position], weights[free], allowed)
        if lowest is not None:
            guards.append(guard(position, max(lowest, wanted[position])))
            held |= guards[-1].holds(tuning.scores, best)
    return guards


def _acceptable(tuning: Evidence, target: float) -> np.ndarray:
    """The most entries that a threshold could accept at the target, or all if it is never met."""
    confidence = tuning.scores.confidence
    order = np.argsort(-confidence)
    credit = tuning.row_shares * (tuning.scores.right(tuning.truths) - target)
    met = confidence[order][credit[order].cumsum() > 0]
    return confidence >= (met[-1] if len(met) >= FEWEST_GROUPS else 0)


def _lowest_limit(chances: np.ndarray, weights: np.ndarray, allowed: float) -> float | None:
    """The lowest limit that holds no more than the `allowed` weight, if there is one."""
    limits, of_row = np.unique(chances, return_inverse=True)
    within = np.bincount(of_row, weights)[::-1].cumsum()[::-1] <= allowed
    return float(limits[within][0]) if within.any() else None
