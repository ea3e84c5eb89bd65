"""Asking an LLM from a caller's own process."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from shortlist.classifiers.llm import (
    LLM,
    Answer,
    Ask,
    LLMRefused,
    LLMServer,
    OllamaServer,
    Outage,
    Question,
    open_server,
    request_key,
)

LOCAL_OLLAMA = "127.0.0.1"
TIMEOUT_SECONDS = 180.0
PAUSES_SECONDS = (1, 4, 15)


def server_at(llm_server: str | None) -> LLMServer:
    return _open([*_addresses(llm_server), LOCAL_OLLAMA][0])


def ollama_at(llm_server: str | None) -> OllamaServer | None:
    """The first that the caller or the environment names. No other kind of server embeds."""
    for server in map(_open, _addresses(llm_server)):
        if isinstance(server, OllamaServer):
            return server
        server.close()
    return None


def _addresses(llm_server: str | None) -> list[str]:
    named = [llm_server or "", *os.environ.get("OLLAMA_HOST", "").split(",")]
    return [address.strip() for address in named if address.strip()]


def _open(address: str) -> LLMServer:
    # The token is no parameter, since an estimator's parameters are printed and pickled.
    token = os.environ.get("SHORTLIST_LLM_TOKEN", "").strip()
    allows_cloud = os.environ.get("SHORTLIST_ALLOW_CLOUD_LLMS", "").strip().lower() == "true"
    return open_server(address, token, allows_cloud)


def find_llm(name: str, llm_server: str | None) -> LLM:
    with closing(server_at(llm_server)) as server:
        return server.describe(name)


@contextmanager
def asking(llm: LLM, llm_server: str | None) -> Iterator[Ask]:
    """Equal questions are asked once. Raises Outage or LLMRefused, and makes up no answer."""
    with closing(server_at(llm_server)) as server:
        if server.describe(llm.name).digest != llm.digest:
            raise LLMRefused(
                f"{llm.name} at {server.url} is not the one that this model was tested with. "
                "Use a server that has those weights, or train again."
            )
        known: dict[str, Answer] = {}

        def ask(questions: Sequence[Question]) -> list[Answer]:
            keys = [request_key(llm, question) for question in questions]
            for key, question in zip(keys, questions, strict=True):
                if key not in known:
                    known[key] = _patiently(server, llm, question)
            return [known[key] for key in keys]

        yield ask


def _patiently(server: LLMServer, llm: LLM, question: Question) -> Answer:
    for pause in PAUSES_SECONDS:
        try:
            return server.ask(llm, question, TIMEOUT_SECONDS)
        except Outage:
            time.sleep(pause)
    return server.ask(llm, question, TIMEOUT_SECONDS)
