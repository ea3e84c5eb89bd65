"""Meta-Sel's baseline Influence: cosine, weighted by how common the row's label is."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.baselines.interface import Selector
from shortlist.classifiers.selectors.features import Features, word_cosine
from shortlist.classifiers.selectors.ranking import rank


class Influence(Selector):
    def pick(self, texts: Sequence[str], queries: Features) -> np.ndarray:
        label_ids = self.pool.label_ids
        label_share = np.bincount(label_ids)[label_ids] / len(label_ids)

        def influence(queries: Features, rows: Features) -> np.ndarray:
            return word_cosine(queries, rows) * label_share

        return rank(queries, self.pool.features, influence, self.k)
