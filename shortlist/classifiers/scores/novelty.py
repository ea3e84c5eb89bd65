"""How unlike the training rows a text is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.data.texts import MAX_CHARACTERS

UNFAMILIAR = 0.97  # a text of higher novelty goes to review
LETTER_OR_DIGIT = re.compile(r"[^\W_]")


@dataclass(frozen=True, eq=False)
class NoveltyScale:
    """Joins measures of familiarity, shaped (texts, measures), and ranks a text by the result."""

    weights: np.ndarray
    reference: np.ndarray  # the joined measures of out-of-fold rows, sorted

    @classmethod
    def fit(cls, measures: np.ndarray) -> "NoveltyScale":
        weights = 1 / measures.std(axis=0).clip(min=0.01)
        return cls(weights, np.sort((measures * weights).sum(axis=1)))

    def novelty(self, measures: np.ndarray) -> np.ndarray:
        """The share of training rows that are more familiar than each text."""
        joined = (measures * self.weights).sum(axis=1)
        return 1 - np.searchsorted(self.reference, joined, side="right") / len(self.reference)


def least_known(known: np.ndarray) -> float:
    """A share of known n-grams that lies well below nearly every training row's."""
    return 0.75 * float(np.quantile(known, 0.01))


def unreadable(texts: Sequence[str], known: np.ndarray, least: float) -> np.ndarray:
    """Whether each text is gibberish, empty, emoji alone or in a script that training lacked."""
    wordless = np.array(
        [not LETTER_OR_DIGIT.search(text, endpos=MAX_CHARACTERS) for text in texts], dtype=bool
    )
    return wordless | (known <= least)
