"""A sample of texts as vectors and n-grams, each text joined to its nearest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from shortlist.classifiers.bases.encoding import encode_in_blocks, unit_length
from shortlist.classifiers.bases.excerpts import Excerpt
from shortlist.classifiers.bases.ngrams import Vocabulary
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.reporting.progress import Progress

MOST_TEXTS = 20_000
WIDTH = 256
INNER_LAYER_SHARE = 0.35
MOST_NGRAMS = 30_000
MOST_NGRAMS_A_TEXT = 160
NEIGHBOURS = 10
LINK_SHARPNESS = 5  # how fast a link weakens as its cosine falls below that of the text's nearest
OWN_SHARE = 0.6  # of a text's vector; its neighbours give the rest
ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Projection:
    """From all of an encoder's layers to one short vector."""

    encoder: Encoder
    mean: np.ndarray  # (layers, width)
    axes: np.ndarray

    @classmethod
    def fit(cls, encoder: Encoder, layers: np.ndarray) -> "Projection":
        mean = layers.mean(axis=0)
        joined = _join(layers, mean)
        return cls(encoder, mean, np.linalg.eigh(joined.T @ joined)[1][:, -WIDTH:].copy())

    def apply(self, layers: np.ndarray) -> np.ndarray:
        return unit_length(_join(layers, self.mean) @ self.axes)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A sample of texts. Every array has a row for each text, in the order given."""

    vectors: np.ndarray  # of unit length, and drawn towards their neighbours'
    links: sparse.csr_matrix  # (texts, texts); a row adds up to 1
    ngrams: sparse.csr_matrix
    vocabulary: Vocabulary
    projection: Projection | None  # without one, the vectors are made from the n-grams

    def __len__(self) -> int:
        return len(self.vectors)

    @classmethod
    def build(
        cls,
        texts: Sequence[str],
        encoder: Encoder | None,
        progress: Callable[[str, float], None] | None = None,
        *,
        layers: np.ndarray | None = None,
    ) -> "Neighbourhood":
        """Build it from distinct texts. `progress(stage, fraction)` may raise to cancel.

        `layers` spares the encoding, for a caller that already has the encoder's.
        """
        if not 1 <= len(texts) <= MOST_TEXTS:
            raise ValueError(f"A sample takes from 1 to {MOST_TEXTS:,} texts, not {len(texts):,}.")
        steps = Progress(progress).step(0, 1, "Reading the texts")
        vocabulary = Vocabulary.fit(texts, MOST_NGRAMS)
        ngrams = _weightiest_ngrams(texts, vocabulary, steps.step(0.03, 0.1))
        projection = None
        if encoder:
            encoding = steps.step(0.1, 0.85, "Encoding the texts")
            layers = encode_in_blocks(encoder, texts, encoding) if layers is None else layers
            projection = Projection.fit(encoder, layers)
            vectors = projection.apply(layers)
        else:
            axes, lengths, _ = randomized_svd(ngrams, WIDTH, n_iter=2, random_state=0)
            vectors = unit_length(axes * lengths)
            vectors = unit_length(vectors - vectors.mean(axis=0))
        links = _link(vectors, steps.step(0.85, 1, "Finding similar texts"))
        vectors = unit_length(OWN_SHARE * vectors + (1 - OWN_SHARE) * (links @ vectors))
        steps(1)
        return cls(vectors, links, ngrams, vocabulary, projection)

    @classmethod
    def of_excerpts(
        cls,
        excerpts: Sequence[Excerpt],
        encoder: Encoder | None,
        layers: np.ndarray | None,
        progress: Progress,
    ) -> "Neighbourhood":
        """Build it from what a model reads of each text, and the encoder's `layers` of that."""
        texts = [" ".join(each) for each in excerpts]
        return cls.build(texts, encoder, lambda _, done: progress(done), layers=layers)

    def place(self, texts: Sequence[str]) -> tuple[np.ndarray, sparse.csr_matrix]:
        """The vectors and n-grams of other texts, such as the names of labels."""
        ngrams = self.vocabulary.transform(texts)
        if self.projection:
            return self.projection.apply(self.projection.encoder.encode_layers(texts)), ngrams
        return unit_length((ngrams @ self.ngrams.T).power(2) @ self.vectors), ngrams

    def save(self, file: BinaryIO) -> None:
        from shortlist.classifiers.labelling import neighbourhood_file

        neighbourhood_file.write(file, self)

    @classmethod
    def load(cls, file: BinaryIO, load_encoder: Callable[[str], Encoder]) -> "Neighbourhood":
        """Read a labelling's file. Raises ModelFileError, or what `load_encoder` raises."""
        from shortlist.classifiers.labelling import neighbourhood_file

        return neighbourhood_file.read(file, load_encoder)


def _join(layers: np.ndarray, mean: np.ndarray) -> np.ndarray:
    shares = np.full((len(mean), 1), INNER_LAYER_SHARE, dtype=np.float32)
    shares[0] = 1 - INNER_LAYER_SHARE
    return (unit_length(layers - mean) * np.sqrt(shares)).reshape(len(layers), mean.size)


def _weightiest_ngrams(
    texts: Sequence[str], vocabulary: Vocabulary, progress: Progress
) -> sparse.csr_matrix:
    """Each text's weightiest n-grams alone, so that long texts make no refit slower."""
    blocks = []
    for start in range(0, len(texts), ROWS_AT_ONCE):
        block = vocabulary.transform(texts[start : start + ROWS_AT_ONCE])
        for values in np.split(block.data, block.indptr[1:-1]):
            whole = np.linalg.norm(values)
            values[np.argsort(-values, kind="stable")[MOST_NGRAMS_A_TEXT:]] = 0
            values[:] = whole * unit_length(values)
        block.eliminate_zeros()
        blocks.append(block)
        progress(start / len(texts))
    return sparse.vstack(blocks, format="csr")


def _link(vectors: np.ndarray, progress: Progress) -> sparse.csr_matrix:
    """Link each text to its nearest ones, and them to it. An only text is linked to itself."""
    count = len(vectors)
    each = max(min(NEIGHBOURS, count // NEIGHBOURS), 1)
    nearest, weights = np.empty((count, each), np.int32), np.empty((count, each), np.float32)
    for start in range(0, count, ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        cosines = vectors[rows] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -2)
        nearest[rows] = np.argpartition(cosines, -each, axis=1)[:, -each:]
        best = np.take_along_axis(cosines, nearest[rows], axis=1)
        weights[rows] = np.exp(LINK_SHARPNESS * (best - best.max(axis=1, keepdims=True)))
        progress(start / count)
    starts = each * np.arange(count + 1)
    links = sparse.csr_matrix((weights.ravel(), nearest.ravel(), starts), shape=(count, count))
    links += links.T
    return sparse.csr_matrix(links.multiply(1 / links.sum(axis=1)))
