"""Training labels that are likely to be wrong."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.roles import Roles

MAX_SUSPECTS = 5000


def find_suspects(
    labels: Sequence[str], roles: Roles, scored: np.ndarray, probabilities: np.ndarray
) -> list[tuple[int, str, float]]:
    """(input row, suggested label, score) where the predicted label differs, worst first.

    `probabilities` belongs to the entries `scored` of `roles`, and has not seen their labels. The
    score, from 0.5 to 1, is the suggested label's share of what it and the given label have.
    """
    place = np.full(len(roles.keys), -1)
    place[scored] = np.arange(len(scored))
    positions = {label: position for position, label in enumerate(roles.labels)}
    given = np.array([positions.get(label, -1) for label in labels])
    # Out of fold, a label's only text is always given another label, which says nothing.
    supported = np.bincount(roles.truths[~roles.held_out])[given] > 1
    rows = np.flatnonzero((place[roles.text_of_row] >= 0) & (given >= 0) & supported)
    places = place[roles.text_of_row[rows]]

    suggested = probabilities.argmax(axis=1)[places]
    best = probabilities[places, suggested].astype(np.float64)
    scores = best / (best + probabilities[places, given[rows]])
    differing = np.flatnonzero(suggested != given[rows])
    worst = differing[np.argsort(-scores[differing], kind="stable")][:MAX_SUSPECTS]
    return [(int(rows[at]), roles.labels[suggested[at]], float(scores[at])) for at in worst]
