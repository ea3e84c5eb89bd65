"""Seeded samples that keep each label's share."""

from collections.abc import Sequence

import numpy as np


def stratified_order(
    labels: Sequence[str] | np.ndarray, seed: int, every_label_first: bool = False
) -> np.ndarray:
    """An order of the rows in which the first n, for any n, are a stratified sample.

    A larger sample therefore contains a smaller one. With `every_label_first` the order opens with
    one row of each label, so that a training sample knows even the rarest.
    """
    random = np.random.default_rng(seed)
    _, label_ids, counts = np.unique(labels, return_inverse=True, return_counts=True)
    by_label = np.lexsort((random.random(len(label_ids)), label_ids))
    rank = np.empty(len(label_ids))
    rank[by_label] = np.arange(len(label_ids)) - np.repeat(counts.cumsum() - counts, counts)
    # Each label's rows are spread evenly from 0 to 1, from a random start.
    place = (rank + random.random(len(counts))[label_ids]) / counts[label_ids]
    if every_label_first:
        place[rank == 0] -= 1
    return np.argsort(place, kind="stable")


def training_sample(labels: Sequence[str] | np.ndarray, size: int, seed: int) -> np.ndarray:
    """Positions of up to `size` rows, in their original order."""
    return np.sort(stratified_order(labels, seed, every_label_first=True)[:size])
