"""Holding rows back for the sake of one label, however sure the model is of them."""

from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.data.tags import split_tags
from shortlist.classifiers.data.truths import having
from shortlist.classifiers.scores.prediction import DECIMALS
from shortlist.classifiers.scores.scores import Scores


@dataclass(frozen=True)
class Guard:
    """A rule that sends rows to review for the sake of one label.

    For recall, it holds the rows that do not get the label, though its probability reaches `limit`.
    For precision, it holds those that get the label with a confidence under `limit`.
    """

    label: str
    position: int  # among the model's labels
    measure: str  # recall or precision
    limit: float | None  # None: one that no probability reaches
    reason: str  # label_target or rare_label

    def holds(self, scores: Scores, best: np.ndarray) -> np.ndarray:
        """Whether the guard holds each row. `best` is `scores.best`, which takes time to find."""
        given = having(best, self.position)
        limit = np.inf if self.limit is None else self.limit
        if self.measure == "recall":
            return ~given & (scores.probabilities[:, self.position].astype(float) >= limit)
        given[given] = scores[given].confidence.astype(float).round(DECIMALS) < limit
        return given

    def holds_answer(self, base_label: str, label: str) -> bool:
        """Whether the guard holds a row that the LLM has answered.

        The LLM's few tested answers can vouch for no single label.
        """
        is_given = self.label in split_tags(label)
        if self.measure == "recall":
            return self.label in split_tags(base_label) and not is_given
        return is_given


def recall_limit(chances: np.ndarray, shares: np.ndarray, lost: float) -> float | None:
    """The highest limit that loses at most this share of a label's rows. None if any will do.

    For each row that would be lost, it takes the label's probability, and its share of the label.
    """
    order = np.argsort(chances)
    beyond = shares[order].cumsum().round(9) > round(lost, 9)
    return float(chances[order][beyond][0]) if beyond.any() else None
