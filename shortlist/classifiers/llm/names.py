"""Names of LLMs in Shortlist and on an Ollama server, and the address of a server."""

import re
import zlib
from contextlib import suppress
from ipaddress import IPv6Address

import httpx

from shortlist.classifiers.llm.questions import LLMRefused

IMPORTED_NAME = "hf:"
IMPORTED_TAG = "hf-import/"
GGUF = ".gguf"
LATEST = ":latest"
OLLAMA_PORT = 11434
COMPATIBLE_PATH = "/v1"
COMPATIBLE_ENDINGS = (COMPATIBLE_PATH, "/openai")  # Gemini and DeepInfra have the second.
LONGEST_TAG_PART = 80


def ollama_tag(name: str) -> str:
    """The server's tag for a name such as `qwen3:8b`, `hf:ORG/REPO` or `/models/FILE.gguf`."""
    if name.startswith(IMPORTED_NAME):
        repository, choice = hub_parts(name)
        name = IMPORTED_TAG + repository + (f":{_tag_part(choice)}" if choice else "")
    elif is_path(name):
        name = _tag_part(name.rpartition("/")[2].removesuffix(GGUF) + GGUF)
    return name if ":" in name.rpartition("/")[2] else name + LATEST


def is_path(name: str) -> bool:
    """Whether a name is a file's path.

    Others with a slash may be Ollama's, as `hf.co/ORG/REPO` is.
    """
    is_bare_file = name.endswith(GGUF) and not re.search("[/:]", name)
    return is_bare_file or name.startswith(("/", "./", "../", "~/"))


def hub_parts(name: str) -> tuple[str, str]:
    """The repository, and the file or quantisation in `hf:ORG/REPO/FILE` or `hf:ORG/REPO:Q8_0`."""
    pieces = re.fullmatch(r"([^/:]*/?[^/:]*)[/:]?(.*)", name.removeprefix(IMPORTED_NAME), re.DOTALL)
    assert pieces
    return pieces[1], "" if pieces[2] == "latest" else pieces[2]


def _tag_part(file: str) -> str:
    """A file's name in a form that Ollama takes.

    If it must change, a checksum keeps names apart.
    """
    if re.fullmatch(r"\w[\w.-]*", file, re.ASCII) and len(file) <= LONGEST_TAG_PART:
        return file
    plain = re.sub(r"[^A-Za-z0-9]+", "-", file.removesuffix(GGUF))[-60:].strip("-") or "llm"
    return f"{plain}-{zlib.crc32(file.encode(errors='replace')):08x}{GGUF}"


def llm_name(tag: str) -> str:
    """Shortlist's name for a tag on the server."""
    name = tag.removesuffix(LATEST)
    if tag.startswith(IMPORTED_TAG):
        name = name.removeprefix(IMPORTED_TAG)
        return IMPORTED_NAME + (name.replace(":", "/") if name.endswith(GGUF) else name)
    return name if is_path(name) else tag


def names_cloud(tag: str) -> bool:
    """Whether a local server forwards this tag to ollama.com because of its name alone."""
    return tag.lower().removesuffix(LATEST).endswith((":cloud", "-cloud"))


def server_url(address: str) -> httpx.URL:
    """Read an address as people write OLLAMA_HOST: `gpu1`, `gpu1:8080`, `::1` or a whole URL."""
    # Looked for in the text: a password that holds "/" or "#" would be parsed as a path.
    if "@" in address:
        raise LLMRefused(
            "An address in OLLAMA_HOST cannot hold user:password@. "
            "Give a bearer token in SHORTLIST_OLLAMA_TOKEN instead."
        )
    address = _bracketed(address.strip())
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


def _bracketed(address: str) -> str:
    """Ollama takes an IPv6 address without its brackets."""
    scheme, separator, rest = address.rpartition("://")
    host, slash, path = rest.partition("/")
    with suppress(ValueError):
        return f"{scheme}{separator}[{IPv6Address(host)}]{slash}{path}"
    return address
