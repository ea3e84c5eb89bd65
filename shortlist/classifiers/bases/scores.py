"""What every base classifier gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from shortlist.classifiers.progress import Progress

TEXTS_AT_ONCE = 512
LEAST_PROBABILITY = 1e-6  # that a loss counts


@dataclass(frozen=True, eq=False)
class Scores:
    probabilities: np.ndarray  # (texts, labels), labels in the model's order
    novelty: np.ndarray  # from 0, typical of the training rows, to 1, unlike any of them

    def __len__(self) -> int:
        return len(self.novelty)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(array[rows] for array in self._arrays))

    def __setitem__(self, rows: slice | np.ndarray, scores: "Scores") -> None:
        for array, new in zip(self._arrays, scores._arrays, strict=True):
            array[rows] = new

    @property
    def best(self) -> np.ndarray:
        """What each text is given, in the form of truths."""
        return self.probabilities.argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1)

    def right(self, truths: np.ndarray) -> np.ndarray:
        return self.best == truths

    def losses(self, truths: np.ndarray) -> np.ndarray:
        given = self.probabilities[np.arange(len(self)), truths]
        return -np.log(given.clip(min=LEAST_PROBABILITY))

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, each.name) for each in fields(self)]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Parts without rows do not widen the numbers of the others."""
        parts = [part for part in parts if len(part)] or parts[:1]
        arrays = zip(*(part._arrays for part in parts), strict=True)
        return type(parts[0])(*map(np.concatenate, arrays))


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
