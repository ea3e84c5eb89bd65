"""The texts that people should answer so that a labelling gives up no rare label.

These are the rules of `promise/rare_labels.py`. People's answers are no random sample, so the
guesses' own probabilities say how many of a label's rows would be lost.
"""

import numpy as np

from shortlist.classifiers.promise import rare_labels

# A team that settles for a lower target wants to answer less, so fewer rows are held for it.
FULL_FROM_TARGET = 0.9
CAUTION = 2  # Guesses of one label put too little on a rare label that they have missed.


def held_among(
    top: np.ndarray,
    shares: np.ndarray,
    given: np.ndarray,
    copies: np.ndarray,
    answered: np.ndarray,
    target: float,
    *,
    several: bool,
) -> np.ndarray:
    """Do as `rare_rows` does for texts that are `given` some of their `top` labels or tags."""
    missed = shares * ~given
    most = rare_labels.MAX_HELD * min((1 - FULL_FROM_TARGET) / (1 - target), 1)
    if not several:
        return rare_rows(top, shares, CAUTION * missed, copies, answered, most)
    # Having no tags counts as a label too.
    top = np.column_stack([top, np.full(len(top), top.max() + 1)])
    shares = np.column_stack([shares, (1 - shares).prod(axis=1)])
    return rare_rows(top, shares, np.pad(missed, ((0, 0), (0, 1))), copies, answered, most)


def rare_rows(
    top: np.ndarray,
    shares: np.ndarray,
    missed: np.ndarray,
    copies: np.ndarray,
    answered: np.ndarray,
    most: float = rare_labels.MAX_HELD,
) -> np.ndarray:
    """Whether to hold each text back. `shares` are the probabilities of its `top` labels.

    `missed` are those of the labels that it is not given, and 0 for the others. It holds no more
    than brings people's part of the rows to the share `most`.
    """
    rows, lost = (np.bincount(top.ravel(), (x * copies[:, None]).ravel()) for x in (shares, missed))
    is_rare = rows < rare_labels.RARE_BELOW * rows.max()
    guarded = np.flatnonzero(is_rare & (lost > rare_labels.GUARDED_FROM_LOST * rows))
    held = np.zeros(len(top), dtype=bool)
    for label in guarded[np.argsort(rows[guarded])]:
        chances = (missed * (top == label)).sum(axis=1) * ~held
        order = np.argsort(-chances, kind="stable")
        still_lost = (chances * copies)[order][::-1].cumsum()[::-1]
        allowed = min(
            most * copies.sum() - copies[held].sum() - copies[answered].sum(),
            rare_labels.MAX_HELD_A_ROW * rows[label],
        )
        is_wanted = still_lost > rare_labels.LOST_WITH_GUARD * rows[label]
        held[order[is_wanted & (copies[order].cumsum() <= allowed)]] = True
    return held
