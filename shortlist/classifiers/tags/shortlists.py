"""Parting a text's sure tags from the doubtful ones, which are its shortlist.

The true set is covered if it has every sure tag, and no other but doubtful ones. So a row's
nonconformity is how sure the model is of its worst mistake, and a tag is doubtful if the model is
no surer of it than the limit.
"""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.bases.truths import UNKNOWN, having
from shortlist.classifiers.promise.conformal import conformal_limits
from shortlist.classifiers.tags.scores import TagScores

MOST_DOUBTFUL = 50  # of one text. Nobody could judge more, and the report counts what this loses


def tag_limits(
    scores: TagScores, truths: np.ndarray, coverages: Sequence[float], per_class: bool
) -> np.ndarray:
    """Shaped (coverages, tags). `per_class` widens them until each tag's own rows keep it too."""
    mistakes = scores.sureness.astype(np.float64) * scores.mistakes(truths)
    worst = np.where(having(truths, UNKNOWN), 1.0, mistakes.max(axis=1))
    limits = np.column_stack([conformal_limits(worst, coverages)] * mistakes.shape[1])
    if not per_class:
        return limits
    own = (mistakes[having(truths, tag), tag] for tag in range(mistakes.shape[1]))
    return np.maximum(limits, np.column_stack([conformal_limits(x, coverages) for x in own]))


def doubtful(scores: TagScores, limits: np.ndarray) -> np.ndarray:
    """Shaped (texts, tags)."""
    sureness = scores.sureness
    found = sureness <= limits
    for row in np.flatnonzero(found.sum(axis=1) > MOST_DOUBTFUL):
        tags = np.flatnonzero(found[row])
        found[row, tags[np.argsort(sureness[row, tags], kind="stable")[MOST_DOUBTFUL:]]] = False
    return np.asarray(found)


def covered(scores: TagScores, truths: np.ndarray, shortlists: np.ndarray) -> np.ndarray:
    return ~(scores.mistakes(truths) & ~shortlists).any(axis=1) & ~having(truths, UNKNOWN)
