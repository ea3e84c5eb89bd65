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
LONGEST_PAUSE_SECONDS = 120  # If a server asks for more, the caller hears of it at once.


def ollamas_at(llm_server: str | None) -> list[OllamaServer]:
    """The Ollama servers that the caller names, or else the environment. No other kind embeds."""
    own = [each for each in _named_by_caller(llm_server) if isinstance(each, OllamaServer)]
    return own or [each for each in _named_by_environment() if isinstance(each, OllamaServer)]


def find_llm(name: str, llm_server: str | None) -> LLM:
    with _serving(name, llm_server) as (_, llm):
        return llm


@contextmanager
def asking(llm: LLM, llm_server: str | None) -> Iterator[Ask]:
    """Give a function that asks the LLM, and asks equal questions once.

    It raises Outage or LLMRefused, and makes up no answer.
    """
    with _serving(llm.name, llm_server, llm.digest) as (server, _):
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
            if (asked := server.seconds_to_wait()) > LONGEST_PAUSE_SECONDS:
                break
            time.sleep(max(pause, asked))
    return server.ask(llm, question, TIMEOUT_SECONDS)


@contextmanager
def _serving(
    name: str, llm_server: str | None, digest: str = ""
) -> Iterator[tuple[LLMServer, LLM]]:
    """The first server that has the LLM, with those weights if a `digest` is given."""
    problems: list[Exception] = []
    for server in _named_by_caller(llm_server) or _named_by_environment() or _open(LOCAL_OLLAMA):
        with closing(server):
            try:
                llm = server.describe(name)
                if digest and llm.digest != digest:
                    raise LLMRefused(
                        f"{name} at {server.url} is not the one that this model was tested with. "
                        "Use a server that has those weights, or train again."
                    )
            except (Outage, LLMRefused) as problem:
                problems.append(problem)
                continue
            yield server, llm
            return
    is_final = all(isinstance(each, LLMRefused) for each in problems)
    raise (LLMRefused if is_final else Outage)(" ".join(map(str, problems)))


def _named_by_caller(llm_server: str | None) -> list[LLMServer]:
    # The token is no parameter, since an estimator's parameters are printed and pickled.
    return _open(llm_server or "", os.environ.get("SHORTLIST_LLM_TOKEN", ""))


def _named_by_environment() -> list[LLMServer]:
    return _open(os.environ.get("OLLAMA_HOST", ""), os.environ.get("SHORTLIST_OLLAMA_TOKEN", ""))


def _open(addresses: str, token: str = "") -> list[LLMServer]:
    allows_cloud = os.environ.get("SHORTLIST_ALLOW_CLOUD_LLMS", "").strip().lower() == "true"
    named = filter(str.strip, addresses.split(","))
    return [open_server(address, token.strip(), allows_cloud) for address in named]
