"""Meta-Sel's baselines Random and ICL. The paper calls both random and names no difference."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.baselines.interface import Selector
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features


class Random(Selector):
    """A new uniform draw for every query."""

    def pick(self, texts: Sequence[str], queries: Features) -> list[np.ndarray]:
        size = len(self.pool)
        return [self.random_for(text).choice(size, self.k, replace=False) for text in texts]


class ICL(Selector):
    """One uniform draw for each seed, shown with every query."""

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        random = np.random.default_rng(training.seed)
        self.rows = random.choice(len(self.pool), self.k, replace=False)

    def pick(self, texts: Sequence[str], queries: Features) -> list[np.ndarray]:
        return [self.rows] * len(texts)
