"""Texts in the form in which they are compared, and the similarities between two sets of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

ROWS_AT_ONCE = 4096


def quantise(vectors: np.ndarray) -> np.ndarray:
    """Encoder vectors as bytes.

    Their dot products are whole numbers that float32 holds exactly, so a text gets the same
    examples in any batch. They also take a quarter of the memory.
    """
    quantised = np.empty(vectors.shape, dtype=np.int8)
    for start in range(0, len(vectors), ROWS_AT_ONCE):
        block = vectors[start : start + ROWS_AT_ONCE].astype(np.float32)
        largest = np.abs(block).max(axis=1, keepdims=True).clip(min=1e-12)
        quantised[start : start + ROWS_AT_ONCE] = np.rint(block / largest * 127)
    return quantised


@dataclass(frozen=True, eq=False)
class Features:
    """What texts are compared by, with one row for each. Pool rows and queries both have them."""

    tfidf: sparse.csr_matrix  # unit rows; all zero for a text with no known word
    lengths: np.ndarray  # in characters
    vectors: np.ndarray | None = None  # from quantise()

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: slice | np.ndarray) -> "Features":
        vectors = None if self.vectors is None else self.vectors[rows]
        return Features(self.tfidf[rows], self.lengths[rows], vectors)

    @property
    def has_known_words(self) -> np.ndarray:
        return np.diff(self.tfidf.indptr) > 0

    @cached_property
    def by_word(self) -> sparse.csr_matrix:
        return self.tfidf.T.tocsr()

    @cached_property
    def encoded(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoder vectors and their norms."""
        if self.vectors is None:
            raise ValueError("This selector needs encoder vectors for the pool and the queries.")
        squares = np.einsum("ij,ij->i", self.vectors, self.vectors, dtype=np.int32)
        return self.vectors, np.sqrt(squares.clip(min=1)).astype(np.float32)


def word_cosine(queries: Features, rows: Features) -> np.ndarray:
    """Cosines of TF-IDF vectors, shaped (queries, rows)."""
    return (queries.tfidf @ rows.by_word).toarray()


def encoder_cosine(queries: Features, rows: Features) -> np.ndarray:
    """Cosines of encoder vectors, shaped (queries, rows)."""
    query_vectors, query_norms = queries.encoded
    row_vectors, row_norms = rows.encoded
    left = query_vectors.astype(np.float32)
    cosines = np.empty((len(queries), len(rows)), dtype=np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        cosines[:, block] = left @ row_vectors[block].astype(np.float32).T
    cosines /= query_norms[:, None]
    cosines /= row_norms
    return cosines


def length_ratio(queries: Features, rows: Features) -> np.ndarray:
    """A row's length over the query's, shaped (queries, rows)."""
    return np.outer(1 / np.maximum(queries.lengths, 1), rows.lengths)
