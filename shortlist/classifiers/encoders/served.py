"""An embedding model served by Ollama."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.errors import EncoderUnavailable
from shortlist.classifiers.llm import LLMRefused, OllamaServer, Outage, ollama_tag

MAX_CHARACTERS = 4000


class OllamaEncoder:
    def __init__(self, name: str, server: OllamaServer) -> None:
        self.name = name
        self._server = server
        self._model = name.removeprefix("ollama:")
        try:
            self.encode(["Can this model embed?"])
            self.digest = server.digests()[ollama_tag(self._model)]
        except (Outage, LLMRefused) as error:
            raise EncoderUnavailable(f"The encoder {name} cannot be used: {error}") from error

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Raises Outage while the server is down, as an LLM call does."""
        return self._server.embed(self._model, [text[:MAX_CHARACTERS] for text in texts])

    def encode_layers(self, texts: Sequence[str]) -> np.ndarray:
        return self.encode(texts)[:, None]

    def encode_words(self, texts: Sequence[str]) -> np.ndarray:
        return np.empty((len(texts), 1, 0), dtype=np.float32)
