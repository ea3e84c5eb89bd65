"""What every encoder does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Rows = Sequence[int] | np.ndarray


class Pieces(NamedTuple):
    """Into how many tokens each text falls, and how many of those the tokenizer does not know."""

    tokens: np.ndarray
    unknown: np.ndarray


class Encoding(ABC):
    """Some texts on their way through an encoder. Each step costs more than the one before.

    The steps give unit vectors in float32, shaped (texts, layers, width). The width is 0 if the
    encoder has no such step. A text's vectors depend neither on the other texts nor on which
    steps were taken before.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    def words(self) -> np.ndarray:
        """The mean of each text's word vectors, which takes no more than looking them up."""
        return np.empty((len(self.texts), 1, 0), dtype=np.float32)

    def early(self, rows: Rows) -> np.ndarray:
        """The mean of the tokens at the middle layer. It keeps them for `layers` to go on from."""
        return np.empty((len(rows), 1, 0), dtype=np.float32)

    @abstractmethod
    def layers(self, rows: Rows) -> np.ndarray:
        """The encoder's own vector, then the mean at the middle layer if it can show that."""


class Encoder(ABC):
    name: str  # for people
    address: str  # what `load_encoder` needs to open this very encoder again
    digest: str  # of all that decides the vectors: a model refuses any other
    cost: int  # multiplications a token

    @abstractmethod
    def begin(self, texts: Sequence[str]) -> Encoding:
        """`Encoding.early` keeps a vector a token, so call it on a few hundred texts at most."""

    def pieces(self, texts: Sequence[str]) -> Pieces | None:
        """How well the tokenizer fits the texts, if that can be seen."""
        return None

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return self.encode_layers(texts)[:, 0]

    def encode_layers(self, texts: Sequence[str]) -> np.ndarray:
        return self.begin(texts).layers(range(len(texts)))

    def encode_words(self, texts: Sequence[str]) -> np.ndarray:
        return self.begin(texts).words()
