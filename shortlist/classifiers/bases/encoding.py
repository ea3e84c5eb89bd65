"""Turning many texts into vectors."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.reporting.progress import Progress


def encode_in_blocks(encoder: Encoder, texts: Sequence[str], progress: Progress) -> np.ndarray:
    # In order of length, a block holds few different token counts, and so fills its batches.
    order = np.argsort([len(text) for text in texts], kind="stable")
    blocks = []
    for start in range(0, len(texts), 256):
        blocks.append(encoder.encode_layers([texts[row] for row in order[start : start + 256]]))
        progress(start / len(texts))
    return np.concatenate(blocks)[np.argsort(order)]


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6)
