"""The best rows for many queries, compared in blocks so that memory stays bounded.

Ties always go to the earlier pool row.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from shortlist.classifiers.selectors.features import Features
from shortlist.classifiers.selectors.pool import Pool

# (queries, rows) -> a new array of merits, shaped (queries, rows)
Merit = Callable[[Features, Features], np.ndarray]

MERITS_AT_ONCE = 250_000  # 2 MB, which stays in the processor's cache
FEWEST_QUERIES_AT_ONCE = 8


def take_best(merits: np.ndarray, k: int) -> np.ndarray:
    """Columns of each row's k highest merits, best first. Overwrites `merits`.

    For the few examples of a prompt, k passes of argmax beat a partition, and keep ties in order.
    """
    every_row = np.arange(len(merits))
    best = np.empty((len(merits), min(k, merits.shape[1])), dtype=np.intp)
    for place in range(best.shape[1]):
        best[:, place] = merits.argmax(axis=1)
        merits[every_row, best[:, place]] = -np.inf
    return best


def blocks(queries: int, rows: int) -> list[slice]:
    """How to cut up the queries that are to be compared with this many rows."""
    step = max(MERITS_AT_ONCE // rows, FEWEST_QUERIES_AT_ONCE)
    return [slice(start, start + step) for start in range(0, queries, step)]


def rank(queries: Features, rows: Features, merit: Merit, k: int) -> np.ndarray:
    """Each query's k best rows, or all of them if there are fewer; shaped (queries, k)."""
    best = np.empty((len(queries), min(k, len(rows))), dtype=np.intp)
    for block in blocks(len(queries), len(rows)):
        best[block] = take_best(merit(queries[block], rows), k)
    return best


def rank_per_label(
    queries: Features, pool: Pool, merit: Merit, labels: Sequence[Sequence[str]], k: int
) -> list[list[int]]:
    """For each query, the k best pool rows of each of its `labels`, label after label.

    A label that has no row in the pool gets no example.
    """
    askers: defaultdict[str, list[int]] = defaultdict(list)
    for query, names in enumerate(labels):
        for name in names:
            askers[name].append(query)
    found: dict[tuple[int, str], list[int]] = {}
    for name in askers.keys() & pool.rows_by_label.keys():
        rows = pool.rows_by_label[name]
        best = rank(queries[np.array(askers[name])], pool.features[rows], merit, k)
        for query, picks in zip(askers[name], rows[best].tolist(), strict=True):
            found[query, name] = picks
    return [
        [row for name in names for row in found.get((query, name), [])]
        for query, names in enumerate(labels)
    ]
