"""Names of LLMs in Shortlist and on an Ollama server, and the server's address."""

import httpx

from shortlist.classifiers.llm.questions import LLMRefused

IMPORTED_NAME = "hf:"
IMPORTED_TAG = "hf-import/"
LATEST = ":latest"
OLLAMA_PORT = 11434


def ollama_tag(name: str) -> str:
    """The server's tag for a name such as `qwen3:8b`, `mistral` or `hf:ORG/REPO`."""
    if name.startswith(IMPORTED_NAME):
        name = IMPORTED_TAG + name.removeprefix(IMPORTED_NAME)
    return name if ":" in name.rpartition("/")[2] else name + LATEST


def llm_name(tag: str) -> str:
    """Shortlist's name for a tag on the server."""
    if tag.startswith(IMPORTED_TAG):
        return IMPORTED_NAME + tag.removeprefix(IMPORTED_TAG).removesuffix(LATEST)
    return tag


def names_cloud(tag: str) -> bool:
    """Whether a local server forwards this tag to ollama.com because of its name alone."""
    return tag.lower().removesuffix(LATEST).endswith((":cloud", "-cloud"))


def server_url(address: str) -> httpx.URL:
    """Read an address as people write OLLAMA_HOST: `gpu1`, `gpu1:8080` or a whole URL."""
    address = address.strip()
    bare = "://" not in address
    if address.startswith(":"):
        address = "127.0.0.1" + address
    try:
        url = httpx.URL("http://" + address if bare else address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise LLMRefused("OLLAMA_HOST is not an address. Write HOST, HOST:PORT or an http(s) URL.")
    # httpx reports a scheme's own port as no port.
    if bare and url.port is None and not address.partition("/")[0].endswith(":80"):
        return url.copy_with(port=OLLAMA_PORT)
    return url
