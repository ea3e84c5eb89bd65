"""Meta-Sel: a logistic regression learns which pool rows are likely to share a query's label.

Wang and Jia, "Meta-Sel: Efficient Demonstration Selection for In-Context Learning via Supervised
Meta-Learning". The encoder's cosine, used when the pool has vectors, is our addition.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from shortlist.classifiers.llm import Example
from shortlist.classifiers.selectors.features import (
    Features,
    encoder_cosine,
    length_ratio,
    word_cosine,
)
from shortlist.classifiers.selectors.pool import Pool
from shortlist.classifiers.selectors.ranking import rank, rank_per_label

FEATURES = {"cosine": word_cosine, "length": length_ratio, "encoder": encoder_cosine}


@dataclass(frozen=True, eq=False)
class MetaSel:
    pool: Pool
    # By name in FEATURES. With an "intercept" they were learned; without, they are plain cosine.
    weights: dict[str, float]

    @classmethod
    def fit(cls, pool: Pool, seed: int = 42, queries: int = 60, candidates: int = 300) -> "MetaSel":
        """Learn from queries x candidates pairs of pool rows, positive when they share a label."""
        cosines = ["cosine"] if pool.features.vectors is None else ["cosine", "encoder"]
        names = [*cosines, "length"]
        unlearned = cls(pool, dict.fromkeys(cosines, 1.0))

        random = np.random.default_rng(seed)
        left = random.choice(len(pool), min(queries, len(pool)), replace=False)
        right = random.choice(len(pool), min(candidates, len(pool)), replace=False)
        distinct = left[:, None] != right
        same_label = pool.alike(left, right)[distinct]
        if same_label.all() or not same_label.any():
            return unlearned

        pairs = pool.features[left], pool.features[right]
        features = np.column_stack([FEATURES[name](*pairs)[distinct] for name in names])
        model = LogisticRegression(class_weight="balanced", max_iter=200).fit(features, same_label)
        weights = dict(zip(names, model.coef_[0].tolist(), strict=True))
        if sum(weights[name] for name in cosines) <= 0:
            return unlearned
        return cls(pool, weights | {"intercept": float(model.intercept_[0])})

    def merit(self, queries: Features, rows: Features) -> np.ndarray:
        """The regression's linear part, less the intercept: it ranks as its probability does."""
        merits = length_ratio(queries, rows)
        merits *= self.weights.get("length", 0)
        # Most pairs share no word, so the cosines stay sparse.
        cosines = (queries.tfidf @ rows.by_word).tocoo()
        merits[cosines.row, cosines.col] += self.weights["cosine"] * cosines.data
        if "encoder" in self.weights:
            merits += self.weights["encoder"] * encoder_cosine(queries, rows)
        return merits

    def select(
        self, texts: Sequence[str], k: int = 5, vectors: np.ndarray | None = None
    ) -> list[tuple[Example, ...]]:
        """Each text's k best rows of the whole pool, best first."""
        queries = self.pool.queries(texts, vectors)
        return self.pool.examples(queries, rank(queries, self.pool.features, self.merit, k))

    def select_per_label(
        self,
        texts: Sequence[str],
        labels: Sequence[Sequence[str]],
        k: int = 2,
        vectors: np.ndarray | None = None,
    ) -> list[tuple[Example, ...]]:
        """The k best rows of each of a text's labels, in the labels' order."""
        queries = self.pool.queries(texts, vectors)
        picks = rank_per_label(queries, self.pool, self.merit, labels, k)
        return self.pool.examples(queries, picks)
