"""What every base classifier gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.progress import Progress

TEXTS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Scores:
    probabilities: np.ndarray  # (texts, labels), labels in the model's order
    novelty: np.ndarray  # from 0, typical of the training rows, to 1, unlike any of them

    def __len__(self) -> int:
        return len(self.novelty)

    def __getitem__(self, rows: slice | np.ndarray) -> "Scores":
        return Scores(self.probabilities[rows], self.novelty[rows])

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        """Parts without rows do not widen the numbers of the others."""
        parts = [part for part in parts if len(part)] or parts
        return cls(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.novelty for part in parts]),
        )


def score_in_blocks(
    score: Callable[[Sequence[str]], Scores],
    texts: Sequence[str],
    label_count: int,
    progress: Progress,
) -> Scores:
    blocks = [Scores(np.empty((0, label_count)), np.empty(0))]
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        blocks.append(score(texts[start : start + TEXTS_AT_ONCE]))
        progress(start / len(texts))
    return Scores.join(blocks)
