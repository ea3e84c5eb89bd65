"""What every base classifier gives."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Scores:
    probabilities: np.ndarray  # (texts, labels), labels in the model's order
    novelty: np.ndarray  # from 0, typical of the training rows, to 1, unlike any of them

    def __len__(self) -> int:
        return len(self.novelty)

    def __getitem__(self, rows: slice | np.ndarray) -> "Scores":
        return Scores(self.probabilities[rows], self.novelty[rows])
