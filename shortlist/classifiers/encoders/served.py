"""An embedding model served by Ollama, on every server that has its weights."""

import hashlib
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np

from shortlist.classifiers.encoders.description import known_prefix
from shortlist.classifiers.encoders.encoder import Encoder, Encoding, Rows
from shortlist.classifiers.llm import LLMRefused, NotServed, OllamaServer, Outage
from shortlist.classifiers.llm.ollama_server import EMBED_BATCH
from shortlist.classifiers.reporting.errors import EncoderUnavailable

MAX_CHARACTERS = 4000
AVOID_SECONDS = 60  # A server that has failed is the last resort for this long.


class OllamaEncoder(Encoder):
    cost = 85_000_000  # BERT-base's, a common size among Ollama's embedding models

    def __init__(self, name: str, servers: Callable[[], Sequence[OllamaServer]]) -> None:
        self.name = self.address = name
        self._servers = servers
        self._model = name.removeprefix("ollama:")
        self._avoid_until: dict[str, float] = {}
        problems = []
        for server in servers():
            try:
                _, self._weights = server.find(self._model)
                self._put_first(known_prefix(self._model))
                self._embed(["Can this model embed?"], [server])
                return
            except (Outage, LLMRefused) as problem:
                self._avoid(server)
                problems.append(str(problem))
        reason = " ".join(problems) or "It needs an Ollama server: set OLLAMA_HOST."
        raise EncoderUnavailable(f"The encoder {name} cannot be used: {reason}")

    def as_stored(self, digest: str) -> Encoder:
        if digest == self.digest:
            return self
        bare = copy(self)
        bare._put_first("")
        return bare

    def begin(self, texts: Sequence[str]) -> Encoding:
        return _Served(texts, self)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Each server takes a share. Raises Outage while none answers, as an LLM call does."""
        texts = [self._prefix + text[:MAX_CHARACTERS] for text in texts]
        servers = list(self._servers())
        random.shuffle(servers)
        fit = [each for each in servers if self._avoid_until.get(each.url, 0) < time.monotonic()]
        unfit = [each for each in servers if each not in fit]
        shares = max(1, min(len(fit), len(texts) // EMBED_BATCH))

        def embed(number: int) -> np.ndarray:
            share = texts[len(texts) * number // shares : len(texts) * (number + 1) // shares]
            return self._embed(share, [*fit[number:], *fit[:number], *unfit])

        with ThreadPoolExecutor(shares) as threads:
            return np.concatenate(list(threads.map(embed, range(shares))))

    def _put_first(self, prefix: str) -> None:
        with_prefix = hashlib.sha256(f"{self._weights} {prefix}".encode()).hexdigest()
        self._prefix, self.digest = prefix, with_prefix if prefix else self._weights

    def _embed(self, texts: Sequence[str], servers: Sequence[OllamaServer]) -> np.ndarray:
        """Encode the texts on the first of the servers that can."""
        problems: list[Exception] = []
        for server in servers:
            try:
                if server.find(self._model)[1] != self._weights:
                    raise NotServed(
                        f"{server} has other weights for {self._model} than those in use. "
                        "Restore them, or restart Shortlist and train a new model."
                    )
                return server.embed(self._model, texts)
            except (Outage, LLMRefused) as problem:
                self._avoid(server)
                problems.append(problem)
        is_final = problems and all(isinstance(each, LLMRefused) for each in problems)
        reason = " ".join(map(str, problems)) or f"{self.name} needs an Ollama server."
        raise LLMRefused(reason) if is_final else Outage(reason)

    def _avoid(self, server: OllamaServer) -> None:
        self._avoid_until[server.url] = time.monotonic() + AVOID_SECONDS


class _Served(Encoding):
    def __init__(self, texts: Sequence[str], encoder: OllamaEncoder) -> None:
        super().__init__(texts)
        self._encoder = encoder

    def layers(self, rows: Rows) -> np.ndarray:
        return self._encoder.encode([self.texts[row] for row in rows])[:, None]
