"""Kernel ridge regression, for models and for labellings."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack


def as_kernel(cosines: np.ndarray, sharpness: float) -> np.ndarray:
    """Turn cosines, in place, into 1 for the same direction and less for any other."""
    cosines -= 1
    cosines *= sharpness
    return np.exp(cosines, out=cosines)


class Ridge:
    def __init__(
        self, kernel: np.ndarray, penalty: float | np.ndarray, targets: np.ndarray
    ) -> None:
        """Fit the regression. It overwrites the `kernel`, and works in single precision."""
        kernel[np.diag_indices_from(kernel)] += penalty
        # The transpose is the same matrix in Fortran's order, so LAPACK works in place.
        self._factor, _ = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
        self.coefficients, _ = lapack.spotrs(self._factor, targets, lower=True)
        self.targets = targets

    def left_out(self, groups: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Score each row as if it, or its group, had been left out. Call this only once."""
        inverse, _ = lapack.strtri(self._factor, lower=True, overwrite_c=True)
        # A row's residual is its coefficient over the diagonal of the kernel's inverse.
        residuals = self.coefficients / np.einsum("ij,ij->j", inverse, inverse)[:, None]
        for group in groups:
            # For several rows, the inverse's block takes the place of its diagonal.
            columns = inverse[:, group]
            residuals[group] = np.linalg.solve(columns.T @ columns, self.coefficients[group])
        return np.asarray(self.targets - residuals)
