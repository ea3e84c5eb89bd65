"""An embedding model served by Ollama."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.encoders.encoder import Encoder, Encoding, Rows
from shortlist.classifiers.errors import EncoderUnavailable
from shortlist.classifiers.llm import LLMRefused, OllamaServer, Outage, ollama_tag

MAX_CHARACTERS = 4000


class OllamaEncoder(Encoder):
    cost = 85_000_000  # BERT-base's, a common size among Ollama's embedding models

    def __init__(self, name: str, server: OllamaServer) -> None:
        self.name = self.address = name
        self._server = server
        self._model = name.removeprefix("ollama:")
        try:
            self.encode(["Can this model embed?"])
            self.digest = server.digests()[ollama_tag(self._model)]
        except (Outage, LLMRefused) as error:
            raise EncoderUnavailable(f"The encoder {name} cannot be used: {error}") from error

    def begin(self, texts: Sequence[str]) -> Encoding:
        return _Served(texts, self)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Raises Outage while the server is down, as an LLM call does."""
        return self._server.embed(self._model, [text[:MAX_CHARACTERS] for text in texts])


class _Served(Encoding):
    def __init__(self, texts: Sequence[str], encoder: OllamaEncoder) -> None:
        super().__init__(texts)
        self._encoder = encoder

    def layers(self, rows: Rows) -> np.ndarray:
        return self._encoder.encode([self.texts[row] for row in rows])[:, None]
