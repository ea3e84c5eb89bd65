"""The texts that people should answer so that a labelling gives up no rare label.

These are the rules of `promise/rare_labels.py`. People's answers are no random sample, so the
guesses' own probabilities say how many of a label's rows would be lost.
"""

import numpy as np

from shortlist.classifiers.promise import rare_labels

# Guesses put far too little on a rare label that they have missed.
CAUTION = 4


def rare_rows(
    top: np.ndarray, shares: np.ndarray, copies: np.ndarray, labels: int, answered: np.ndarray
) -> np.ndarray:
    """Whether to hold each text back. `shares` are the probabilities of its `top` labels."""
    mass = shares * copies[:, None]
    rows = np.bincount(top.ravel(), mass.ravel(), labels)
    lost = CAUTION * np.bincount(top[:, 1:].ravel(), mass[:, 1:].ravel(), labels)
    is_rare = rows < rare_labels.RARE_BELOW * rows.max()
    guarded = np.flatnonzero(is_rare & (lost > rare_labels.GUARDED_FROM_LOST * rows))
    held = np.zeros(len(top), dtype=bool)
    for label in guarded[np.argsort(rows[guarded])]:
        chances = (shares[:, 1:] * (top[:, 1:] == label)).sum(axis=1) * ~held
        order = np.argsort(-chances, kind="stable")
        still_lost = CAUTION * (chances * copies)[order][::-1].cumsum()[::-1]
        allowed = min(
            rare_labels.MAX_HELD * copies.sum() - copies[held].sum() - copies[answered].sum(),
            rare_labels.MAX_HELD_A_ROW * rows[label],
        )
        is_wanted = still_lost > rare_labels.LOST_WITH_GUARD * rows[label]
        held[order[is_wanted & (copies[order].cumsum() <= allowed)]] = True
    return held
