"""The sets that a model suggests in place of those in the files."""

import numpy as np

from shortlist.classifiers.bases.truths import from_members, members

ROWS_AT_ONCE = 1024


def suggest_tags(
    probabilities: np.ndarray,
    places: np.ndarray,
    truths: np.ndarray,
    rarity: np.ndarray,
    never_empty: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's set, and the probability of its surest change; under 0.5 if there is none.

    `places` says where each row's probabilities are. A tag's `rarity`, which is up to 1, is the
    factor on the odds of taking it from a row, and of adding the commonest tag beside it.
    """
    suggested, scores = np.empty((len(truths), len(rarity)), dtype=bool), np.empty(len(truths))
    for start in range(0, len(truths), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        chances, true = (
            probabilities[places[rows]].astype(np.float64),
            members(truths[rows], len(rarity)),
        )
        rarest = np.where(true, rarity, 1).min(axis=1, keepdims=True)
        change = np.where(true, (1 - chances) * rarity, chances * (rarest / rarity).clip(max=1))
        change /= change + np.where(true, chances, 1 - chances)
        sets = true ^ (change >= 0.5)
        if never_empty:
            empty = np.flatnonzero(~sets.any(axis=1))
            sets[empty, chances[empty].argmax(axis=1)] = True
        suggested[rows], scores[rows] = sets, (change * (sets != true)).max(axis=1)
    return from_members(suggested), scores
