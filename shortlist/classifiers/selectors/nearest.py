"""The nearest examples by cosine: of encoder vectors when they are given, otherwise of TF-IDF."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.llm import Example
from shortlist.classifiers.selectors.features import encoder_cosine, word_cosine
from shortlist.classifiers.selectors.pool import Pool
from shortlist.classifiers.selectors.ranking import rank, rank_per_label


def nearest(
    pool: Pool, texts: Sequence[str], k: int, vectors: np.ndarray | None = None
) -> list[tuple[Example, ...]]:
    """Each text's k nearest rows of the whole pool, nearest first."""
    queries = pool.queries(texts, vectors)
    cosine = word_cosine if vectors is None else encoder_cosine
    return pool.examples(queries, rank(queries, pool.features, cosine, k))


def nearest_per_label(
    pool: Pool,
    texts: Sequence[str],
    labels: Sequence[Sequence[str]],
    k: int = 2,
    vectors: np.ndarray | None = None,
) -> list[tuple[Example, ...]]:
    """CICLe's examples: the k nearest rows of each of a text's labels, in the labels' order."""
    queries = pool.queries(texts, vectors)
    cosine = word_cosine if vectors is None else encoder_cosine
    return pool.examples(queries, rank_per_label(queries, pool, cosine, labels, k))
