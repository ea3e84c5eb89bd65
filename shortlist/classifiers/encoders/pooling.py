"""From the vectors of a text's tokens to one vector.

Each text is pooled by itself, and without BLAS, whose sums depend on the number of threads.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Step = Callable[[np.ndarray], np.ndarray]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def mean(tokens: np.ndarray) -> np.ndarray:
    return np.add.reduce(tokens) / len(tokens)


def _weighted_mean(tokens: np.ndarray) -> np.ndarray:
    return np.average(tokens, axis=0, weights=np.arange(1, len(tokens) + 1, dtype=np.float32))


# By the names that sentence-transformers gives them, and in the order in which it joins them.
MODES: dict[str, Step] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": mean,
    "mean_sqrt_len_tokens": lambda tokens: np.add.reduce(tokens) / len(tokens) ** 0.5,
    "weightedmean": _weighted_mean,
    "lasttoken": lambda tokens: tokens[-1],
}


@dataclass(frozen=True, eq=False)
class Dense:
    weight: np.ndarray  # (outputs, inputs)
    bias: np.ndarray | None
    tanh: bool

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        result = (self.weight * vector).sum(axis=1) + (0 if self.bias is None else self.bias)
        return np.tanh(result) if self.tanh else result


@dataclass(frozen=True)
class Pooling:
    modes: tuple[str, ...] = ("mean",)
    with_prefix: bool = True
    steps: tuple[Step, ...] = ()

    def pool(self, tokens: np.ndarray, prefix_tokens: int) -> np.ndarray:
        if not self.with_prefix and prefix_tokens < len(tokens):
            tokens = tokens[prefix_tokens:]
        vector = np.concatenate([MODES[mode](tokens) for mode in self.modes])
        # Whatever comes last, the caller gives it unit length.
        for step in self.steps[:-1] if self.steps[-1:] == (unit,) else self.steps:
            vector = step(vector)
        return vector
