"""Sentence encoders: an ONNX model from the hub or a folder, or an Ollama embedding model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from shortlist.classifiers.errors import EncoderUnavailable

if TYPE_CHECKING:
    import numpy as np

    from shortlist.classifiers.llm import OllamaServer

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"


class Encoder(Protocol):
    name: str
    digest: str  # of the weights: a model refuses any other

    def encode(self, texts: Sequence[str]) -> "np.ndarray":
        """Unit vectors, float32, one row a text. A row does not depend on the other texts."""

    def encode_layers(self, texts: Sequence[str]) -> "np.ndarray":
        """Shaped (texts, layers, width): what `encode` gives, then any inner layer it can show."""

    def encode_words(self, texts: Sequence[str]) -> "np.ndarray":
        """The mean of a text's word vectors, which takes no more than looking them up.

        Shaped (texts, 1, width). The width is 0 if the encoder has none to show.
        """


def load_encoder(
    name: str,
    *,
    cache: Path | None = None,
    threads: int = 0,
    ollama: "OllamaServer | None" = None,
) -> Encoder:
    """Open a hub id, a folder or "ollama:TAG". `threads=0` uses every core."""
    if name.startswith("ollama:"):
        from shortlist.classifiers.encoders.served import OllamaEncoder

        if ollama is None:
            raise EncoderUnavailable(f"The encoder {name} needs an Ollama server: set OLLAMA_HOST.")
        return OllamaEncoder(name, ollama)

    from shortlist.classifiers.encoders.files import find_files
    from shortlist.classifiers.encoders.runtime import OnnxEncoder

    return OnnxEncoder(name, *find_files(name, cache), threads=threads)
