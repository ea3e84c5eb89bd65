"""CICLe's few-shot baselines: two examples of every label, and no shortlist.

They draw on CICLe's own pool, which leaves out its calibration rows.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.baselines.interface import Choice, Method
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.llm import Example
from shortlist.classifiers.presets.variants import EXAMPLES_PER_LABEL, Variant
from shortlist.classifiers.reporting.errors import TrainingError
from shortlist.classifiers.selectors import Pool, nearest_per_label

TEXTS_ENCODED_AT_ONCE = 500


def nearest_first(examples: Sequence[Example]) -> tuple[Example, ...]:
    return tuple(sorted(examples, key=lambda example: -example.similarity))


class PerClass(Method):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.pool = training.cicle_pool

    @abstractmethod
    def examples(self, texts: Sequence[str]) -> list[tuple[Example, ...]]: ...

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        return [
            Choice(self.question(text, self.pool.labels, examples, "cicle"))
            for text, examples in zip(texts, self.examples(texts), strict=True)
        ]


class PerClassRandom(PerClass):
    """Each label's examples are drawn and shuffled anew for each query."""

    def examples(self, texts: Sequence[str]) -> list[tuple[Example, ...]]:
        return self.pool.examples(self.pool.queries(texts), [self._draw(text) for text in texts])

    def _draw(self, text: str) -> np.ndarray:
        random = self.random_for(text)
        drawn = [
            random.choice(rows, min(EXAMPLES_PER_LABEL, len(rows)), replace=False)
            for rows in self.pool.rows_by_label.values()
        ]
        return random.permutation(np.concatenate(drawn))


class PerClassSparse(PerClass):
    """Each label's examples are its nearest rows by TF-IDF."""

    def examples(self, texts: Sequence[str]) -> list[tuple[Example, ...]]:
        labels = [self.pool.labels] * len(texts)
        found = nearest_per_label(self.pool, texts, labels, EXAMPLES_PER_LABEL, self.vectors(texts))
        return [nearest_first(examples) for examples in found]

    def vectors(self, texts: Sequence[str]) -> np.ndarray | None:
        return None


class PerClassDense(PerClassSparse):
    """Each label's examples are its nearest rows by the sentence encoder.

    That is all-MiniLM-L6-v2 in the paper, and by default here.
    """

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        texts, labels = self.pool.texts, [self.pool.labels[i] for i in self.pool.label_ids]
        self.pool = Pool.fit(texts, labels, self.vectors(texts), stop_words=None)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        if self.training.encoder is None:
            raise TrainingError("per-class-dense needs a sentence encoder.")
        blocks = []
        for start in range(0, len(texts), TEXTS_ENCODED_AT_ONCE):
            self.training.check()
            blocks.append(
                self.training.encoder.encode(texts[start : start + TEXTS_ENCODED_AT_ONCE])
            )
        return np.concatenate(blocks)
