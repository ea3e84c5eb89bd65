"""A sample of texts as vectors, each joined to its nearest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from sklearn.preprocessing import normalize

from shortlist.classifiers.bases.ngrams import Vocabulary
from shortlist.classifiers.encoders import Encoder

MOST_TEXTS = 16_000


def _vectors(texts: Sequence[str], encoder: Encoder | None) -> np.ndarray:
    if encoder:
        return encoder.encode_layers(texts)[:, 0]
    vocabulary = Vocabulary.fit(texts, 1_000_000)
    found = vocabulary.transform(texts).tocoo()
    vectors = np.zeros((len(texts), 512), np.float32)
    np.add.at(vectors, (found.row, vocabulary.features[found.col] % 512), found.data)
    return normalize(vectors)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    vectors: np.ndarray
    encoder: Encoder | None

    def __len__(self) -> int:
        return len(self.vectors)

    @classmethod
    def build(
        cls,
        texts: Sequence[str],
        encoder: Encoder | None,
        progress: Callable[[str, float], None] | None = None,
    ) -> "Neighbourhood":
        return cls(_vectors(texts, encoder), encoder)

    def place(self, texts: Sequence[str]) -> np.ndarray:
        return _vectors(texts, self.encoder)

    def save(self, file: BinaryIO) -> None:
        np.savez(file, vectors=self.vectors, encoder=self.encoder.name if self.encoder else "")

    @classmethod
    def load(cls, file: BinaryIO, load_encoder: Callable[[str], Encoder]) -> "Neighbourhood":
        with np.load(file) as stored:
            name = str(stored["encoder"])
            return cls(stored["vectors"], load_encoder(name) if name else None)
