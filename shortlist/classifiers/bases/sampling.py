"""Folds and subsets of the fitted rows. The rows are already in random order."""

import numpy as np

MANY_LABELS = 200  # above this, what has a number for every label fills the time and the file
MAX_FOLD_ROWS = 30_000
MAX_CHECKED_SCORES = 40_000_000


def rank_within_label(truths: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its label."""
    order = np.argsort(truths, kind="stable")
    ranks = np.empty(len(truths), dtype=np.intp)
    ranks[order] = np.arange(len(truths)) - np.searchsorted(truths[order], truths[order])
    return ranks


def balanced_subset(truths: np.ndarray, size: int) -> np.ndarray:
    """At most `size` rows, in order, dropping rows of the largest labels first."""
    return np.sort(np.argsort(rank_within_label(truths), kind="stable")[:size])


def checked_rows(truths: np.ndarray) -> int:
    """How many of the first rows get out-of-fold scores: all, unless that takes too much memory."""
    return min(len(truths), MAX_CHECKED_SCORES // (int(truths.max()) + 1))


def folds(truths: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified pairs of rows to fit and rows to score. Small data can afford more of them."""
    count = 10 if len(truths) <= 1000 else 5 if len(truths) <= 3000 else 3
    fold_of = np.empty(len(truths), dtype=np.intp)
    fold_of[np.argsort(truths, kind="stable")] = np.arange(len(truths)) % count
    checked = fold_of[: checked_rows(truths)]
    return [
        (np.flatnonzero(fold_of != fold)[:MAX_FOLD_ROWS], np.flatnonzero(checked == fold))
        for fold in np.unique(checked)
    ]
