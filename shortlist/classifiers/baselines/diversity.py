"""Meta-Sel's baseline Diversity: k-means on TF-IDF, then the row nearest to each centre."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from shortlist.classifiers.baselines.interface import Selector
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features


class Diversity(Selector):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        tfidf = self.pool.features.tfidf
        means = KMeans(self.k, n_init=1, random_state=training.seed).fit(tfidf)
        rows: list[int] = []
        for centre in means.cluster_centers_:
            # Rows have unit length, so for one centre this ranks as the cosine does.
            nearness = tfidf @ centre
            nearness[rows] = -np.inf
            rows.append(int(nearness.argmax()))
        self.rows = np.array(rows)

    def pick(self, texts: Sequence[str], queries: Features) -> list[np.ndarray]:
        return [self.rows] * len(texts)
