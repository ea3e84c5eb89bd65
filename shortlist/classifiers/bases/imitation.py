"""A guess at the encoder's vector from a text's tokens alone, learnt from the encoder's own.

With it the first stage is nearly as good as the second, and so settles more rows. It sees no label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import linalg, sparse

from shortlist.classifiers.bases.cosines import WholeVectors
from shortlist.classifiers.bases.encoding import unit_length

# With fewer rows, or rarer tokens, it would know its rows by heart and flatter the first stage.
FEWEST_ROWS, ROWS_A_TOKEN = 4000, 10
RIDGE, WORDS_WEIGHT = 0.5, 1.5

Tokens = Sequence[Sequence[int]]


@dataclass(frozen=True, eq=False)
class Imitation:
    common: np.ndarray  # sorted tokens
    of_tokens: np.ndarray  # what each of those adds
    of_words: WholeVectors  # a row for each number of the guess, to multiply the word vector with

    @classmethod
    def fit(cls, tokens: Tokens, words: np.ndarray, layers: np.ndarray) -> "Imitation | None":
        if len(tokens) < FEWEST_ROWS or not any(tokens) or words.shape[2] != layers.shape[2]:
            return None
        seen, counts = np.unique([*chain.from_iterable(map(set, tokens))], return_counts=True)
        common = np.sort(seen[np.argsort(-counts, kind="stable")[: len(tokens) // ROWS_A_TOKEN]])
        given = np.hstack([_held(common, tokens).toarray(), WORDS_WEIGHT * words[:, 0]])
        squares = given.T @ given + RIDGE * np.eye(given.shape[1])
        wanted = layers[:, 0] - layers[:, 0].mean(axis=0)
        weights = linalg.solve(squares, given.T @ wanted, assume_a="pos").astype(np.float32)
        of_tokens, of_words = weights[: len(common)], WORDS_WEIGHT * weights[len(common) :]
        # Only a guess's direction counts, so both may be scaled to suit the word vectors' unit.
        scale = np.abs(words).max() / np.abs(of_words).max().clip(min=1e-12)
        return cls(common, of_tokens * scale, WholeVectors.of(of_words.T * scale))

    def beside(self, tokens: Tokens, words: np.ndarray) -> np.ndarray:
        """The word vectors, with the guesses as one more layer."""
        guesses = self.of_words.cosines(self.of_words.whole(words[:, 0]))
        guesses += _held(self.common, tokens) @ self.of_tokens
        return np.concatenate([words, unit_length(guesses)[:, None]], axis=1)


def _held(common: np.ndarray, tokens: Tokens) -> sparse.csr_matrix:
    """Which of the common tokens each text has. In a longer text, each counts for less."""
    distinct = [sorted(set(own)) for own in tokens]
    sizes = np.array([*map(len, distinct)], dtype=np.intp)
    flat = np.fromiter(chain.from_iterable(distinct), common.dtype)
    columns = np.searchsorted(common, flat).clip(max=len(common) - 1)
    values = ((common[columns] == flat) / np.sqrt(np.repeat(sizes, sizes))).astype(np.float32)
    starts = np.append(0, sizes.cumsum())
    return sparse.csr_matrix((values, columns, starts), shape=(len(tokens), len(common)))
