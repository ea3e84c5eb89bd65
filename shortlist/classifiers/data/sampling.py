"""Folds and subsets of the fitted rows. The rows are already in random order."""

import numpy as np

from shortlist.classifiers.data.truths import kinds, pairs, untagged

MANY_LABELS = 200  # above this, what has a number for every label fills the time and the file
MAX_FOLD_ROWS = 30_000
MAX_CHECKED_SCORES = 40_000_000
MAX_WEIGHING_SCORES = 1_000_000


def rank_within(sorts: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows are of its sort, such as its label or its group."""
    order = np.argsort(sorts, kind="stable")
    ranks = np.empty(len(sorts), dtype=np.intp)
    ranks[order] = np.arange(len(sorts)) - np.searchsorted(sorts[order], sorts[order])
    return ranks


def groups_a_label(truths: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many groups have a row of each label."""
    rows, labels = pairs(truths)
    return np.bincount(np.unique(np.column_stack([labels, groups[rows]]), axis=0)[:, 0])


def shared_groups(groups: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that has several."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return [
        order[start : start + size] for start, size in np.column_stack([starts, sizes])[sizes > 1]
    ]


def balanced_subset(truths: np.ndarray, size: int) -> np.ndarray:
    """At most `size` rows, in order, dropping rows of the largest labels first."""
    rows, labels = pairs(truths)
    # Rows without tags take their turns too, once every tag has had one.
    ranks = np.where(untagged(truths), untagged(truths).cumsum(), len(truths))
    np.minimum.at(ranks, rows, rank_within(labels))
    return np.sort(np.argsort(ranks, kind="stable")[:size])


def checked_rows(truths: np.ndarray) -> int:
    """How many of the first rows get out-of-fold scores: all, unless that takes too much memory."""
    return min(len(truths), MAX_CHECKED_SCORES // (int(truths.max()) + 1))


def folds(
    truths: np.ndarray, groups: np.ndarray, most: int = 10
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified pairs of rows to fit and rows to score. Small data can afford more of them.

    A group lies in one fold.
    """
    count = min(most, 10 if len(truths) <= 1000 else 5 if len(truths) <= 3000 else 3)
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    places = np.argsort(np.lexsort((firsts, kinds(truths)[firsts])))
    fold_of = places[group_of] % count
    checked = fold_of[: checked_rows(truths)]
    return [
        (np.flatnonzero(fold_of != fold)[:MAX_FOLD_ROWS], np.flatnonzero(checked == fold))
        for fold in np.unique(checked)
    ]
