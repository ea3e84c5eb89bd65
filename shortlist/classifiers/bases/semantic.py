"""The semantic stage: kernel ridge regression, nearest rows and centres of encoder vectors.

BLAS adds in an order that depends on the size of a batch. So every matrix product here is of
whole numbers small enough to be added exactly, and a text scores the same in any batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from shortlist.classifiers.bases.encoding import unit_length
from shortlist.classifiers.bases.rounding import round_coefficients
from shortlist.classifiers.bases.sampling import shared_groups
from shortlist.classifiers.bases.truths import (
    are_tags,
    in_columns,
    kinds,
    label_sizes,
    members,
    pairs,
)
from shortlist.classifiers.progress import Progress

MAX_ROWS = 14_000  # the kernel matrix of so many takes 0.8 GB
VECTOR_UNIT = 2048  # dot products of unit vectors stay near 2**22; float32 is exact to 2**24
KERNEL_UNIT = 65_536  # for kernel values, whose products with coefficients are added in float64
ROWS_AT_ONCE = 128


class Smoothing(NamedTuple):
    sharpness: float  # the kernel is exp(sharpness * (cosine - 1))
    ridge: float


@dataclass(frozen=True, eq=False)
class Likeness:
    """The first three are shaped (texts, labels)."""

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
    vectors: np.ndarray  # int16 in VECTOR_UNITs, sorted by label
    # The same rows' first layer as it was. Centring hides another subject, so `closest` uses
    # these where they were kept.
    sentences: np.ndarray | None
    label_starts: np.ndarray  # each label's first row in `vectors`
    coefficients: np.ndarray  # (vectors, labels), whole numbers
    sharpness: float
    coefficient_unit: int
    # A row may have several tags. These are the rows of one after another, for `label_starts`.
    tagged: np.ndarray | None = None

    def score(self, layers: np.ndarray) -> Likeness:
        queries, unit = _join(layers, self.mean), KERNEL_UNIT * self.coefficient_unit
        ridge, nearest = np.empty((2, len(queries), len(self.label_starts)), dtype=np.float32)
        for start in range(0, len(queries), ROWS_AT_ONCE):
            block = slice(start, start + ROWS_AT_ONCE)
            cosines = _cosines(queries[block], self._vectors)
            nearest[block] = _nearest(cosines, self.label_starts, self.tagged)
            kernel = _kernel(cosines, self.sharpness)
            kernel *= KERNEL_UNIT
            ridge[block] = np.rint(kernel, out=kernel) @ self._coefficients / unit
        closest = nearest.max(axis=1)
        if self._sentences is not None:
            for start in range(0, len(queries), ROWS_AT_ONCE):
                block = slice(start, start + ROWS_AT_ONCE)
                closest[block] = _cosines(_whole(layers[block, 0]), self._sentences).max(axis=1)
        return Likeness(ridge, nearest, _cosines(queries, self._centres), closest)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self.vectors.astype(np.float32)

    @cached_property
    def _sentences(self) -> np.ndarray | None:
        return None if self.sentences is None else self.sentences.astype(np.float32)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return self.coefficients.astype(np.float64)

    @cached_property
    def _centres(self) -> np.ndarray:
        return _whole(unit_length(_sums(self._vectors, self.label_starts, self.tagged)))


def fit_semantic(
    layers: np.ndarray,
    truths: np.ndarray,
    groups: np.ndarray,
    smoothing: Smoothing,
    of_sentences: bool,
    progress: Progress,
) -> tuple[Semantic, Likeness]:
    """The stage, and each row's scores as if its group had been left out. Every label has a row."""
    order = np.argsort(kinds(truths), kind="stable")
    mean = layers.mean(axis=0)
    rows, truths = _join(layers[order], mean), truths[order]
    together = shared_groups(groups[order])
    sizes = label_sizes(truths)
    starts = np.cumsum(sizes) - sizes
    targets = members(truths, len(sizes)).astype(np.float32)
    tagged = np.nonzero(targets.T)[1] if are_tags(truths) else None

    matrix = _cosines(rows, rows)
    np.fill_diagonal(matrix, 0)
    nearest = _nearest(matrix, starts, tagged)
    for group in together:
        to_others = matrix[group]
        to_others[:, group] = 0
        nearest[group] = _nearest(to_others, starts, tagged)
    sentences, closest = None, nearest.max(axis=1)
    if of_sentences:
        sentences = _whole(layers[order, 0]).astype(np.int16)
        closest = _closest_other(sentences.astype(np.float32), groups[order])
    np.fill_diagonal(_kernel(matrix, smoothing.sharpness), 1 + smoothing.ridge)
    progress(0.2)
    # The transpose is the same matrix in Fortran's order, so LAPACK works in place.
    factor, _ = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
    coefficients, _ = lapack.spotrs(factor, targets, lower=True)
    progress(0.6)
    inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    # Ridge regression's leave-one-out residual is a coefficient over the inverse's diagonal.
    ridge = targets - coefficients / np.einsum("ij,ij->j", inverse, inverse)[:, None]

    sums = _sums(rows, starts, tagged)
    centre = unit_length(rows) @ unit_length(sums).T
    for at, own in map(pairs, in_columns(truths).T):
        centre[at, own] = (unit_length(rows[at]) * unit_length(sums[own] - rows[at])).sum(axis=1)
    for group in together:
        # For several rows, the inverse's block takes the place of its diagonal.
        columns = inverse[:, group]
        ridge[group] = targets[group] - np.linalg.solve(columns.T @ columns, coefficients[group])
        own = np.unique(pairs(truths[group])[1])
        others = sums[own] - targets[np.ix_(group, own)].T @ rows[group]
        centre[np.ix_(group, own)] = unit_length(rows[group]) @ unit_length(others).T

    whole, unit = round_coefficients(coefficients)
    back = np.argsort(order)
    left_out = Likeness(ridge[back], nearest[back], centre[back], closest[back])
    vectors = rows.astype(np.int16)
    stage = Semantic(mean, vectors, sentences, starts, whole, smoothing.sharpness, unit, tagged)
    return stage, left_out


def _nearest(cosines: np.ndarray, starts: np.ndarray, tagged: np.ndarray | None) -> np.ndarray:
    if tagged is None:
        return np.maximum.reduceat(cosines, starts, axis=1)
    blocks = np.split(cosines, range(ROWS_AT_ONCE, len(cosines), ROWS_AT_ONCE))
    return np.concatenate([_nearest(each.take(tagged, axis=1), starts, None) for each in blocks])


def _sums(vectors: np.ndarray, starts: np.ndarray, tagged: np.ndarray | None) -> np.ndarray:
    return np.add.reduceat(vectors if tagged is None else vectors[tagged], starts)


def _closest_other(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    closest = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        cosines = _cosines(rows[start : start + ROWS_AT_ONCE], rows)
        cosines[groups[start : start + ROWS_AT_ONCE, None] == groups] = 0
        closest.append(cosines.max(axis=1))
    return np.concatenate(closest)


def _join(layers: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """One vector a text. Centring spreads out encoders that give every pair a high cosine."""
    return _whole(unit_length(layers - mean).reshape(len(layers), mean.size) / len(mean) ** 0.5)


def _whole(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors * VECTOR_UNIT).astype(np.float32)


def _cosines(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    cosines = queries @ rows.T
    cosines /= VECTOR_UNIT**2
    return cosines


def _kernel(cosines: np.ndarray, sharpness: float) -> np.ndarray:
    """Overwrites `cosines`."""
    cosines -= 1
    cosines *= sharpness
    return np.exp(cosines, out=cosines)
