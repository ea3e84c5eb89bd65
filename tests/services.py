"""Real servers for the tests, each started when a test first needs it.

They live in a throwaway data folder, so several test runs can go on at once. Programs and LLMs
come from Shortlist's cache and are downloaded only once.
"""

import fcntl
import re
from pathlib import Path

import httpx
import pytest

from shortlist.home import home
from shortlist.local.postgres import postgres
from shortlist.local.processes import free_port
from shortlist.local.redis import redis
from tests.empty_database import copy_empty_database

TINY_LLM = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def postgres_server():
    copy_empty_database(home())
    with postgres(home(), {"fsync": "off", "shared_buffers": "64MB"}) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with redis(home()) as server:
        yield server


@pytest.fixture(autouse=True)
def share_of_the_cores(request, tmp_path_factory):
    """Tests run side by side, but one marked `real_llm` runs alone.

    Ollama's threads wait for each other by spinning, so one busy core slows it tenfold.
    """
    folder = tmp_path_factory.getbasetemp().parent
    alone = request.node.get_closest_marker("real_llm")
    with (folder / "line.lock").open("w") as line, (folder / "cores.lock").open("w") as cores:
        fcntl.flock(line, fcntl.LOCK_EX)  # Nobody overtakes a test that waits.
        fcntl.flock(cores, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(line, fcntl.LOCK_UN)
        yield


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


@pytest.fixture(scope="session")
def tiny_gguf(ollama_url):
    """Ollama keeps TINY_LLM's weights as a GGUF file."""
    from shortlist.classifiers.llm import ollama_tag

    shown = httpx.post(f"{ollama_url}/api/show", json={"model": ollama_tag(TINY_LLM)}).json()
    return Path(re.search(r"^FROM (.+)$", shown["modelfile"], re.MULTILINE)[1])
