"""Each guess's chance of being right.

The texts that people were asked about are the hard ones, so they cannot tell how right the others
are, even when left out in turn. The chance comes from signs that need no answer, weighed as they
were found to count on public datasets, and is then corrected by the checks.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

from shortlist.classifiers.labelling.learning import Beliefs

# In log odds.
INTERCEPT, SUPPORT, MEAN_SUPPORT, YOUTH = -0.43, 0.43, 0.55, -0.36
# A margin means more among many labels, and less while answers are few.
MARGIN, MARGIN_BY_LABELS, MARGIN_BY_YOUTH, MOST_LABELS = 0.08, 0.103, -0.11, 100
SHIFTS = np.linspace(-12, 4, 321)
# Student's t with 3 degrees of freedom: most files need little correction, and a few need much.
SHIFT_LOG_PRIOR = -2 * np.log1p((SHIFTS / 0.2) ** 2 / 3)
# The share of answers that nothing in a text foretells, such as people's slips.
SLIPS = np.geomspace(0.0001, 0.85, 48)[:, None]
SLIP_LOG_PRIOR = np.log(SLIPS) - 3 * np.log1p(SLIPS / 0.004)
YOUNG_ANSWERS = 300  # however few the labels are, so many answers leave half of the youth


# Up to this share of the answers, checks teach too little to be worth a second fit.
IDLE_CHECKS = 0.05


def odds_of(
    learnt: Beliefs, guessed: np.ndarray, links: sparse.csr_matrix, taught: np.ndarray
) -> np.ndarray:
    """The log odds that each text's `guessed` label is right, but for the rows `taught`."""
    places = np.arange(len(guessed)), guessed
    others = learnt.own.copy()
    others[places] = 0
    margins = np.log(learnt.own[places].clip(min=1e-12) / others.max(axis=1).clip(min=1e-12))
    support = (links @ learnt.shared)[places].astype(np.float64)
    untaught = np.delete(support, taught)
    youth = max(learnt.youth, 1 / (1 + len(taught) / YOUNG_ANSWERS))
    labels = np.log(min(learnt.own.shape[1], MOST_LABELS))
    return (
        INTERCEPT
        + (MARGIN + MARGIN_BY_LABELS * labels + MARGIN_BY_YOUTH * youth) * margins
        + SUPPORT * logit(0.02 + 0.96 * support)
        + MEAN_SUPPORT * (logit(untaught.mean().clip(0.02, 0.98)) if len(untaught) else 0)
        + YOUTH * youth
    )


class Correction(NamedTuple):
    """Turns log odds into chances, as the checks have found them to hold."""

    shift: float = 0.0
    slips: float = 0.0

    @classmethod
    def fit(cls, odds: np.ndarray, right: np.ndarray) -> "Correction":
        """`odds` are those of guesses that had not learnt the checks."""
        supposed = (1 - SLIPS[:, None]) * expit(odds + SHIFTS[:, None])
        seen = np.where(right, supposed, 1 - supposed)
        beliefs = softmax(SLIP_LOG_PRIOR + SHIFT_LOG_PRIOR + np.log(seen).sum(axis=2))
        return cls(float((beliefs * SHIFTS).sum()), float((beliefs * SLIPS).sum()))

    def __call__(self, odds: np.ndarray) -> np.ndarray:
        return (1 - self.slips) * expit(odds + self.shift)


def are_worth_learning(is_check: np.ndarray) -> bool:
    """Say whether the answers flagged as checks should teach, once they have been judged."""
    return bool(is_check.sum() > IDLE_CHECKS * len(is_check))
