"""An encoder of the BERT family, run from its weights. It can stop at its middle layer."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from shortlist.classifiers.encoders import sessions
from shortlist.classifiers.encoders.description import Description
from shortlist.classifiers.encoders.encoder import Encoding, Rows
from shortlist.classifiers.encoders.graph import build_graph
from shortlist.classifiers.encoders.local import Identity, LocalEncoder, LocalEncoding
from shortlist.classifiers.encoders.network import Network
from shortlist.classifiers.encoders.pooling import mean
from shortlist.classifiers.encoders.tokens import Tokens

# The share of the layers that lie before the middle one. It is part of the digest, so stored
# models refuse the encoder once it has changed.
EXIT_DEPTH = 0.5
# Attention sees a text padded to a multiple of this, and so at one length in any batch.
PADDING_STEP = 8
# A padding slot repeats the text's first token, and this leaves it no weight beside that token.
# Any lower, and the weight would often be a subnormal number, on which processors are slow.
HIDDEN = np.float32(-30)


def exit_layer(network: Network) -> int:
    return int(network.layers * EXIT_DEPTH)


class TransformerEncoder(LocalEncoder):
    def __init__(
        self,
        identity: Identity,
        tokens: Tokens,
        description: Description,
        threads: int,
        network: Network,
    ) -> None:
        super().__init__(identity, tokens, description, threads)
        self.network, self.cost = network, network.multiplications
        self.word_vectors = network.weights["words"]
        halves = range(exit_layer(network)), range(exit_layer(network), network.layers)
        # The optimiser would fuse sums and norms into an operator that is several times slower.
        self._halves = sessions.start(
            lambda in_integers: (build_graph(network, half, in_integers) for half in halves),
            optimise=False,
        )
        self.on_gpu = sessions.on_gpu(self._halves[0])
        # Of the pooled vector and the middle layer, the narrower is filled up with zeros.
        self.width = max(network.width, len(self.pool(np.ones((1, network.width), np.float32))))

    def begin(self, texts: Sequence[str]) -> Encoding:
        return _Encoding(texts, self)

    def first_half(self, ids: list[list[int]]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each text, what the second half goes on from, and its tokens at the middle layer."""
        weights, counts = self.network.weights, np.array([len(each) for each in ids])
        words = weights["words"][list(chain.from_iterable(ids))].astype(np.float32, copy=False)
        positions = np.nonzero(np.arange(counts.max()) < counts[:, None])[1]
        sums, tokens = self._run(0, words + weights["positions"][positions], counts)
        return sums, tokens

    def second_half(self, sums: list[np.ndarray]) -> list[np.ndarray]:
        return self._run(1, np.concatenate(sums), np.array([len(each) for each in sums]))[1]

    def _run(self, half: int, sums: np.ndarray, counts: np.ndarray) -> list[list[np.ndarray]]:
        length = -(-counts.max() // PADDING_STEP) * PADDING_STEP
        filled = np.arange(length) < counts[:, None]
        positions, starts = np.arange(length) * filled, np.cumsum(counts) - counts
        mask = np.where(filled, 0, HIDDEN)[:, None, None].repeat(length, axis=2)
        if (distances := self.network.weights.get("distances")) is not None:
            ahead = positions[:, None] - positions[:, :, None] + distances.shape[1] // 2
            mask = mask + distances.astype(np.float32)[:, ahead].swapaxes(0, 1)
        feed = {
            "sums": sums.astype(np.float32, copy=False),
            "slots": starts[:, None] + positions,
            "mask": mask,
            "places": np.flatnonzero(filled),
        }
        spans = list(map(slice, starts.tolist(), (starts + counts).tolist()))
        return [[output[span] for span in spans] for output in self._halves[half].run(None, feed)]


class _Encoding(LocalEncoding):
    def __init__(self, texts: Sequence[str], encoder: TransformerEncoder) -> None:
        super().__init__(texts, encoder)
        self._encoder = encoder
        self._kept: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def early(self, rows: Rows) -> np.ndarray:
        return self._in_batches(rows, (1, self._encoder.width), self._early, PADDING_STEP)

    def layers(self, rows: Rows) -> np.ndarray:
        return self._in_batches(rows, (2, self._encoder.width), self._layers, PADDING_STEP)

    def _early(self, rows: list[int]) -> np.ndarray:
        halfway = self._halfway(rows)
        self._kept.update(zip(rows, halfway, strict=True))
        return self._stack([middle for _, middle in halfway])

    def _layers(self, rows: list[int]) -> np.ndarray:
        sums, middles = zip(*self._halfway(rows), strict=True)
        pooled = [self._encoder.pool(each) for each in self._encoder.second_half(list(sums))]
        return np.hstack([self._stack(pooled), self._stack(middles)])

    def _halfway(self, rows: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each row, what the second half goes on from, and the mean at the middle layer."""
        found = {row: self._kept[row] for row in rows if row in self._kept}
        if new := [row for row in rows if row not in found]:
            sums, tokens = self._encoder.first_half([self._ids[row] for row in new])
            found.update(zip(new, zip(sums, map(mean, tokens), strict=True), strict=True))
        return [found[row] for row in rows]

    def _stack(self, vectors: Sequence[np.ndarray]) -> np.ndarray:
        stacked = np.zeros((len(vectors), 1, self._encoder.width), dtype=np.float32)
        stacked[:, 0, : len(vectors[0])] = vectors
        return stacked
