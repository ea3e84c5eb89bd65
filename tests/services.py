"""Real servers for the tests, each started when a test first needs it.

They live in a throwaway data folder, so several test runs can go on at once. Programs and LLMs
come from Shortlist's cache and are downloaded only once.
"""

import pytest

from shortlist.home import home
from shortlist.local.postgres import postgres
from shortlist.local.processes import free_port
from shortlist.local.redis import redis

TINY_LLM = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def postgres_server():
    with postgres(home(), {"fsync": "off", "shared_buffers": "64MB"}) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with redis(home()) as server:
        yield server


@pytest.fixture(scope="session")
def ollama_url():
    """The address of a real Ollama that has TINY_LLM."""
    from shortlist.classifiers.llm import OllamaServer
    from shortlist.local.ollama import ollama, provide_llm

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with ollama(home(), port):
        provide_llm(OllamaServer(url), TINY_LLM)
        yield url
