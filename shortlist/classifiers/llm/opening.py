"""Which kind of server an address means."""

from shortlist.classifiers.llm.compatible_server import CompatibleServer
from shortlist.classifiers.llm.names import COMPATIBLE_ENDINGS, server_url
from shortlist.classifiers.llm.ollama_server import OllamaServer
from shortlist.classifiers.llm.server import LLMServer


def open_server(url: str, token: str = "", allow_cloud: bool = False) -> LLMServer:
    """An address that ends in /v1 or /openai is OpenAI-compatible. No server is called here."""
    is_compatible = server_url(url).path.rstrip("/").endswith(COMPATIBLE_ENDINGS)
    return (CompatibleServer if is_compatible else OllamaServer)(url, token, allow_cloud)
