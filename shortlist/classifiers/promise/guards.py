"""Holding rows back for the sake of one label, however sure the model is of them."""

from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.prediction import DECIMALS


@dataclass(frozen=True)
class Guard:
    """For recall, it holds the rows that get another label, though this one's probability reaches
    `limit`. For precision, it holds those that get this label with a confidence under `limit`.
    """

    label: str
    position: int  # among the model's labels
    measure: str  # recall or precision
    limit: float | None  # None: one that no probability reaches
    reason: str  # label_target or rare_label

    def holds(self, probabilities: np.ndarray, best: np.ndarray) -> np.ndarray:
        """`best` is each row's base label."""
        own = probabilities[:, self.position].astype(float)
        limit = np.inf if self.limit is None else self.limit
        if self.measure == "recall":
            return (best != self.position) & (own >= limit)
        return (best == self.position) & (own.round(DECIMALS) < limit)

    def holds_answer(self, base_label: str, label: str) -> bool:
        """Of a row that went to the LLM, whose few tested answers can vouch for no single label."""
        if self.measure == "recall":
            return base_label == self.label != label
        return label == self.label


def recall_limit(chances: np.ndarray, shares: np.ndarray, lost: float) -> float | None:
    """The highest limit that loses at most this share of a label's rows. None if any will do.

    For each row that would be lost, it takes the label's probability, and its share of the label.
    """
    order = np.argsort(chances)
    beyond = shares[order].cumsum().round(9) > round(lost, 9)
    return float(chances[order][beyond][0]) if beyond.any() else None
