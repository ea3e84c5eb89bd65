"""Rounding what has a number for every label, so that a model of many labels compresses well."""

import numpy as np

from shortlist.classifiers.data.sampling import MANY_LABELS

WEIGHT_UNIT = 64
FINE_UNIT, COARSE_UNIT = 65_536, 256  # for coefficients
SMALL_PROBABILITY = 0.01
LEADING_BITS = np.uint32(0xFFFF_0000)  # of a float32: they are within 1% of it


def round_weights(weights: np.ndarray) -> np.ndarray:
    """An SVM's weights, shaped (features, labels), as float16."""
    if weights.shape[1] > MANY_LABELS:
        weights = np.rint(weights * WEIGHT_UNIT) / WEIGHT_UNIT + 0.0  # which turns -0 into 0
    return weights.astype(np.float16)


def round_coefficients(coefficients: np.ndarray) -> tuple[np.ndarray, int]:
    """A kernel's coefficients, shaped (rows, labels), as whole numbers, and how many make 1."""
    if coefficients.shape[1] <= MANY_LABELS:
        return np.rint(coefficients * FINE_UNIT).astype(np.int32, order="C"), FINE_UNIT
    # Rounding running sums hands each error on to the next row. The errors then cancel in what all
    # kernel values have in common, which is most of them.
    sums = np.rint(np.cumsum(coefficients * COARSE_UNIT, axis=0))
    return np.diff(sums, axis=0, prepend=np.float32(0)).astype(np.int16, order="C"), COARSE_UNIT


def round_probabilities(probabilities: np.ndarray) -> None:
    """In place, for float32 shaped (texts, labels). Each text's highest one stays as it is."""
    if probabilities.shape[1] > MANY_LABELS:
        limits = probabilities.max(axis=1, keepdims=True).clip(max=SMALL_PROBABILITY)
        bits = probabilities.view(np.uint32)
        np.bitwise_and(bits, LEADING_BITS, out=bits, where=probabilities < limits)
