"""Each guess's chance of being right.

The texts that people were asked about are the hard ones, so they cannot tell how right the others
are, even when left out in turn. The chance comes from signs that need no answer, weighed as they
were found to count on public datasets, and is then corrected by the spot checks.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

from shortlist.classifiers.labelling.learning import Answered, Beliefs

# In log odds.
INTERCEPT, MARGIN, SUPPORT, MEAN_SUPPORT, YOUTH = 0.0, 0.41, 0.45, 0.65, -1.04
SHIFTS = np.linspace(-12, 4, 321)
# Student's t with 3 degrees of freedom: most files need little correction, and a few need much.
SHIFT_LOG_PRIOR = -2 * np.log1p((SHIFTS / 0.2) ** 2 / 3)
# The share of answers that nothing in a text foretells, such as people's slips.
SLIPS = np.geomspace(0.0001, 0.3, 40)[:, None]
SLIP_LOG_PRIOR = np.log(SLIPS) - 3 * np.log1p(SLIPS / 0.004)
YOUNG_ANSWERS = 300  # however few the labels are, so many answers leave half of the youth


def chances(
    learnt: Beliefs,
    guessed: np.ndarray,
    links: sparse.csr_matrix,
    taught: np.ndarray,
    spots: Answered,
) -> np.ndarray:
    """The chance that each text's `guessed` label is right. It means nothing for rows `taught`."""
    places = np.arange(len(guessed)), guessed
    others = learnt.own.copy()
    others[places] = 0
    margins = np.log(learnt.own[places].clip(min=1e-12) / others.max(axis=1).clip(min=1e-12))
    support = (links @ learnt.shared)[places].astype(np.float64)
    untaught = np.delete(support, taught)
    odds = (
        INTERCEPT
        + MARGIN * margins
        + SUPPORT * logit(0.02 + 0.96 * support)
        + MEAN_SUPPORT * (logit(untaught.mean().clip(0.02, 0.98)) if len(untaught) else 0)
        + YOUTH * max(learnt.youth, 1 / (1 + len(taught) / YOUNG_ANSWERS))
    )
    return corrected(odds, spots.rows, guessed[spots.rows] == spots.truths)


def corrected(odds: np.ndarray, spots: np.ndarray, right: np.ndarray) -> np.ndarray:
    """From log odds to chances, given which guesses at the texts `spots` were right."""
    supposed = (1 - SLIPS[:, None]) * expit(odds[spots] + SHIFTS[:, None])
    seen = np.where(right, supposed, 1 - supposed)
    beliefs = softmax(SLIP_LOG_PRIOR + SHIFT_LOG_PRIOR + np.log(seen).sum(axis=2))
    return (1 - (beliefs * SLIPS).sum()) * expit(odds + (beliefs * SHIFTS).sum())
