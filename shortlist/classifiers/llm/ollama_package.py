"""The `ollama` package, kept away from the environment. It is slow to import, so that waits."""

import os
import threading
from functools import cache, partial
from types import ModuleType
from typing import TYPE_CHECKING

import httpx

if TYPE_CHECKING:
    import ollama

_importing = threading.Lock()


@cache
def package() -> ModuleType:
    """The `ollama` package, imported with care because it makes a client from the environment.

    That fails on an OLLAMA_HOST that lists several servers, and on a SOCKS proxy.
    """
    with _importing:
        hidden = {
            name: os.environ.pop(name)
            for name, value in list(os.environ.items())
            if name == "OLLAMA_HOST" or (name.lower().endswith("_proxy") and "socks" in value)
        }
        try:
            import ollama
        finally:
            os.environ.update(hidden)
    return ollama


def client(
    url: str, authorization: str | None, transport: httpx.BaseTransport, timeout: httpx.Timeout
) -> "ollama.Client":
    """An Ollama client. It needs no closing, as its connections are the transport's."""
    return package().Client(
        url,
        timeout=timeout,
        transport=transport,
        follow_redirects=False,
        trust_env=False,
        auth=partial(_authorize, authorization),
    )


def _authorize(authorization: str | None, request: httpx.Request) -> httpx.Request:
    """Left alone, the package sends OLLAMA_API_KEY to whichever host it is given."""
    request.headers.pop("Authorization", None)
    if authorization:
        request.headers["Authorization"] = authorization
    return request
