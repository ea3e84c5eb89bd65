"""Labelled texts whose scores say how a model does, and how many rows each stands for."""

from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.data.truths import names_of
from shortlist.classifiers.scores.scores import Scores


@dataclass(frozen=True, eq=False)
class Evidence:
    """Scored texts, with an entry for each label that a text's copies carry.

    Groups come in random order.
    """

    texts: list[str]
    truths: np.ndarray  # as data/truths.py describes them
    scores: Scores
    weights: np.ndarray  # in proportion to the rows that an entry stands for
    groups: np.ndarray  # the entries of one group may all be wrong together
    large: np.ndarray  # of a group so large that it is here on either side of the split
    recurring: np.ndarray  # a text so common that it will come again, scored as it is served

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, entries: np.ndarray) -> "Evidence":
        return Evidence(
            texts=[self.texts[entry] for entry in entries],
            truths=self.truths[entries],
            scores=self.scores[entries],
            weights=self.weights[entries],
            groups=self.groups[entries],
            large=self.large[entries],
            recurring=self.recurring[entries],
        )

    @classmethod
    def of_single_rows(cls, texts: list[str], truths: np.ndarray, scores: Scores) -> "Evidence":
        count, no = len(texts), np.zeros(len(texts), dtype=bool)
        return cls(texts, truths, scores, np.ones(count), np.arange(count), no, no)

    def names(self, labels: list[str]) -> list[str | None]:
        return names_of(self.truths, labels)

    def mean(self, values: np.ndarray) -> float:
        """The mean over rows of a value that each entry has."""
        return float(np.average(values, weights=self._weights()))

    @property
    def row_shares(self) -> np.ndarray:
        """The share of all rows that each entry stands for."""
        return self._weights() / self._weights().sum()

    def as_rows(self) -> np.ndarray:
        """As many positions as there are entries, drawn in proportion to the entries' rows."""
        ends = self._weights().cumsum()
        return np.searchsorted(ends, (np.arange(len(self)) + 0.5) / len(self) * ends[-1])

    def _weights(self) -> np.ndarray:
        """The weights, or equal ones if there is no labelled file and so nothing but decisions."""
        return self.weights if self.weights.any() else np.ones(len(self))
