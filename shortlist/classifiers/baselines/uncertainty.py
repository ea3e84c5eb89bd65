"""Meta-Sel's baseline Uncertainty: rows whose similarity-weighted labels have the most entropy.

The paper also calls it retrieval, so it must depend on the query. The two sizes are ours.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from shortlist.classifiers.baselines.interface import Selector
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features, word_cosine
from shortlist.classifiers.selectors.ranking import blocks, rank, take_best

NEAR_THE_QUERY = 20
NEAR_A_ROW = 10


class Uncertainty(Selector):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.entropy = np.full(len(self.pool), np.nan)  # worked out when a row is first needed

    def pick(self, texts: Sequence[str], queries: Features) -> np.ndarray:
        near = rank(queries, self.pool.features, word_cosine, max(NEAR_THE_QUERY, self.k))
        new = np.unique(near[np.isnan(self.entropy[near])])
        for block in blocks(len(new), len(self.pool)):
            self.entropy[new[block]] = self._entropy_around(new[block])
        # A tie goes to the row that is nearer to the query.
        return np.take_along_axis(near, take_best(self.entropy[near], self.k), axis=1)

    def _entropy_around(self, rows: np.ndarray) -> np.ndarray:
        each = np.arange(len(rows))[:, None]
        cosines = word_cosine(self.pool.features[rows], self.pool.features)
        cosines[each, rows[:, None]] = 0  # a row is not its own neighbour
        neighbours = take_best(cosines.copy(), NEAR_A_ROW)
        weights = np.zeros((len(rows), len(self.pool.labels)))
        np.add.at(weights, (each, self.pool.label_ids[neighbours]), cosines[each, neighbours])
        return entr(weights / weights.sum(axis=1, keepdims=True).clip(min=1e-12)).sum(axis=1)
