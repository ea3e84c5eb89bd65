"""Choosing the texts that stand for all rows of the labelled files.

Most groups are small, and those that chance drew stand for the rest. A large group would be
missed or would swamp the others, depending on its side of the split. So it is always counted, and
at its true share of the rows.
"""

from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.split import HeldOutSplit
from shortlist.classifiers.scores.scores import Scores

MAX_CALIBRATION_TEXTS = 12_000
MAX_TUNING_TEXTS = 5000
# Texts x labels, which the model file keeps.
MAX_CALIBRATION_SCORES = 4_000_000
MAX_TUNING_SCORES = 2_000_000
MAX_TEXTS_A_GROUP = 50
MAX_LARGE_GROUPS = 200
LARGE_IN_MEDIAN_GROUPS = 5
LARGE_IN_DRAWN_GROUPS = 0.005


@dataclass(frozen=True, eq=False)
class Sample:
    texts: np.ndarray  # positions in the Labelled
    row_weights: np.ndarray  # of each copy of those texts
    groups: np.ndarray
    large: np.ndarray
    recurring: np.ndarray

    def evidence(
        self, labelled: Labelled, labels: list[str], scores: Scores, row_counts: np.ndarray
    ) -> Evidence:
        """`scores` are those of the sample's texts, from a model with these `labels`.

        `row_counts` says how many rows each row of the files stands for, as `Conflicts` does.
        """
        place = np.full(len(labelled), -1)
        place[self.texts] = np.arange(len(self.texts))
        rows = np.flatnonzero((place[labelled.text_of_row] >= 0) & (row_counts > 0))
        pairs = np.column_stack([place[labelled.text_of_row[rows]], labelled.label_of_row[rows]])
        distinct, pair_of_row = np.unique(pairs, axis=0, return_inverse=True)
        copies = np.bincount(pair_of_row.ravel(), row_counts[rows])
        places, given = distinct.T
        return Evidence(
            texts=[labelled.texts[text] for text in self.texts[places]],
            truths=labelled.positions_in(labels)[given],
            scores=scores[places],
            weights=copies * self.row_weights[places],
            groups=self.groups[places],
            large=self.large[places],
            recurring=self.recurring[places],
        )


def draw_samples(labelled: Labelled, split: HeldOutSplit, seed: int) -> tuple[Sample, Sample]:
    """The sample that makes every choice, and the one that calibrates. They share no group."""
    keys, group_of = np.unique(split.groups, return_inverse=True)
    group_rows = np.bincount(group_of, labelled.copies)
    drawn = np.bincount(group_of, split.drawn) > 0
    large_from = _large_from(group_rows, int(drawn.sum()))
    large = group_rows >= large_from
    random = np.random.default_rng([seed, 2])

    def sample(chosen: np.ndarray, counted: np.ndarray, most: int) -> Sample:
        """The `chosen` groups stand for all small ones, and the `counted` for themselves."""
        small = random.permutation(np.flatnonzero(chosen & ~large))[: most - counted.sum()]
        weights = np.zeros(len(keys))
        weights[small] = 1
        weights[counted] = group_rows[small].sum() / group_rows[~large].sum() if len(small) else 1
        recurring = labelled.copies >= large_from
        texts, shares = _some_of_each(group_of, weights > 0, recurring, most, random)
        return Sample(
            texts=texts,
            row_weights=weights[group_of[texts]] / shares,
            groups=split.groups[texts],
            large=large[group_of[texts]],
            recurring=recurring[texts],
        )

    label_count, none = max(len(labelled.names), 1), np.zeros(len(keys), dtype=bool)
    for_tuning = min(MAX_TUNING_TEXTS, MAX_TUNING_SCORES // label_count)
    if not split.held_out.any():
        return sample(~none, large, for_tuning), sample(none, none, 0)
    for_calibration = min(MAX_CALIBRATION_TEXTS, MAX_CALIBRATION_SCORES // label_count)
    return sample(~drawn, none, for_tuning), sample(drawn, large, for_calibration)


def _large_from(group_rows: np.ndarray, drawn_groups: int) -> float:
    """The rows from which a group stands out from the others, and could sway a test by itself."""
    if not len(group_rows):
        return np.inf
    typical = float(np.median(group_rows))
    beyond = np.sort(group_rows)[:-MAX_LARGE_GROUPS].max(initial=0) + 1
    return max(typical * max(LARGE_IN_MEDIAN_GROUPS, LARGE_IN_DRAWN_GROUPS * drawn_groups), beyond)


def _some_of_each(
    group_of: np.ndarray,
    wanted: np.ndarray,
    recurring: np.ndarray,
    most: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """About `most` random texts of the wanted groups, and the chance that each had in its group.

    The groups come in random order, each with its texts together. Recurring texts are all taken.
    """
    texts = random.permutation(np.flatnonzero(wanted[group_of]))
    places = random.permutation(len(wanted))[group_of[texts]]
    order = np.lexsort((recurring[texts], places))
    texts, places = texts[order], places[order]
    ranks = np.arange(len(texts)) - np.searchsorted(places, places)
    limit = max(int((np.bincount(ranks).cumsum() <= most).sum()), 1)
    limit = min(limit, MAX_TEXTS_A_GROUP)
    sizes = np.bincount(places, ~recurring[texts])[places]
    shares = np.where(recurring[texts], 1, limit / np.maximum(sizes, limit))
    kept = recurring[texts] | (ranks < limit)
    return texts[kept], shares[kept]
