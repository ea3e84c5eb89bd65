"""The semantic stage: kernel ridge regression, nearest rows and centres of encoder vectors.

BLAS adds in an order that depends on the size of a batch. So every matrix product here is of
whole numbers small enough to be added exactly, and a text scores the same in any batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shortlist.classifiers.bases.cosines import WholeVectors
from shortlist.classifiers.bases.encoding import unit_length
from shortlist.classifiers.bases.products import WideProduct
from shortlist.classifiers.bases.ridge import Ridge, as_kernel
from shortlist.classifiers.bases.rounding import round_coefficients
from shortlist.classifiers.data.sampling import shared_groups
from shortlist.classifiers.data.truths import (
    are_tags,
    in_columns,
    kinds,
    label_sizes,
    members,
    pairs,
)
from shortlist.classifiers.reporting.progress import Progress

MAX_ROWS = 14_000  # the kernel matrix of so many takes 0.8 GB
CENTRE_UNIT = 2048  # products with a centre stay below 2**22; float32 is exact to 2**24
KERNEL_UNIT = 65_536  # for kernel values
ROWS_AT_ONCE = 32


class Smoothing(NamedTuple):
    sharpness: float  # the kernel is exp(sharpness * (cosine - 1))
    ridge: float


@dataclass(frozen=True, eq=False)
class Likeness:
    """How like each label's rows some texts are. All but `closest` are shaped (texts, labels)."""

    ridge: np.ndarray  # about 1 for a label that fits, 0 for one that does not
    nearest: np.ndarray  # the cosine to the label's nearest row
    centre: np.ndarray  # the cosine to the mean of its rows
    closest: np.ndarray  # the highest cosine to any row

    @property
    def features(self) -> list[np.ndarray]:
        return [
            self.ridge,
            np.square(self.ridge),
            self.nearest,
            self.centre,
            np.sqrt(self.ridge.clip(min=0) + 0.01),
            np.square(np.square(self.nearest)),
            np.square(self.centre),
        ]

    @property
    def familiarity(self) -> np.ndarray:
        return np.column_stack([self.ridge.max(axis=1), self.closest])


@dataclass(frozen=True, eq=False)
class Semantic:
    mean: np.ndarray  # of the encoded rows, shaped (layers, width)
    vectors: WholeVectors  # sorted by label
    # The same rows' first layer as it was. Centring hides another subject, so `closest` uses
    # these where they were kept.
    sentences: WholeVectors | None
    label_starts: np.ndarray  # each label's first row in `vectors`
    coefficients: np.ndarray  # (vectors, labels), whole numbers
    sharpness: float
    coefficient_unit: int
    # A row may have several tags. These are the rows of one after another, for `label_starts`.
    tagged: np.ndarray | None = None

    def score(self, layers: np.ndarray) -> Likeness:
        queries = self.vectors.whole(_join(layers, self.mean))
        unit = KERNEL_UNIT * self.coefficient_unit
        ridge, nearest = np.empty((2, len(queries), len(self.label_starts)), dtype=np.float32)
        for start in range(0, len(queries), ROWS_AT_ONCE):
            block = slice(start, start + ROWS_AT_ONCE)
            cosines = self.vectors.cosines(queries[block])
            nearest[block] = _nearest(cosines, self.label_starts, self.tagged)
            kernel = as_kernel(cosines, self.sharpness)
            kernel *= KERNEL_UNIT
            np.minimum(np.rint(kernel, out=kernel), KERNEL_UNIT - 1, out=kernel)
            ridge[block] = self._weigh(kernel.astype(np.uint16)) / unit
        closest = nearest.max(axis=1)
        if self.sentences:
            sentences = self.sentences.whole(layers[:, 0])
            for start in range(0, len(queries), ROWS_AT_ONCE):
                block = slice(start, start + ROWS_AT_ONCE)
                closest[block] = self.sentences.cosines(sentences[block]).max(axis=1)
        centre = queries @ self._centres.T / np.float32(self.vectors.unit * CENTRE_UNIT)
        return Likeness(ridge, nearest, centre, closest)

    @cached_property
    def _weigh(self) -> WideProduct:
        return WideProduct(self.coefficients)

    @cached_property
    def _centres(self) -> np.ndarray:
        sums = _sums(self.vectors.rows.astype(np.float32), self.label_starts, self.tagged)
        return np.rint(unit_length(sums) * CENTRE_UNIT)


def fit_semantic(
    layers: np.ndarray,
    truths: np.ndarray,
    groups: np.ndarray,
    smoothing: Smoothing,
    of_sentences: bool,
    progress: Progress,
) -> tuple[Semantic, Likeness]:
    """Fit the stage, and score each row as if its group had been left out.

    Every label must have a row.
    """
    order = np.argsort(kinds(truths), kind="stable")
    mean = layers.mean(axis=0)
    vectors, truths = WholeVectors.of(_join(layers[order], mean)), truths[order]
    rows = vectors.rows.astype(np.float32)
    together = shared_groups(groups[order])
    sizes = label_sizes(truths)
    starts = np.cumsum(sizes) - sizes
    targets = members(truths, len(sizes)).astype(np.float32)
    tagged = np.nonzero(targets.T)[1] if are_tags(truths) else None

    matrix = np.empty((len(rows), len(rows)), dtype=np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        matrix[start : start + ROWS_AT_ONCE] = vectors.cosines(rows[start : start + ROWS_AT_ONCE])
    diagonal = matrix.diagonal().copy()
    np.fill_diagonal(matrix, 0)
    nearest = _nearest(matrix, starts, tagged)
    for group in together:
        to_others = matrix[group]
        to_others[:, group] = 0
        nearest[group] = _nearest(to_others, starts, tagged)
    sentences, closest = None, nearest.max(axis=1)
    if of_sentences:
        sentences = WholeVectors.of(layers[order, 0])
        closest = _closest_other(sentences, groups[order])
    np.fill_diagonal(matrix, diagonal)
    progress(0.2)
    regression = Ridge(as_kernel(matrix, smoothing.sharpness), smoothing.ridge, targets)
    progress(0.6)
    ridge = regression.left_out(together)

    sums = _sums(rows, starts, tagged)
    centre = unit_length(rows) @ unit_length(sums).T
    for at, own in map(pairs, in_columns(truths).T):
        centre[at, own] = (unit_length(rows[at]) * unit_length(sums[own] - rows[at])).sum(axis=1)
    for group in together:
        own = np.unique(pairs(truths[group])[1])
        others = sums[own] - targets[np.ix_(group, own)].T @ rows[group]
        centre[np.ix_(group, own)] = unit_length(rows[group]) @ unit_length(others).T

    whole, unit = round_coefficients(regression.coefficients)
    back = np.argsort(order)
    left_out = Likeness(ridge[back], nearest[back], centre[back], closest[back])
    stage = Semantic(mean, vectors, sentences, starts, whole, smoothing.sharpness, unit, tagged)
    return stage, left_out


def _nearest(cosines: np.ndarray, starts: np.ndarray, tagged: np.ndarray | None) -> np.ndarray:
    if tagged is None:
        return np.maximum.reduceat(cosines, starts, axis=1)
    blocks = np.split(cosines, range(ROWS_AT_ONCE, len(cosines), ROWS_AT_ONCE))
    return np.concatenate([_nearest(each.take(tagged, axis=1), starts, None) for each in blocks])


def _sums(vectors: np.ndarray, starts: np.ndarray, tagged: np.ndarray | None) -> np.ndarray:
    return np.add.reduceat(vectors if tagged is None else vectors[tagged], starts)


def _closest_other(vectors: WholeVectors, groups: np.ndarray) -> np.ndarray:
    closest = []
    for start in range(0, len(groups), ROWS_AT_ONCE):
        cosines = vectors.cosines(vectors.rows[start : start + ROWS_AT_ONCE].astype(np.float32))
        cosines[groups[start : start + ROWS_AT_ONCE, None] == groups] = 0
        closest.append(cosines.max(axis=1))
    return np.concatenate(closest)


def _join(layers: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """One vector a text. Centring spreads out encoders that give every pair a high cosine."""
    return unit_length(layers - mean).reshape(len(layers), mean.size) / len(mean) ** 0.5
