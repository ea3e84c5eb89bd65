"""An Ollama server on a loopback port of its own, and getting an LLM onto a server."""

import hashlib
from pathlib import Path

from rich.progress import DownloadColumn, Progress

from shortlist import scratch
from shortlist.classifiers.llm import LLMRefused, NotServed, OllamaServer
from shortlist.classifiers.llm.names import GGUF, IMPORTED_NAME, is_path
from shortlist.home import cache
from shortlist.local import StartError, chat_template, console, gguf, hub_llms, ollama_build
from shortlist.local.processes import Service, answers

HUB_HOSTS = ("hf.co/", "huggingface.co/")  # Ollama pulls from these itself.


def ollama(data_folder: Path, port: int) -> Service:
    """The server for `http://127.0.0.1:PORT`. Its LLMs are kept in the cache."""
    url = f"http://127.0.0.1:{port}"
    return Service(
        "ollama",
        [ollama_build.program(), "serve"],
        data_folder,
        is_ready=lambda: answers(f"{url}/api/version"),
        environment={
            "HOME": str(data_folder),  # Where it writes a key pair.
            "OLLAMA_HOST": url,
            "OLLAMA_MODELS": str(cache() / "llms"),
            "OLLAMA_NO_CLOUD": "1",
            # Another data folder's server may be in the middle of a download.
            "OLLAMA_NOPRUNE": "1",
        },
    )


def provide_llm(server: OllamaServer, name: str) -> None:
    """Pull an Ollama tag, or import a GGUF file or `hf:ORG/REPO`, unless the server has it."""
    server.digests()  # A server that is too old is refused before anything is downloaded.
    if is_path(name):
        _provide_file(server, name)
    elif name.startswith(IMPORTED_NAME):
        _provide_from_hub(server, name)
    elif not _has(server, name):
        if name.endswith(GGUF) and ":" not in name and not name.startswith(HUB_HOSTS):
            raise StartError(f"There is no file {name}.")
        _pull(server, name)


def _has(server: OllamaServer, name: str) -> bool:
    try:
        return bool(server.find(name))
    except NotServed:
        return False


def _pull(server: OllamaServer, name: str) -> None:
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress:
        console.print(f"Pulling {name}")
        bar = progress.add_task("", total=None)
        for _status, done, total in server.pull(name):
            if total:
                progress.update(bar, completed=done, total=total)


def _provide_file(server: OllamaServer, name: str) -> None:
    path, is_there = Path(name).expanduser(), _has(server, name)
    if not path.is_file():
        if is_there and "/" not in name:  # It is the name that the server lists.
            return
        raise StartError(f"There is no file {name}.")
    if is_there:
        with path.open("rb") as file:
            if server.was_made_from(name, hashlib.file_digest(file, "sha256").hexdigest()):
                return
    _import_gguf(server, name, path)
    if is_there:
        console.print(
            f"{path.name} differs from the file that was imported under that name. "
            "Models that were trained with the earlier one need training again."
        )


def _provide_from_hub(server: OllamaServer, name: str) -> None:
    if not _has(server, name):
        cache().mkdir(parents=True, exist_ok=True)
        with scratch.folder(cache()) as folder:
            files = hub_llms.download(name, folder)
            if (first := next(iter(files))).endswith(GGUF):
                _import_gguf(server, name, files[first])
            else:
                _import_safetensors(server, name, files)
    if server.sends_bare_prompts(name):
        console.print(
            f"Ollama knows no chat template for {name}, and sends it bare prompts. "
            "A GGUF file of the same model will answer better."
        )


def _import_gguf(server: OllamaServer, name: str, path: Path) -> None:
    metadata = gguf.read_metadata(path, name)
    if metadata.get("split.count", 0) > 1:
        raise hub_llms.in_parts(name)
    template = chat_template.ollama_template(metadata, name)
    console.print(f"Importing {name} into Ollama")
    server.create(name, {f"model{GGUF}": path}, template)


def _import_safetensors(server: OllamaServer, name: str, files: dict[str, Path]) -> None:
    console.print(f"Importing {name} into Ollama")
    try:
        server.create(name, files)
    except LLMRefused as refusal:
        raise StartError(
            f"{refusal}\nOllama converts only some architectures. Give --llm a GGUF file of the "
            "model instead, or a repository of them: hf:ORG/REPO-GGUF."
        ) from refusal
