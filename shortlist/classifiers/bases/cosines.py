"""Vectors as whole numbers, whose products are exact and so the same in any batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shortlist.classifiers.bases.products import DIGIT, ByteProduct

UNCLIPPED_SHARE = 0.99  # of the rows
LARGEST, BYTE_ZERO = DIGIT // 2 - 1, 128


@dataclass(frozen=True, eq=False)
class WholeVectors:
    rows: np.ndarray  # bytes, unless an earlier release made them
    unit: float  # what stands for 1

    @classmethod
    def of(cls, vectors: np.ndarray) -> "WholeVectors":
        largest = np.quantile(np.abs(vectors).max(axis=1), UNCLIPPED_SHARE)
        unit = LARGEST / max(float(largest), vectors.shape[1] ** -0.5)
        return cls(np.rint(vectors * unit).clip(-LARGEST, LARGEST).astype(np.int8), unit)

    def whole(self, vectors: np.ndarray) -> np.ndarray:
        """Round other vectors to whole numbers in the same unit, as float32."""
        limit = np.iinfo(self.rows.dtype).max
        return np.rint(vectors * self.unit).clip(-limit, limit).astype(np.float32)

    def cosines(self, whole: np.ndarray) -> np.ndarray:
        """The cosines of queries from `whole` to the rows, shaped (queries, rows)."""
        if self.rows.dtype == np.int8:
            products = self._product((whole + BYTE_ZERO).astype(np.uint8)).astype(np.float32)
        else:
            products = whole @ self._floats.T
        products *= self.unit**-2
        return products

    @cached_property
    def _floats(self) -> np.ndarray:
        return self.rows.astype(np.float32)

    @cached_property
    def _product(self) -> ByteProduct:
        return ByteProduct(self.rows.T, BYTE_ZERO)
